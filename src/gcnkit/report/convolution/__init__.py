"""`show`: one graph convolution, drawn step by step."""
