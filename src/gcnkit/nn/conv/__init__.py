"""What a convolution must offer, and the convolutions that recipes can name."""
