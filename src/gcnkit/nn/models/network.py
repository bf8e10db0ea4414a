"""Graph convolutions in a row: the network behind `GCN` and behind every recipe."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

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
from gcnkit.runtime.process_group import SINGLE_PROCESS, ProcessGroup


class Network(nn.Module):
    """Convolutions with BatchNorm, ReLU and dropout between them, and a linear skip beside each.

    A layer is cut where the fused operator is: from one convolution's output to the next one's.
    A ``directed`` stack runs on the direction partition, given as the pair (incoming, outgoing):
    ``convs`` weigh the incoming edges, ``outgoing`` the others, and ``skips`` the node itself.
    With a ``hint_width``, the first layer also aggregates hints: the labels that are known.
    """

    def __init__(
        self,
        widths: Sequence[int],
        dropout: float,
        input_dropout: float = 0.0,
        batch_norm: bool = True,
        skip: bool = False,
        directed: bool = False,
        hint_width: int = 0,
    ) -> None:
        super().__init__()
        if not (0 <= dropout <= 1 and 0 <= input_dropout <= 1):
            raise InputError(f"dropout must be between 0 and 1, not {dropout}.")
        self.dropout = dropout
        self.input_dropout = input_dropout
        shapes = list(pairwise(widths))
        self.convs = nn.ModuleList(GCNConv(*shape) for shape in shapes)
        self.bns = nn.ModuleList(nn.BatchNorm1d(width) for width in widths[1:-1] if batch_norm)
        self.skips = _optional([nn.Linear(*s, bias=False) for s in shapes if skip or directed])
        self.outgoing = _optional([GCNConv(*shape, bias=False) for shape in shapes if directed])
        self.hints = _optional(
            [GCNConv(hint_width, widths[1], bias=False) for _ in range(1 + directed) if hint_width]
        )
        self._start_skips()

    def reset_parameters(self) -> None:
        module: Any
        for module in (*self.convs, *self.bns, *self.skips, *self.outgoing, *self.hints):
            if hasattr(module, "reset_parameters"):
                module.reset_parameters()
        self._start_skips()

    def _start_skips(self) -> None:
        """With the identity between hidden layers, a deep stack learns as soon as a shallow one."""
        for skip in self.skips[1:-1]:
            nn.init.eye_(skip.weight)

    def _logits(self, x: Tensor | Csr, graphs: Sequence[Any]) -> Tensor:
        z = self._layer(0, x, graphs)
        for index in range(1, len(self.convs)):
            z = self._layer(index, z, graphs)
        return z

    @ops.untraced
    def _layer(
        self,
        index: int,
        z: Tensor | Csr,
        graphs: Sequence[Any],
        key: Tensor | None = None,
        nodes: Tensor | None = None,
        processes: ProcessGroup = SINGLE_PROCESS,
    ) -> Tensor:
        """One layer. ``key`` and ``nodes`` fix its dropout mask; by default PyTorch's seed does."""
        norm = dropout = None
        if index and self.bns:
            assert isinstance(z, Tensor)
            z, norm = defer_norm(self.bns[index - 1], z, processes)
        if self.training and (rate := self.dropout if index else self.input_dropout):
            device = (z.values if isinstance(z, Csr) else z).device
            key = torch.randint(2**63 - 1, (), device=device) if key is None else key
            dropout = Dropout(rate, key, nodes)
        activation = Activation(norm, index > 0, dropout)

        skip = self.skips[index] if self.skips else None
        dtype = self._stored_as(index, z)
        out = _convolve(self.convs[index], z, graphs[0], activation, skip, dtype)
        if self.outgoing:
            out = out + _convolve(self.outgoing[index], z, graphs[1], activation, None, dtype)
        return out

    def _stored_as(self, index: int, z: Tensor | Csr) -> torch.dtype | None:
        """Under bfloat16 autocast, that is the type of the hidden layers, but not of the last."""
        kind = (z.values if isinstance(z, Csr) else z).device.type
        if not torch.is_autocast_enabled(kind) or torch.get_autocast_dtype(kind) != torch.bfloat16:
            return None
        return torch.bfloat16 if index < len(self.convs) - 1 else torch.float32

    def _weights(self, index: int) -> list[Tensor]:
        """A layer's: one for each graph, and then the skip's."""
        convs: list[Any] = [side[index] for side in (self.convs, self.outgoing) if side]
        skips = [self.skips[index].weight] if self.skips else []
        return [conv.lin.weight for conv in convs] + skips

    def _hinted(self, z: Tensor, hints: Tensor, graphs: Sequence[Adjacency]) -> Tensor:
        """The first layer's output ``z``, with what the hints add to it."""
        for conv, graph in zip(self.hints, graphs, strict=True):
            z = z + ops.graph_conv(graph.matrix, hints, conv.lin.weight).to(z.dtype)
        return z

    def _hidden(self, index: int, z: Tensor) -> Tensor:
        """What layer ``index`` takes in from the last one's output ``z``, without dropout."""
        return (self.bns[index - 1](z) if self.bns else z).relu()

    def _aggregated_input(self, x: Tensor, graphs: Sequence[Adjacency], first: int = 0) -> Tensor:
        """What the first layer's weights multiply. Without input dropout it never changes.

        The graphs may be the rows from ``first`` on.
        """
        blocks = [graph @ x for graph in graphs]
        blocks += [x[first : first + len(blocks[0])]] * bool(self.skips)
        return torch.cat(blocks, dim=1) if len(blocks) > 1 else blocks[0]

    def _first_layer(self, aggregated: Tensor) -> Tensor:
        """Layer 0, from `_aggregated_input`."""
        conv: Any = self.convs[0]
        weight, dtype = torch.cat(self._weights(0), dim=1), self._stored_as(0, aggregated)
        return ops.project(aggregated, weight, conv.bias, dtype=dtype)


def _optional(modules: list[nn.Module]) -> Any:
    """An absent list of modules is no sub-module at all, so that `GCN` doesn't show it."""
    return nn.ModuleList(modules) if modules else ()


def _convolve(
    conv: Any,
    z: Tensor | Csr,
    graph: Any,
    activation: Activation,
    skip: Any,
    dtype: torch.dtype | None,
) -> Tensor:
    """``conv(h, graph) + skip(h)`` for ``h = activation(z)``; fused, unless that would show."""
    if isinstance(z, Csr) or (
        is_plain(conv, GCNConv) and conv._is_fusable() and conv.node_dim == -2
    ):
        features = feature_matrix(z)
        matrix = conv._prepare_matrix(graph, None, features.shape[-2])
        beside = None if skip is None else skip.weight
        return ops.graph_conv(
            matrix, features, conv.lin.weight, conv.bias, beside, activation, dtype=dtype
        )
    h = reference.activate(z, activation)
    return conv(h, graph) if skip is None else conv(h, graph) + skip(h)
