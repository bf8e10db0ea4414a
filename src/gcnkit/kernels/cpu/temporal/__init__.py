"""The kernels of convolution in time."""
