"""Autograd functions over the kernels, on plain CSR matrices."""

from gcnkit.ops.aggregate import aggregate
from gcnkit.ops.conv import batch_moments, graph_conv, project
from gcnkit.ops.dispatch import compiled_for

__all__ = ["aggregate", "batch_moments", "compiled_for", "graph_conv", "project"]
