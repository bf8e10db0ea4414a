"""GIN (Xu et al. 2019), and its form with edge features (Hu et al. 2020)."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import LayerNorm, Linear, Parameter, Sequential

from gcnkit import ops
from gcnkit.errors import InputError
from gcnkit.graph import Adjacency
from gcnkit.kernels.activation import Activation
from gcnkit.nn.conv import steps
from gcnkit.nn.conv.message_passing import MessageLayer, SummingLayer, call_pyg, needs_propagate
from gcnkit.nn.conv.protocol import Convolution, LayerInput
from gcnkit.nn.conv.registry import register_convolution
from gcnkit.nn.deferred import defer, resolve
from gcnkit.nn.fusion import is_plain
from gcnkit.nn.projection import make_projection

LEAST_INNER = 32  # The width within a recipe's layer, where its output is narrower.


class _Isomorphism(MessageLayer):
    eps: Tensor

    def _take(self, nn: Callable[[Tensor], Tensor], eps: float, train_eps: bool) -> None:
        self.nn = nn
        self.initial_eps = eps
        if train_eps:
            self.eps = Parameter(torch.empty(1))
        else:
            self.register_buffer("eps", torch.empty(1))

    def reset_parameters(self) -> None:
        for module in self.children():
            _reset(module)
        self.eps.data.fill_(self.initial_eps)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(nn={self.nn})"


class GINConv(_Isomorphism, SummingLayer):
    """``nn((1 + ε) x_i + Σ x_j)``, with the arguments and the state dict of PyG's layer.

    Args:
        nn: The network that follows the sum.
        eps: ε, or its initial value.
        train_eps: Learn ε.
        **options: ``aggr``, ``flow``, ``node_dim`` and the other keywords of ``MessagePassing``.

    Shapes:
        As for `SAGEConv`.
    """

    def __init__(
        self,
        nn: Callable[[Tensor], Tensor],
        eps: float = 0.0,
        train_eps: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(options.pop("aggr", "add"), **options)
        self._take(nn, eps, train_eps)
        self.reset_parameters()

    def forward(self, x: Any, edge_index: Any, size: Any = None) -> Tensor:
        """Convolve x over the graph. ``size`` is the numbers of senders and of receivers."""
        out = None if needs_propagate(self) else run_gin(self, x, edge_index, size)
        return call_pyg("GINConv", "forward", self, x, edge_index, size) if out is None else out


class GINEConv(_Isomorphism):
    """``nn((1 + ε) x_i + Σ relu(x_j + e_ji))``, with the arguments and state dict of PyG's layer.

    Args:
        nn: The network that follows the sum.
        eps: ε, or its initial value.
        train_eps: Learn ε.
        edge_dim: The width of the edge features, which are then projected to that of x.
        **options: As for `GINConv`.

    Shapes:
        x as for `SAGEConv`, an edge_index (2, edges) and edge_attr (edges, edge_dim).
    """

    def __init__(
        self,
        nn: Any,
        eps: float = 0.0,
        train_eps: bool = False,
        edge_dim: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(options.pop("aggr", "add"), **options)
        self._take(nn, eps, train_eps)
        self.lin = None
        if edge_dim is not None:
            first = nn[0] if isinstance(nn, Sequential) else nn
            width = getattr(first, "in_features", getattr(first, "in_channels", None))
            if width is None:
                raise InputError("Could not infer input channels from nn. Start it with a Linear.")
            self.lin = make_projection(edge_dim, width, bias=True)
        self.reset_parameters()

    def forward(
        self, x: Any, edge_index: Any, edge_attr: Tensor | None = None, size: Any = None
    ) -> Tensor:
        """Convolve x and the edges' features over the graph."""
        given = x, edge_index, edge_attr, size
        out = None if needs_propagate(self) else run_gine(self, *given)
        return call_pyg("GINEConv", "forward", self, *given) if out is None else out

    def message(self, x_j: Tensor, edge_attr: Tensor) -> Tensor:
        return call_pyg("GINEConv", "message", self, x_j, edge_attr)


def run_gin(layer: Any, x: Any, edge_index: Any, size: Any = None) -> Tensor | None:
    inputs = steps.read_inputs(layer, x, edge_index, size)
    how = steps.AGGREGATIONS[layer.aggr]
    if inputs is None or (how == "max" and not inputs.neighbours.is_listed):
        return None
    neighbours = inputs.neighbours
    is_constant = not isinstance(layer.eps, Parameter) and not layer.eps.requires_grad
    if not (how == "sum" and is_constant and inputs.is_one_matrix and steps.can_fuse(inputs)):
        return _update(layer, steps.reduce_neighbours(layer, inputs.senders, neighbours), inputs)
    matrix = neighbours.make_matrix(how, 1 + layer.eps.item())
    is_chain = is_plain(layer.nn, Sequential) and len(layer.nn)
    first, *rest = layer.nn if is_chain else (layer.nn,)
    if not steps.can_fuse(inputs, first):
        return layer.nn(defer(ops.aggregate(matrix, resolve(inputs.senders))))
    out = defer(steps.convolve(matrix, inputs.senders, first.weight, first.bias))
    for module in rest:
        out = module(out)
    return out


def run_gine(
    layer: Any, x: Any, edge_index: Any, edge_attr: Tensor | None = None, size: Any = None
) -> Tensor | None:
    inputs = steps.read_inputs(layer, x, edge_index, size)
    if inputs is None or not inputs.neighbours.is_listed or edge_attr is None:
        return None
    if steps.AGGREGATIONS[layer.aggr] != "sum" or (inputs.senders.dim(), edge_attr.dim()) != (2, 2):
        return None
    sent, features, weight, lin = resolve(inputs.senders), resolve(edge_attr), None, layer.lin
    if lin is None and features.shape[1] != sent.shape[1]:
        raise InputError(
            f"The nodes have {sent.shape[1]} features and the edges {features.shape[1]}, which do "
            "not match. Pass edge_dim to GINEConv."
        )
    if lin is not None and steps.can_fuse(inputs, lin):
        sent, weight = sent if lin.bias is None else sent + lin.bias, lin.weight
    elif lin is not None:
        features = lin(features)
    sums = inputs.neighbours.find_edges().sum_rectified(sent, features, weight)
    return _update(layer, sums, inputs)


def _update(layer: Any, sums: Tensor, inputs: steps.Inputs) -> Tensor:
    if inputs.receivers is None:
        return layer.nn(sums)
    return layer.nn(defer(torch.addcmul(sums, resolve(inputs.receivers), 1 + layer.eps)))


def _reset(module: Any) -> None:
    if hasattr(module, "reset_parameters"):
        module.reset_parameters()
        return
    for child in module.children():
        _reset(child)


@register_convolution("gin")
class Gin(Convolution):
    """GIN for a recipe. LayerNorm tames a hub's sum, and treats each row by itself."""

    recipe_settings: ClassVar[Mapping[str, Any]] = {"normalization": "sum", "self_loops": True}

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True) -> None:
        super().__init__()
        inner = max(out_channels, LEAST_INNER)
        self.first = Linear(in_channels, inner)
        self.norm = LayerNorm(inner)
        self.second = Linear(inner, out_channels, bias)

    def send(self, senders: LayerInput) -> Tensor:
        return senders.project(self.first.weight)

    def receive(self, graph: Adjacency, messages: Tensor, kept: Tensor | None) -> Tensor:
        sums = self.norm(ops.aggregate(graph.matrix, messages, self.first.bias))
        return ops.project(sums, self.second.weight, self.second.bias, Activation(relu=True))
