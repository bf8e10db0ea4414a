"""Graph convolutions in a row: the network behind `GCN` and behind every recipe."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gcnkit import ops
from gcnkit.errors import InputError
from gcnkit.graph import Adjacency
from gcnkit.graph.tensors import feature_matrix
from gcnkit.kernels import reference
from gcnkit.kernels.activation import Activation, Dropout
from gcnkit.kernels.csr import Csr
from gcnkit.nn.fusion import defer_norm, is_plain
from gcnkit.nn.gcn_conv import GCNConv


class Stack(nn.Module):
    """Convolutions with BatchNorm, ReLU and dropout between them, and a linear skip beside each.

    A layer is cut where the fused operator is: from one convolution's output to the next one's.
    """

    def __init__(
        self,
        widths: Sequence[int],
        dropout: float,
        input_dropout: float = 0.0,
        batch_norm: bool = True,
        skip: bool = False,
    ) -> None:
        super().__init__()
        if not (0 <= dropout <= 1 and 0 <= input_dropout <= 1):
            raise InputError(f"dropout must be between 0 and 1, not {dropout}.")
        self.dropout = dropout
        self.input_dropout = input_dropout
        shapes = list(pairwise(widths))
        self.convs = nn.ModuleList(GCNConv(*shape) for shape in shapes)
        self.bns = nn.ModuleList(nn.BatchNorm1d(width) for width in widths[1:-1] if batch_norm)
        self.skips = nn.ModuleList(nn.Linear(*shape, bias=False) for shape in shapes if skip)

    def reset_parameters(self) -> None:
        module: Any
        for module in (*self.convs, *self.bns, *self.skips):
            if hasattr(module, "reset_parameters"):
                module.reset_parameters()

    def forward(self, x: Tensor | Csr, graph: Tensor | Adjacency) -> Tensor:
        z = self._layer(0, x, graph)
        for index in range(1, len(self.convs)):
            z = self._layer(index, z, graph)
        return z

    def _layer(
        self,
        index: int,
        z: Tensor | Csr,
        graph: Tensor | Adjacency,
        key: int | None = None,
        nodes: np.ndarray | None = None,
    ) -> Tensor:
        """One layer. ``key`` and ``nodes`` fix its dropout mask; by default PyTorch's seed does."""
        norm = dropout = None
        if index and self.bns:
            assert isinstance(z, Tensor)
            z, norm = defer_norm(self.bns[index - 1], z)
        if self.training and (rate := self.dropout if index else self.input_dropout):
            key = int(torch.randint(2**63 - 1, (), device="cpu")) if key is None else key
            dropout = Dropout(rate, key, nodes)
        activation = Activation(norm, index > 0, dropout)

        conv: Any = self.convs[index]
        skip: Any = self.skips[index] if self.skips else None
        if isinstance(z, Csr) or (is_plain(conv, GCNConv) and conv._is_fusable()):
            features = feature_matrix(z)
            matrix = conv._matrix(graph, None, features.shape[-2])
            beside = None if skip is None else skip.weight
            return ops.graph_conv(matrix, features, conv.lin.weight, conv.bias, beside, activation)
        h = reference.activate(z, activation)
        return conv(h, graph) if skip is None else conv(h, graph) + skip(h)

    def _aggregated_input(self, x: Tensor, graph: Adjacency) -> Tensor:
        """What the first layer's weights multiply. Without input dropout it never changes."""
        return torch.cat([graph @ x, x], dim=1) if self.skips else graph @ x

    def _first_layer(self, aggregated: Tensor) -> Tensor:
        """Layer 0, from `_aggregated_input`."""
        conv: Any = self.convs[0]
        skips: Any = self.skips[:1]
        weights = [conv.lin.weight, *(skip.weight for skip in skips)]
        return ops.project(aggregated, torch.cat(weights, dim=1), conv.bias)
