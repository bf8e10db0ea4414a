"""The network for a database: weights for each route and window, and layers for single events."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn

from gcnkit import ops
from gcnkit.kernels.activation import Activation, Dropout
from gcnkit.kernels.csr import Csr

MEMBERS = 4  # Networks that are trained side by side, each by its own loss, and then averaged.
EVENT_WIDTH = 32
# An example's last events, the latest first, fall into partitions that start at these places.
PARTITIONS, MOST_EVENTS = (0, 1, 2, 4, 8), 24


@dataclass(frozen=True, eq=False)
class Events:
    """One history's last events for a batch."""

    features: Tensor  # (events, width)
    partitions: Csr  # (examples * partitions, events), which averages them.


class Squash(nn.Module):
    """``sign(z) log(1 + |z|)`` of ``z = (x - centre) / spread``, to tame amounts. NaN is 0."""

    centre: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def fit(self, x: Tensor) -> None:
        if not x.numel():
            return
        self.centre = x.nanmedian(0).values.nan_to_num()
        distances = (x - self.centre).abs()
        # By the rows that differ, or a rare flag would be magnified.
        spread = distances.nansum(0) / (distances > 0).sum(0).clamp(min=1)
        self.spread = torch.where(spread > 0, spread, 1)

    def forward(self, x: Tensor) -> Tensor:
        z = (x - self.centre).div_(self.spread).nan_to_num_()
        return z.abs().log1p_().copysign_(z)


class RelationalNetwork(nn.Module):
    """Its first layer is a relational convolution: each aggregate has weights of its own.

    Shapes:
        aggregates (examples, width), with NaN for a blank. Returns (examples, outputs); while
        training, (members, examples, outputs). ``keys`` fix the dropout masks.
    """

    def __init__(
        self,
        width: int,
        event_widths: Sequence[int],
        hidden: Sequence[int],
        outputs: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.dropout = dropout
        self.squash = Squash(width)
        self.event_squashes = nn.ModuleList(Squash(each) for each in event_widths)
        self.events = nn.ModuleList(nn.Linear(each, EVENT_WIDTH) for each in event_widths)
        inputs = width + len(event_widths) * len(PARTITIONS) * EVENT_WIDTH
        shapes = list(pairwise([inputs, *hidden, outputs]))
        self.members = nn.ModuleList(
            nn.ModuleList(nn.Linear(*shape) for shape in shapes) for _ in range(MEMBERS)
        )

    def forward(
        self, aggregates: Tensor, events: Sequence[Events], keys: Tensor | None = None
    ) -> Tensor:
        x = self._gather_inputs(aggregates, events)
        logits = torch.stack([self._run_member(k, x, keys) for k in range(MEMBERS)])
        return logits if self.training else logits.mean(0)

    def embed(
        self, aggregates: Tensor, events: Sequence[Events], keys: Tensor | None = None
    ) -> Tensor:
        """The first member's last hidden layer."""
        return self._run_member(0, self._gather_inputs(aggregates, events), None, -1).relu()

    def _gather_inputs(self, aggregates: Tensor, events: Sequence[Events]) -> Tensor:
        parts = [self.squash(aggregates)]
        for squash, layer, some in zip(self.event_squashes, self.events, events, strict=True):
            encoded = layer(squash(some.features)).relu()
            parts.append(ops.aggregate(some.partitions, encoded).view(len(aggregates), -1))
        return torch.cat(parts, dim=1)

    def _run_member(
        self, member: int, z: Tensor, keys: Tensor | None, depth: int | None = None
    ) -> Tensor:
        layers = list(self.members[member])[:depth]  # type: ignore[call-overload]
        for index, layer in enumerate(layers):
            dropout = None
            if keys is not None and self.dropout:
                dropout = Dropout(self.dropout, keys[index * MEMBERS + member])
            z = ops.project(z, layer.weight, layer.bias, Activation(None, index > 0, dropout))
        return z
