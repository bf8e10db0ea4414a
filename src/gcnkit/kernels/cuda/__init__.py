"""Triton kernels. They sum in float32 and use no atomics, so a result repeats exactly."""
