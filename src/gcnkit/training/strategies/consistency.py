"""A loss that learns from unlabelled nodes too, for when labels are scarce."""

import torch
from torch import Tensor

from gcnkit.data.records.labels import Classes
from gcnkit.objectives import Objective

SHARPNESS = 4.0  # What the logits are multiplied by.
RAMP = 60  # Steps to the full weight. Without them, a network's first guesses confirm themselves.
SCARCE = 0.1  # The share of nodes that are training rows.


def labels_are_scarce(objective: Objective) -> bool:
    """Only classes count: a quantity has no surer form, and rare flags would be sharpened away."""
    return isinstance(objective.labels, Classes) and len(objective.rows["train"]) < SCARCE * len(
        objective.split
    )


class Consistency:
    """Pulls each node's prediction under dropout towards a surer form of its last one without."""

    def __init__(self, objective: Objective, weight: float, device: torch.device) -> None:
        self._objective = objective
        self._full = weight
        self._weight = torch.zeros((), device=device)
        self._surer = torch.zeros(len(objective.split), objective.width, device=device)
        self._count = int(objective.processes.total(torch.tensor(len(objective.split))))
        self.has_targets = False

    def prepare(self, step: int) -> None:
        self._weight.fill_(self._full * min(step / RAMP, 1))

    def remember(self, logits: Tensor) -> None:
        self._surer.copy_(self._objective.probabilities(logits * SHARPNESS))
        self.has_targets = True

    def loss(self, logits: Tensor) -> Tensor:
        return (
            self._weight
            * (self._objective.probabilities(logits) - self._surer).square().sum()
            / self._count
        )
