"""Spreading predictions, and the training labels, along the edges."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import torch
from torch import Tensor

from gcnkit.errors import pluralise
from gcnkit.graph import Adjacency
from gcnkit.objectives import Objective


@dataclass(frozen=True)
class Smoothing:
    """In each of ``steps``, a node's probabilities move by ``weight`` to its neighbours' mean."""

    weight: float
    steps: int

    def __call__(
        self,
        objective: Objective,
        logits: Tensor,
        label_features: Tensor,
        graphs: Sequence[Adjacency],
    ) -> Tensor:
        found = spread(
            starting_probabilities(objective, logits, label_features), graphs, self.weight
        )
        return objective.logits(next(islice(found, self.steps - 1, None)))

    def __str__(self) -> str:
        return f"smoothed over the graph ({pluralise(self.steps, 'step')} of {self.weight:g})"


def starting_probabilities(objective: Objective, logits: Tensor, label_features: Tensor) -> Tensor:
    """The network's probabilities, or a training row's own labels."""
    shown = label_features[:, -1:]
    prior = torch.from_numpy(objective.prior).to(logits.device)
    return (1 - shown) * objective.probabilities(logits) + shown * prior + label_features[:, :-1]


def spread(start: Tensor, graphs: Sequence[Adjacency], weight: float) -> Iterator[Tensor]:
    """The values after each step."""

    def sum_neighbours(x: Tensor) -> Tensor:
        first, *others = (graph @ x for graph in graphs)
        return sum(others, first)

    totals = sum_neighbours(torch.ones_like(start[:, :1]))
    values = start
    taken = torch.where(totals > 0, weight, 0.0)
    each = taken / totals.clamp(min=1e-30)
    while True:
        values = sum_neighbours(values).mul_(each).addcmul_(start, 1 - taken)
        yield values
