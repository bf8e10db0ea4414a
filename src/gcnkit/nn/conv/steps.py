"""What the layers that stand in for PyG's share. A layer may be one of ours or one of PyG's."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gcnkit import ops
from gcnkit.graph.neighbours import Neighbours
from gcnkit.kernels.csr import Csr
from gcnkit.nn.deferred import as_placeholder, is_pending, resolve, take_input
from gcnkit.nn.fusion import is_plain
from gcnkit.nn.projection import Projection

# For a smaller output, calling PyTorch's own product costs less than the fused operator saves.
FUSED_FROM = 2**18
# For fewer numbers in all messages, sorting a new batch's edges costs more than it saves a sum.
SORTED_FROM = 2**18

# Those that have kernels, by each of their names in PyG.
AGGREGATIONS = {"add": "sum", "sum": "sum", "mean": "mean", "max": "max"}
_PYG_LINEAR = "torch_geometric.nn.dense.linear", "Linear"


class Inputs(NamedTuple):
    senders: Tensor
    receivers: Tensor | None
    neighbours: Neighbours

    @property
    def is_one_matrix(self) -> bool:
        return self.senders is self.receivers and self.senders.dim() == 2


def read_inputs(layer: Any, x: Any, graph: Any, size: Any, is_sum: bool = True) -> Inputs | None:
    """None for a call that only PyG's own code understands. Attention is no mere sum."""
    is_pair = isinstance(x, tuple | list) and len(x) == 2
    senders, receivers = x if is_pair else (x, x)
    reverse = layer.flow == "target_to_source"
    for side in (senders,) if receivers is None else (senders, receivers):
        if not isinstance(side, Tensor) or side.dim() < 2 or (reverse and is_pair):
            return None
        if not -side.dim() <= layer.node_dim < side.dim() - 1 or layer.node_dim == -1:
            return None
    count = None if receivers is None else receivers.shape[layer.node_dim]
    like = as_placeholder(senders)
    neighbours = Neighbours.of(graph, size, senders.shape[layer.node_dim], count, reverse, like)
    if neighbours is None:
        return None
    if is_sum and neighbours.is_direct and not is_pending(senders):
        # A tiny matrix goes the way of its edge_index, so that the two round alike.
        most_edges = graph.shape[1] if neighbours.is_listed else math.prod(neighbours.shape)
        if most_edges * max(like.shape[-1], 64) < SORTED_FROM:
            neighbours = replace(neighbours, is_direct=False)
    return Inputs(senders, receivers, neighbours)


def reduce_neighbours(layer: Any, x: Tensor, neighbours: Neighbours) -> Tensor:
    x, how = resolve(x), AGGREGATIONS[layer.aggr]
    if x.dim() == 2:
        return neighbours.reduce(x, how)
    nodes_first = x.movedim(layer.node_dim, 0)
    out = neighbours.reduce(nodes_first.flatten(1), how)
    return out.unflatten(1, nodes_first.shape[1:]).movedim(0, layer.node_dim).contiguous()


def is_bare(lin: Any) -> bool:
    """Whether the module is only a product with its weight, and perhaps a bias."""
    kind = type(lin)
    is_linear = kind in (Projection, nn.Linear) or (kind.__module__, kind.__name__) == _PYG_LINEAR
    return is_linear and is_plain(lin, kind) and type(lin.weight) is not nn.UninitializedParameter


def can_fuse(inputs: Inputs, *modules: Any) -> bool:
    """Whether the products of these modules may be done within the kernels."""
    return (
        inputs.neighbours.is_direct
        and inputs.senders.dim() == 2
        and inputs.senders.dtype == torch.float32
        and inputs.senders.layout == torch.strided
        and not torch.is_autocast_enabled("cpu")
        and all(is_bare(lin) and ops.is_cpu_fusable(lin.weight) for lin in modules)
    )


def is_worth_fusing(x: Tensor, weight: Tensor) -> bool:
    return is_pending(x) or x.shape[0] * weight.shape[0] >= FUSED_FROM


def project(lin: Any, x: Tensor, neighbours: Neighbours) -> Tensor:
    """``lin(x)``."""
    if can_fuse(Inputs(x, None, neighbours), lin) and is_worth_fusing(x, lin.weight):
        return take_input(x).project(lin.weight, lin.bias)
    return lin(resolve(x))


def convolve(
    matrix: Csr, x: Tensor, weight: Tensor, bias: Tensor | None, skip: Tensor | None = None
) -> Tensor:
    """``matrix @ x @ weight.T + x @ skip.T + bias``."""
    fused = is_worth_fusing(x, weight)
    given = take_input(x)
    is_widening = weight.shape[1] < weight.shape[0] and given.activation.is_identity
    if fused and is_widening and skip is not None:  # It is then cheaper to aggregate first.
        return ops.graph_conv(matrix, given.z, weight, bias).add_(given.project(skip))
    return ops.graph_conv(matrix, given.z, weight, bias, skip, given.activation, fused)
