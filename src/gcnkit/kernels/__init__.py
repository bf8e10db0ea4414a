"""Arrays in, arrays out. `cpu` holds the compiled kernels, `reference` the plain PyTorch ones."""
