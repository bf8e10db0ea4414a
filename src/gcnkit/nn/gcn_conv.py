"""The graph convolution of Kipf and Welling."""

from typing import Any, Optional

import torch
from torch import Tensor, nn

from gcnkit import ops
from gcnkit.errors import InputError
from gcnkit.graph import Adjacency
from gcnkit.graph.tensors import (
    Scheme,
    compiled_product,
    feature_matrix,
    graph_matrix,
    is_compilable,
    is_edge_index,
    is_sparse_matrix,
    plain_product,
    warn_of_improved,
)
from gcnkit.kernels.csr import Csr
from gcnkit.nn.conv import steps
from gcnkit.nn.conv.message_passing import MessageLayer, call_pyg, join_pyg, needs_propagate
from gcnkit.nn.conv.protocol import Convolution, LayerInput, LinearForm
from gcnkit.nn.conv.registry import register_convolution
from gcnkit.nn.deferred import as_placeholder, defer, resolve
from gcnkit.nn.fusion import is_plain
from gcnkit.nn.projection import make_projection


@register_convolution("gcn")
class GCNConv(MessageLayer, Convolution):
    """``D^-½ (A + I) D^-½ X W + b``, with the arguments and the state dict of PyG's layer.

    Where PyG is in use it is a ``MessagePassing``, so PyG's explainers, hooks and ``to_hetero``
    work on it, and a subclass may override ``message``, ``aggregate`` or ``update``.

    Args:
        in_channels: The width of the input, or -1 to take it from the first one.
        out_channels: The width of the output.
        improved: Add self loops of weight 2.
        cached: Has no effect. A graph's preparation is always reused, and never goes stale.
        add_self_loops: By default, the same as ``normalize``.
        normalize: Without it, A is used as given. A normalised `Adjacency` always is.
        bias: Learn the bias b.
        aggr: ``"add"`` or ``"sum"``. Any other is refused.
        flow: ``"target_to_source"`` reverses an edge_index.
        node_dim: The dimension of x that holds the nodes.
        aggr_kwargs: Has no effect, as for a sum in PyG.
        decomposed_layers: Has no effect. No edges by width matrix is ever made.

    Shapes:
        x (..., nodes, in_channels), dense or sparse; returns (..., nodes, out_channels). The graph
        is an edge_index (2, edges) with an optional edge_weight (edges,); or an `Adjacency`, or a
        sparse or dense (nodes, nodes) matrix, in which a row is a receiving node.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        improved: bool = False,
        cached: bool = False,
        add_self_loops: bool | None = None,
        normalize: bool = True,
        bias: bool = True,
        *,
        aggr: str = "add",
        aggr_kwargs: dict[str, Any] | None = None,
        flow: str = "source_to_target",
        node_dim: int = -2,
        decomposed_layers: int = 1,
    ) -> None:
        if add_self_loops and not normalize:
            raise InputError("add_self_loops=True needs normalize=True.")
        if aggr not in ("add", "sum"):
            raise InputError(
                f"aggr={aggr!r} is not implemented; only a sum is. For a mean over neighbours, "
                'pass Adjacency.normalized("mean") as the graph.'
            )
        super().__init__(aggr, flow, node_dim)
        if node_dim == -1:
            raise InputError("node_dim can't be -1: the last dimension holds the channels.")
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.improved = improved
        self.cached = cached
        self.add_self_loops = normalize if add_self_loops is None else add_self_loops
        self.normalize = normalize
        self.lin = make_projection(in_channels, out_channels, glorot=True)
        self.bias: Tensor | None
        self.register_parameter("bias", nn.Parameter(torch.empty(out_channels)) if bias else None)
        self._warned = False
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.lin.reset_parameters()
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(self, x: Tensor, edge_index: Any, edge_weight: Tensor | None = None) -> Tensor:
        """Convolve x over the graph. The class's docstring has the shapes."""
        if needs_propagate(self):
            return self._propagate(x, edge_index, edge_weight)
        moved = self.node_dim != -2 and x.dim() > 2
        x = x.movedim(self.node_dim, -2) if moved else x
        product = _choose_traced_product(edge_index, edge_weight, x, self._scheme())
        if product is not None:
            out = product(edge_index, edge_weight, self.lin(x), self._scheme())
            out = out if self.bias is None else out + self.bias
        else:
            out = self._convolve_tensors(x, edge_index, edge_weight)
        return out.movedim(-2, self.node_dim) if moved else out

    # PyG reads these annotations, and fails on the form ``Tensor | None``.
    def message(self, x_j: Tensor, edge_weight: Optional[Tensor]) -> Tensor:
        return x_j if edge_weight is None else edge_weight.view(-1, 1) * x_j

    def message_and_aggregate(self, adj_t: Any, x: Tensor) -> Tensor:
        return call_pyg("GCNConv", "message_and_aggregate", self, adj_t, x)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}"

    def send(self, senders: LayerInput) -> Tensor:
        return senders.project(self.lin.weight)

    def receive(self, graph: Adjacency, messages: Tensor, kept: Tensor | None) -> Tensor:
        return ops.aggregate(graph.matrix, messages, self.bias, narrow=True)

    def linear_form(self) -> LinearForm:
        return LinearForm(self.lin.weight, self.bias)

    def convolve(
        self,
        graph: Any,
        senders: LayerInput,
        receivers: LayerInput | None = None,
        skip: nn.Linear | None = None,
    ) -> Tensor:
        """In one fused operator, unless a hook or an override would notice that."""
        if receivers is not None:
            return super().convolve(graph, senders, receivers, skip)
        if not isinstance(senders.z, Csr) and not self._is_fusable():
            h = senders.compute()
            out = resolve(self(h, graph))
            return out if skip is None else out + skip(h[: len(out)])
        features = feature_matrix(senders.z)
        return ops.graph_conv(
            self._prepare_matrix(graph, None, features.shape[-2]),
            features,
            self.lin.weight,
            self.bias,
            None if skip is None else skip.weight,
            senders.activation,
            dtype=senders.dtype,
        )

    @ops.untraced
    def _convolve_tensors(self, x: Tensor, graph: Any, edge_weight: Tensor | None) -> Tensor:
        features = feature_matrix(x)
        return _convolve(
            self, self._prepare_matrix(graph, resolve(edge_weight), features.shape[-2]), x
        )

    def _propagate(self, x: Tensor, graph: Any, weight: Tensor | None) -> Tensor:
        """As PyG's layer does it, with a message for each edge."""
        join_pyg()
        num_nodes = x.shape[self.node_dim]
        if isinstance(graph, Adjacency) or _is_dense_matrix(graph):
            graph, weight = self._list_edges(graph, weight, num_nodes, x)
        elif self.normalize:
            graph, weight = self._normalize_as_pyg(graph, weight, num_nodes, x)
        layer: Any = self
        out = layer.propagate(graph, x=self.lin(x), edge_weight=weight)
        return out if self.bias is None else out + self.bias

    def _list_edges(
        self, graph: Any, weight: Tensor | None, num_nodes: int, x: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The edge_index and the normalised weights of a graph in a form that PyG lacks."""
        if self.explain:
            raise InputError(
                "An explainer's mask follows the order of an edge_index, which a matrix lacks.\n"
                "Pass the graph as that edge_index."
            )
        matrix = self._prepare_matrix(graph, weight, num_nodes)
        ends = matrix.pattern.columns_on(x.device), matrix.pattern.rows_on(x.device)
        return torch.stack(ends).long(), matrix.values.to(x.device, x.dtype)

    def _normalize_as_pyg(
        self, graph: Any, weight: Tensor | None, num_nodes: int, x: Tensor
    ) -> tuple[Any, Tensor | None]:
        from torch_geometric.nn.conv.gcn_conv import gcn_norm

        if self._differs_from_pyg(graph, weight):
            weight = torch.ones(graph.shape[1], dtype=x.dtype, device=graph.device)
        settings = self.improved, self.add_self_loops, self.flow, x.dtype
        found = gcn_norm(graph, weight, num_nodes, *settings)
        return found if isinstance(graph, Tensor) else (found, None)

    def _is_fusable(self) -> bool:
        is_usual = is_plain(self, GCNConv) and _is_bare(self.lin) and self.node_dim == -2
        return is_usual and not needs_propagate(self)

    def _scheme(self) -> Scheme:
        loop_weight = (2 if self.improved else 1) if self.add_self_loops and self.normalize else 0
        return Scheme(self.normalize, loop_weight, self.flow == "target_to_source")

    def _differs_from_pyg(self, graph: Any, weight: Tensor | None) -> bool:
        is_improved = self.improved and self.add_self_loops and self.normalize
        return is_improved and weight is None and is_edge_index(graph)

    def _prepare_matrix(self, graph: Any, weight: Tensor | None, num_nodes: int) -> Csr:
        if self.improved and not self._warned and self._differs_from_pyg(graph, weight):
            self._warned = True
            warn_of_improved()
        return graph_matrix(graph, weight, num_nodes, self._scheme())


def run_pyg_gcn(layer: Any, x: Any, edge_index: Any, edge_weight: Any = None) -> Tensor | None:
    """What PyG's own layer gives, with its cache and its way with ``improved``."""
    if not isinstance(x, Tensor) or x.dim() != 2 or layer.node_dim not in (0, -2):
        return None
    scheme = Scheme(layer.normalize, 0, layer.flow == "target_to_source")
    if layer.normalize and (layer.cached or layer._cached_edge_index is not None):
        if layer._cached_edge_index is None:
            return None
        edge_index, edge_weight = layer._cached_edge_index
        scheme = scheme._replace(normalize=False)
    elif layer.normalize and layer.add_self_loops:
        has_weights = edge_weight is not None or not is_edge_index(edge_index)
        scheme = scheme._replace(loop_weight=2 if layer.improved and has_weights else 1)
    is_known = is_edge_index(edge_index) or is_sparse_matrix(edge_index)
    if not is_known or steps.AGGREGATIONS[layer.aggr] != "sum" or not x.is_floating_point():
        return None
    if not ops.is_eager(as_placeholder(x)) or getattr(edge_weight, "dtype", x.dtype) != x.dtype:
        return None
    return _convolve(layer, graph_matrix(edge_index, resolve(edge_weight), len(x), scheme), x)


def _convolve(layer: Any, matrix: Csr, x: Tensor) -> Tensor:
    lin = layer.lin
    features = feature_matrix(x)
    # The gradient of sparse features is dense, and only PyTorch's product gives all of it.
    if not _is_bare(lin) or (isinstance(features, Csr) and features.learned):
        return defer(ops.aggregate(matrix, lin(resolve(x)), layer.bias))
    if isinstance(features, Csr):
        return defer(ops.graph_conv(matrix, features, lin.weight, layer.bias))
    return defer(steps.convolve(matrix, x, lin.weight, layer.bias))


def _choose_traced_product(graph: Any, weight: Any, x: Any, scheme: Scheme) -> Any:
    if not ops.is_traced() or not is_compilable(graph, weight, x, scheme):
        return None
    if ops.may_call_operators():
        return compiled_product
    return plain_product if is_edge_index(graph) else None


def _is_bare(lin: Any) -> bool:
    return steps.is_bare(lin) and lin.bias is None


def _is_dense_matrix(graph: Any) -> bool:
    return isinstance(graph, Tensor) and graph.layout == torch.strided and not is_edge_index(graph)
