"""Compiling kernels, and the vector code that they share."""
