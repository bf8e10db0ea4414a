"""Graph attention (Veličković et al. 2018), and its second form (Brody, Alon and Yahav 2022)."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Optional

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gcnkit import ops
from gcnkit.graph import Adjacency
from gcnkit.graph.neighbours import Neighbours
from gcnkit.nn.conv import steps
from gcnkit.nn.conv.message_passing import MessageLayer, call_pyg, needs_propagate
from gcnkit.nn.conv.protocol import Convolution, LayerInput
from gcnkit.nn.conv.registry import register_convolution
from gcnkit.nn.deferred import defer, resolve
from gcnkit.nn.projection import Projection, make_projection
from gcnkit.ops.plain_edges import PlainEdges
from gcnkit.ops.sorted_edges import SortedEdges

RECIPE_HEADS, RECIPE_SLOPE = 4, 0.2
_FILLS = "add", "sum", "mean", "min", "max", "mul"


class _Attention(MessageLayer):
    bias: Tensor | None

    def __init__(self, settings: Mapping[str, Any], options: dict[str, Any]) -> None:
        super().__init__(options.pop("aggr", "add"), node_dim=0, **options)
        for name, value in settings.items():
            setattr(self, name, value)

    def message(self, x_j: Tensor, alpha: Tensor) -> Tensor:
        return alpha.unsqueeze(-1) * x_j

    def reset_parameters(self) -> None:
        raise NotImplementedError

    def _project_to_heads(self, width: int, bias: bool = False) -> Projection:
        return make_projection(width, self.heads * self.out_channels, bias, glorot=True)

    def _make_vectors(self) -> nn.Parameter:
        return nn.Parameter(torch.empty(1, self.heads, self.out_channels))

    def _add_output_terms(self, own_width: int, bias: bool) -> None:
        width = self.out_channels * (self.heads if self.concat else 1)
        self.res = make_projection(own_width, width, glorot=True) if self.residual else None
        self.register_parameter("bias", nn.Parameter(torch.empty(width)) if bias else None)
        self.reset_parameters()

    def _reset(self, projections: list[Any], vectors: list[Any]) -> None:
        module: Any
        for module in self._modules.get("aggr_module"), *projections, self.lin_edge, self.res:
            if module is not None:
                module.reset_parameters()
        bound = math.sqrt(6 / (self.heads + self.out_channels))
        for vector in vectors:
            if vector is not None:
                nn.init.uniform_(vector, -bound, bound)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels}, heads={self.heads})"


class GATConv(_Attention):
    """``Σ α_ij W x_j + b``, with the arguments and the state dict of PyG's layer.

    α is the softmax over i's edges of ``leaky_relu(a_s · W x_j + a_t · W x_i + a_e · W_e e_ji)``.

    Args:
        in_channels: The width of the input, or those of the senders and the receivers. -1 takes
            it from the first input.
        out_channels: The width of each head.
        heads: How many sets of attention weights there are.
        concat: Put the heads side by side. Otherwise they are averaged.
        negative_slope: That of the leaky ReLU.
        dropout: The rate at which attention weights are dropped in training.
        add_self_loops: Give each node one self loop, in place of any that it has.
        edge_dim: The width of the edge features.
        fill_value: The features of the self loops: a number, a tensor, or how to reduce those of
            the node's incoming edges.
        bias: Learn the bias b.
        residual: Add a projection of the node's own input.
        **options: ``flow`` and the other keywords of PyG's ``MessagePassing``.

    Shapes:
        As for `SAGEConv`, with edge_attr (edges, edge_dim). Returns (receivers, heads *
        out_channels); with ``return_attention_weights``, also the edge_index with its self loops
        and α (edges, heads).
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: float | Tensor | str = "mean",
        bias: bool = True,
        residual: bool = False,
        **options: Any,
    ) -> None:
        settings = {
            "in_channels": in_channels,
            "out_channels": out_channels,
            "heads": heads,
            "concat": concat,
            "negative_slope": negative_slope,
            "dropout": dropout,
            "add_self_loops": add_self_loops,
            "edge_dim": edge_dim,
            "fill_value": fill_value,
            "residual": residual,
        }
        super().__init__(settings, options)
        self.lin = self.lin_src = self.lin_dst = self.lin_edge = None
        if isinstance(in_channels, int):
            self.lin = self._project_to_heads(in_channels)
        else:
            self.lin_src, self.lin_dst = map(self._project_to_heads, in_channels)
        self.att_src = self._make_vectors()
        self.att_dst = self._make_vectors()
        self.register_parameter("att_edge", None if edge_dim is None else self._make_vectors())
        if edge_dim is not None:
            self.lin_edge = self._project_to_heads(edge_dim)
        self._add_output_terms(_split_widths(in_channels)[1], bias)

    def reset_parameters(self) -> None:
        projections = [self.lin, self.lin_src, self.lin_dst]
        self._reset(projections, [self.att_src, self.att_dst, self.att_edge])

    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        size: Any = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        """Attend over each node's edges. ``size`` is the numbers of senders and of receivers."""
        given = x, edge_index, edge_attr, size, return_attention_weights
        out = None if needs_propagate(self) else run_gat(self, *given)
        return call_pyg("GATConv", "forward", self, *given) if out is None else out

    # PyG reads these annotations, and fails on the form ``Tensor | None``.
    def edge_update(
        self,
        alpha_j: Tensor,
        alpha_i: Optional[Tensor],
        edge_attr: Optional[Tensor],
        index: Tensor,
        ptr: Optional[Tensor],
        dim_size: Optional[int],
    ) -> Tensor:
        given = alpha_j, alpha_i, edge_attr, index, ptr, dim_size
        return call_pyg("GATConv", "edge_update", self, *given)


