"""The graph convolution of Kipf and Welling."""

import warnings
from typing import Any

import torch
from torch import Tensor, nn

from gcnkit import ops
from gcnkit.errors import InputError
from gcnkit.graph.tensors import Scheme, feature_matrix, graph_matrix, is_edge_index
from gcnkit.kernels.csr import Csr
from gcnkit.nn.fusion import is_plain
from gcnkit.nn.projection import LazyProjection, Projection

# For a smaller output, calling PyTorch's own product costs less than the fused operator saves.
FUSED_FROM = 2**18


class GCNConv(nn.Module):
    """``D^-½ (A + I) D^-½ X W + b``, with the arguments and the state dict of PyG's layer.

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
        super().__init__()
        if add_self_loops and not normalize:
            raise InputError("add_self_loops=True needs normalize=True.")
        if aggr not in ("add", "sum"):
            raise InputError(
                f"aggr={aggr!r} is not implemented; only a sum is. For a mean over neighbours, "
                'pass Adjacency.normalized("mean") as the graph.'
            )
        if flow not in ("source_to_target", "target_to_source"):
            raise InputError(f'flow is {flow!r}. Use "source_to_target" or "target_to_source".')
        if node_dim == -1:
            raise InputError("node_dim can't be -1: the last dimension holds the channels.")
        self.aggr = aggr
        self.flow = flow
        self.node_dim = node_dim
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.improved = improved
        self.cached = cached
        self.add_self_loops = normalize if add_self_loops is None else add_self_loops
        self.normalize = normalize
        self.lin = (Projection if in_channels > 0 else LazyProjection)(in_channels, out_channels)
        self.bias: Tensor | None
        self.register_parameter("bias", nn.Parameter(torch.empty(out_channels)) if bias else None)
        self._warned = False
        self.reset_parameters()

    def reset_parameters(self) -> None:
        self.lin.reset_parameters()
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    @ops.untraced
    def forward(self, x: Tensor, edge_index: Any, edge_weight: Tensor | None = None) -> Tensor:
        moved = self.node_dim != -2 and x.dim() > 2
        x = x.movedim(self.node_dim, -2) if moved else x
        features = feature_matrix(x)
        matrix = self._matrix(edge_index, edge_weight, features.shape[-2])
        # The gradient of sparse features is dense, and only PyTorch's product gives all of it.
        if self._is_fusable() and not (isinstance(features, Csr) and features.learned):
            weight, large = self.lin.weight, matrix.shape[0] * self.out_channels >= FUSED_FROM
            out = ops.graph_conv(matrix, features, weight, self.bias, fused=large)
        else:
            out = ops.aggregate(matrix, self.lin(x), self.bias)
        return out.movedim(-2, self.node_dim) if moved else out

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}"

    def _is_fusable(self) -> bool:
        return is_plain(self.lin, Projection) and self.lin.bias is None

    def _matrix(self, graph: Any, weight: Tensor | None, num_nodes: int) -> Csr:
        loop_weight = (2 if self.improved else 1) if self.add_self_loops and self.normalize else 0
        if loop_weight == 2 and weight is None and is_edge_index(graph) and not self._warned:
            self._warned = True
            warnings.warn(
                "improved=True gives self loops the weight 2 here. PyG ignores it on an unweighted "
                "edge_index, so pass improved=False to get the scores of a PyG checkpoint.",
                stacklevel=2,
            )
        scheme = Scheme(self.normalize, loop_weight, self.flow == "target_to_source")
        return graph_matrix(graph, weight, num_nodes, scheme)
