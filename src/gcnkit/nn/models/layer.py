"""One layer of a network, cut where the fused operator is: from one convolution to the next."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from gcnkit import ops
from gcnkit.graph import Adjacency
from gcnkit.kernels.activation import Activation, Dropout
from gcnkit.kernels.csr import Csr
from gcnkit.nn.conv.protocol import Convolution, LayerInput
from gcnkit.nn.deferred import resolve
from gcnkit.nn.fusion import defer_norm
from gcnkit.runtime.process_group import SINGLE_PROCESS, ProcessGroup


@dataclass(frozen=True, eq=False)
class Layer:
    """``skip(h) + Σ conv(h, graph)`` for ``h = dropout(relu(norm(z)))``.

    There is a convolution and a graph for each relation, such as incoming and outgoing edges. The
    layer at index 0 has no ReLU. It is a view of a `Network`'s modules, and owns none.
    """

    index: int
    convs: Sequence[Any]  # Each a `Convolution`, unless a user has put another into a `GCN`.
    skip: nn.Linear | None = None
    norm: nn.Module | None = None
    dropout: float = 0.0
    autocast_dtype: torch.dtype | None = None  # Of its output, under bfloat16 autocast.

    def activate(
        self,
        z: Tensor | Csr,
        key: Tensor | None = None,
        nodes: Tensor | None = None,
        processes: ProcessGroup = SINGLE_PROCESS,
    ) -> LayerInput:
        """h. ``key`` and ``nodes`` fix its dropout mask; by default PyTorch's seed does."""
        norm = dropout = None
        if self.norm is not None:
            assert isinstance(z, Tensor)
            z, norm = defer_norm(self.norm, z, processes)
        device = z.values.device if isinstance(z, Csr) else z.device
        if self.dropout:
            key = torch.randint(2**63 - 1, (), device=device) if key is None else key
            dropout = Dropout(self.dropout, key, nodes)
        return LayerInput(z, Activation(norm, self.index > 0, dropout), self._dtype_on(device))

    def convolve(
        self,
        graphs: Sequence[Any],
        senders: LayerInput,
        receivers: LayerInput | None = None,
        onto: Tensor | None = None,
    ) -> Tensor:
        """The output, added ``onto`` another. Without ``receivers``, they are the first senders."""
        out = onto
        for relation, (conv, graph) in enumerate(zip(self.convs, graphs, strict=True)):
            if isinstance(conv, Convolution):
                part = conv.convolve(graph, senders, receivers, None if relation else self.skip)
            else:
                part = resolve(conv(senders.compute(), graph))
            out = part if out is None else out + part.to(out.dtype)
        assert out is not None
        return out

    # `convolve` in two halves, for when the senders and the receivers come a block at a time.

    def send_and_keep(self, inputs: LayerInput) -> list[Tensor | None]:
        """The messages along each relation, then what each one keeps, then the skip's output."""
        pairs = [conv.send_and_keep(inputs, inputs) for conv in self.convs]
        messages, kept = zip(*pairs, strict=True)
        skipped = None if self.skip is None else inputs.project(self.skip.weight)
        return [*messages, *kept, skipped]

    def receive(
        self,
        graphs: Sequence[Adjacency],
        messages: Sequence[Tensor],
        kept: Sequence[Tensor | None],
    ) -> Tensor:
        *own, skipped = kept
        relations = zip(self.convs, graphs, messages, own, strict=True)
        first, *others = (conv.receive(*arguments) for conv, *arguments in relations)
        return sum(others if skipped is None else [*others, skipped], first)

    # `convolve` with the aggregation first, for a linear layer whose input has no activation.

    @property
    def can_aggregate_first(self) -> bool:
        has_activation = self.index > 0 or self.dropout > 0
        return not has_activation and all(conv.linear_form() for conv in self.convs)

    def aggregate(self, graphs: Sequence[Adjacency], x: Tensor, rows: Any = None) -> Tensor:
        """What the weights multiply. The graphs' rows are these ``rows`` of x, or its first."""
        blocks = [graph @ x for graph in graphs]
        if self.skip is not None:
            blocks.append(x[: len(blocks[0])] if rows is None else x[rows])
        return torch.cat(blocks, dim=1) if len(blocks) > 1 else blocks[0]

    def project(self, aggregated: Tensor | ops.ConstantRows) -> Tensor:
        """The output, from the result of `aggregate`."""
        forms = [conv.linear_form() for conv in self.convs]
        weights = [form.weight for form in forms]
        if self.skip is not None:
            weights.append(self.skip.weight)
        biases = [form.bias for form in forms if form.bias is not None]
        bias = sum(biases[1:], biases[0]) if biases else None
        rows = aggregated if isinstance(aggregated, Tensor) else aggregated.rows
        weight = torch.cat(weights, dim=1)
        z = ops.project(rows, weight, bias, dtype=self._dtype_on(rows.device))
        if isinstance(aggregated, ops.ConstantRows):
            aggregated.mark(z, weight, bias)
        return z

    def copy_to(self, device: torch.device) -> Layer:
        """With copies of the convolutions, for `receive` on another device."""
        return replace(self, convs=[deepcopy(conv).to(device) for conv in self.convs])

    def _dtype_on(self, device: torch.device) -> torch.dtype | None:
        kind = device.type
        is_cast = (
            torch.is_autocast_enabled(kind) and torch.get_autocast_dtype(kind) == torch.bfloat16
        )
        return self.autocast_dtype if is_cast else None
