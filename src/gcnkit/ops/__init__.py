"""Autograd functions over the kernels, on plain CSR matrices."""

from gcnkit.ops.aggregate import aggregate, edge_dot
from gcnkit.ops.conv import batch_moments, graph_conv, project
from gcnkit.ops.dispatch import (
    fused_kernels,
    is_cpu_fusable,
    is_eager,
    is_traced,
    may_call_operators,
    untraced,
    uses_triton,
)
from gcnkit.ops.loss import best_columns, cross_entropy
from gcnkit.ops.origin import ConstantRows
from gcnkit.ops.sequences import activate, aggregate_frames, frame_conv

__all__ = [
    "ConstantRows",
    "activate",
    "aggregate",
    "aggregate_frames",
    "batch_moments",
    "best_columns",
    "cross_entropy",
    "edge_dot",
    "frame_conv",
    "fused_kernels",
    "graph_conv",
    "is_cpu_fusable",
    "is_eager",
    "is_traced",
    "may_call_operators",
    "project",
    "untraced",
    "uses_triton",
]