class GATv2Conv(_Attention):
    """`GATConv` with the scores ``a · leaky_relu(W_s x_j + W_t x_i + W_e e_ji)``.

    Args:
        share_weights: W_t is W_s. The other arguments and the shapes are those of `GATConv`.
    """

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        negative_slope: float = 0.2,
        dropout: float = 0.0,
        add_self_loops: bool = True,
        edge_dim: int | None = None,
        fill_value: float | Tensor | str = "mean",
        bias: bool = True,
        share_weights: bool = False,
        residual: bool = False,
        **options: Any,
    ) -> None:
        settings = {
            "in_channels": in_channels,
            "out_channels": out_channels,
            "heads": heads,
            "concat": concat,
            "negative_slope": negative_slope,
            "dropout": dropout,
            "add_self_loops": add_self_loops,
            "edge_dim": edge_dim,
            "fill_value": fill_value,
            "residual": residual,
            "share_weights": share_weights,
        }
        super().__init__(settings, options)
        sent, own = _split_widths(in_channels)
        self.lin_l = self._project_to_heads(sent, bias)
        self.lin_r = self.lin_l if share_weights else self._project_to_heads(own, bias)
        self.att = self._make_vectors()
        self.lin_edge = None if edge_dim is None else self._project_to_heads(edge_dim)
        self._add_output_terms(own, bias)

    def reset_parameters(self) -> None:
        self._reset([self.lin_l, self.lin_r], [self.att])

    def forward(
        self,
        x: Any,
        edge_index: Any,
        edge_attr: Tensor | None = None,
        return_attention_weights: bool | None = None,
    ) -> Any:
        """Attend over each node's edges."""
        given = x, edge_index, edge_attr, return_attention_weights
        out = None if needs_propagate(self) else run_gatv2(self, *given)
        return call_pyg("GATv2Conv", "forward", self, *given) if out is None else out

    def edge_update(
        self,
        x_j: Tensor,
        x_i: Tensor,
        edge_attr: Optional[Tensor],
        index: Tensor,
        ptr: Optional[Tensor],
        dim_size: Optional[int],
    ) -> Tensor:
        return call_pyg("GATv2Conv", "edge_update", self, x_j, x_i, edge_attr, index, ptr, dim_size)


