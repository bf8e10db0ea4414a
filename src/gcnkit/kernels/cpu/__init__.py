"""Float32 kernels for the CPU, compiled by Numba. `calls` is the way in."""
