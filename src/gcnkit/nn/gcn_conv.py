"""The graph convolution of Kipf and Welling."""

import warnings
from typing import Any

import torch
from torch import Tensor, nn

from gcnkit import ops
from gcnkit.errors import InputError
from gcnkit.graph import Adjacency
from gcnkit.graph.tensors import Scheme, feature_matrix, graph_matrix, is_edge_index
from gcnkit.kernels.csr import Csr
from gcnkit.nn.fusion import is_plain


class GCNConv(nn.Module):
    """``D^-½ (A + I) D^-½ X W + b``, with the arguments and the state dict of PyG's layer.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        improved: Add self loops of weight 2.
        cached: Has no effect. A graph's preparation is always reused, and never goes stale.
        add_self_loops: By default, the same as ``normalize``.
        normalize: Without it, A is used as given. A normalised `Adjacency` always is.
        bias: Learn the bias b.

    Shapes:
        x (nodes, in_channels), dense or sparse; returns (nodes, out_channels). The graph is an
        edge_index (2, edges) with an optional edge_weight (edges,); or an `Adjacency`, or a sparse
        or dense (nodes, nodes) matrix, in which a row is a receiving node.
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
    ) -> None:
        super().__init__()
        if add_self_loops and not normalize:
            raise InputError("add_self_loops=True needs normalize=True.")
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.improved = improved
        self.cached = cached
        self.add_self_loops = normalize if add_self_loops is None else add_self_loops
        self.normalize = normalize
        self.lin = nn.Linear(in_channels, out_channels, bias=False)
        self.bias: Tensor | None
        self.register_parameter("bias", nn.Parameter(torch.empty(out_channels)) if bias else None)
        self._warned = False
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.xavier_uniform_(self.lin.weight)
        if self.bias is not None:
            nn.init.zeros_(self.bias)

    def forward(
        self, x: Tensor, edge_index: Tensor | Adjacency, edge_weight: Tensor | None = None
    ) -> Tensor:
        features = feature_matrix(x)
        matrix = self._matrix(edge_index, edge_weight, features.shape[-2])
        if self._is_fusable():
            return ops.graph_conv(matrix, features, self.lin.weight, self.bias)
        return ops.aggregate(matrix, self.lin(x), self.bias)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}"

    def _is_fusable(self) -> bool:
        return is_plain(self.lin, nn.Linear) and self.lin.bias is None

    def _matrix(self, graph: Any, weight: Tensor | None, num_nodes: int) -> Csr:
        loop_weight = (2 if self.improved else 1) if self.add_self_loops and self.normalize else 0
        if loop_weight == 2 and weight is None and is_edge_index(graph) and not self._warned:
            self._warned = True
            warnings.warn(
                "improved=True gives self loops the weight 2 here. PyG ignores it on an unweighted "
                "edge_index, so pass improved=False to get the scores of a PyG checkpoint.",
                stacklevel=2,
            )
        return graph_matrix(graph, weight, num_nodes, Scheme(self.normalize, loop_weight))