def run_gat(
    layer: Any,
    x: Any,
    edge_index: Any,
    edge_attr: Tensor | None = None,
    size: Any = None,
    return_attention_weights: bool | None = None,
) -> Any:
    inputs = _read_inputs(layer, x, edge_index, edge_attr, size, return_attention_weights)
    if inputs is None:
        return None
    senders, receivers, neighbours = inputs
    is_shared = layer.lin is not None
    sent = steps.project(layer.lin if is_shared else layer.lin_src, senders, neighbours)
    of_receivers = None
    if is_shared and receivers is senders:
        scores = _score_heads(sent, torch.cat([layer.att_src, layer.att_dst]), neighbours)
        of_senders, of_receivers = scores.chunk(2, dim=1)
    else:
        of_senders = _score_heads(sent, layer.att_src, neighbours)
        if receivers is not None:
            own = steps.project(layer.lin if is_shared else layer.lin_dst, receivers, neighbours)
            of_receivers = _score_heads(own, layer.att_dst, neighbours)
    lin = layer.lin_edge
    edges, features = _find_edges(layer, neighbours, None if lin is None else edge_attr)
    of_edges = None
    if features is not None and steps.is_bare(lin) and lin.bias is None:
        of_edges = edges.arrange(features @ _score_heads(lin.weight.T, layer.att_edge))
    elif features is not None:
        of_edges = edges.arrange(_score_heads(lin(features), layer.att_edge))
    terms = (_widen(each, neighbours) for each in (of_senders, of_receivers, of_edges))
    alpha = edges.softmax(layer.negative_slope, None, *terms)
    return _attend(layer, inputs, edges, alpha, sent, return_attention_weights)


def run_gatv2(
    layer: Any,
    x: Any,
    edge_index: Any,
    edge_attr: Tensor | None = None,
    return_attention_weights: bool | None = None,
) -> Any:
    inputs = _read_inputs(layer, x, edge_index, edge_attr, None, return_attention_weights)
    lin = layer.lin_edge
    if inputs is None or inputs.receivers is None or (edge_attr is not None and lin is None):
        return None
    senders, receivers, neighbours = inputs
    assert receivers is not None
    sent = own = _widen(steps.project(layer.lin_l, senders, neighbours), neighbours)
    if not (layer.share_weights and receivers is senders):
        own = _widen(steps.project(layer.lin_r, receivers, neighbours), neighbours)
    edges, features = _find_edges(layer, neighbours, edge_attr)
    weight = None
    if features is not None and steps.is_bare(lin) and lin.bias is None:
        weight = lin.weight
    elif features is not None:
        features = lin(features)
    scores = edges.score_pairs(layer.negative_slope, sent, own, layer.att[0], features, weight)
    alpha = edges.softmax(1.0, None, None, None, scores)
    return _attend(layer, inputs, edges, alpha, sent, return_attention_weights)


def _split_widths(in_channels: int | tuple[int, int]) -> tuple[int, int]:
    return (in_channels, in_channels) if isinstance(in_channels, int) else in_channels


def _read_inputs(
    layer: Any, x: Any, graph: Any, edge_attr: Any, size: Any, returns_attention: Any
) -> steps.Inputs | None:
    inputs = steps.read_inputs(layer, x, graph, size, is_sum=False)
    if inputs is None or steps.AGGREGATIONS[layer.aggr] != "sum":
        return None
    if any(side is not None and side.dim() != 2 for side in inputs[:2]):
        return None
    if not inputs.neighbours.is_listed:  # There PyG takes a matrix's values for edge features.
        is_known = edge_attr is None and layer.lin_edge is None and not returns_attention
        return inputs if is_known and inputs.is_one_matrix else None
    fill = layer.fill_value
    is_known_fill = isinstance(fill, int | float | Tensor) or fill in _FILLS
    is_known = edge_attr is None or (edge_attr.dim() in (1, 2) and is_known_fill)
    # PyG counts the self loops by another rule where only the graph knows the receivers.
    has_receivers = inputs.receivers is not None or not hasattr(graph, "as_tensor")
    return inputs if is_known and has_receivers else None


def _score_heads(x: Tensor, vectors: Tensor, neighbours: Neighbours | None = None) -> Tensor:
    """Each head's part of x times its vector, for vectors of (sets, heads, size)."""
    sets, heads, size = vectors.shape
    own_part = torch.eye(heads, dtype=vectors.dtype, device=vectors.device)[:, :, None]
    weight = (vectors[:, :, None] * own_part).reshape(sets * heads, heads * size)
    x = x.to(weight.dtype)
    if neighbours is not None and neighbours.is_direct and x.numel() >= steps.FUSED_FROM:
        return ops.project(x, weight)
    return F.linear(x, weight)


