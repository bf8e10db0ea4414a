"""Autograd functions over the kernels, on plain CSR matrices."""

from gcnkit.ops.aggregate import aggregate
from gcnkit.ops.conv import batch_moments, graph_conv, project
from gcnkit.ops.dispatch import compiled_for, untraced
from gcnkit.ops.loss import cross_entropy

__all__ = [
    "aggregate",
    "batch_moments",
    "compiled_for",
    "cross_entropy",
    "graph_conv",
    "project",
    "untraced",
]
