"""The kernels of graph convolution."""