def _widen(x: Any, neighbours: Neighbours) -> Any:
    """Under autocast the kernels take float32, and PyG's result has that type too."""
    is_cast = x is not None and neighbours.is_direct and torch.is_autocast_enabled("cpu")
    return x.float() if is_cast and x.dtype != torch.float64 else x


def _find_edges(
    layer: Any, neighbours: Neighbours, edge_attr: Tensor | None
) -> tuple[PlainEdges | SortedEdges, Tensor | None]:
    """With their features, after which come those of the added self loops."""
    loops = torch.sym_min(*neighbours.shape) if layer.add_self_loops else None
    edges = neighbours.find_edges(loops)
    if edge_attr is None:
        return edges, None
    features = resolve(edge_attr)
    features = features[:, None] if features.dim() == 1 else features
    if loops is None:
        return edges, features
    fill = layer.fill_value
    if isinstance(fill, str):
        # PyG reduces by the second row of the edge_index, whichever way messages flow.
        others, ends = neighbours.graph.long().unbind()
        others, ends = (ends, others) if layer.flow == "target_to_source" else (others, ends)
        incoming = PlainEdges(others, ends, neighbours.shape[0], others == ends)
        added = incoming.collect(features, fill)[:loops]
    else:
        added = features.new_zeros(loops, features.shape[1])
        added = added + (fill.to(features) if isinstance(fill, Tensor) else fill)
    return edges, torch.cat([features, added])


def _attend(
    layer: Any,
    inputs: steps.Inputs,
    edges: PlainEdges | SortedEdges,
    alpha: Tensor,
    sent: Tensor,
    returns_attention: bool | None,
) -> Any:
    _, receivers, neighbours = inputs
    if layer.training and layer.dropout:
        alpha = F.dropout(alpha, layer.dropout)
    is_averaged = not layer.concat and layer.heads > 1
    out = edges.sum_weighted(alpha, _widen(sent, neighbours), None if is_averaged else layer.bias)
    if is_averaged:
        out = out.unflatten(1, (layer.heads, layer.out_channels)).mean(1)
        out = out if layer.bias is None else out + layer.bias
    if layer.res is not None and receivers is not None:
        out = out + steps.project(layer.res, receivers, neighbours)
    if not returns_attention:
        return defer(out)
    ends, alpha = edges.list_entries(alpha)
    return defer(out), (ends.flip(0) if layer.flow == "target_to_source" else ends, alpha)


@register_convolution("gat")
class Gat(Convolution):
    """Attention for a recipe. An edge's weight multiplies its share, before the softmax's sum."""

    recipe_settings: ClassVar[Mapping[str, Any]] = {"normalization": "mean", "self_loops": True}

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True) -> None:
        super().__init__()
        self.heads = math.gcd(out_channels, RECIPE_HEADS) if out_channels >= 32 else 1
        self.lin = Projection(in_channels, out_channels)
        # With no scores yet, it starts as a mean.
        self.att = nn.Parameter(torch.zeros(2, self.heads, out_channels // self.heads))
        self.bias = nn.Parameter(torch.zeros(out_channels)) if bias else None

    def send(self, senders: LayerInput) -> Tensor:
        return senders.project(self.lin.weight)

    def keep(self, receivers: LayerInput) -> Tensor:
        return receivers.project(_score_heads(self.lin.weight.T, self.att[1:]).T.float())

    def receive(self, graph: Adjacency, messages: Tensor, kept: Tensor | None) -> Tensor:
        assert kept is not None
        matrix, sent = graph.matrix, messages.to(self.att.dtype)
        edges = SortedEdges(matrix.pattern)
        scores = _score_heads(sent, self.att[:1]).to(sent.dtype), kept.to(sent.dtype), None
        weights = matrix.values_on(sent.device, sent.dtype)
        return edges.sum_weighted(edges.softmax(RECIPE_SLOPE, weights, *scores), sent, self.bias)
