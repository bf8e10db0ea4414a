"""Kernels in which each edge counts by itself: attention, maxima and edge features."""
