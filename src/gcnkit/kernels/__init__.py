"""Arrays in, arrays out: Numba kernels in `cpu`, Triton's in `cuda`, PyTorch's in `reference`."""
