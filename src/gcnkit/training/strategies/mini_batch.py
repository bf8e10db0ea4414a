"""Steps on a few members of a collection at a time."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gcnkit.data.records.labels import Classes
from gcnkit.objectives import Objective
from gcnkit.training.recipe import Recipe

# The network's arguments for some members. With a generator they are for training, and may vary.
Inputs = Callable[[np.ndarray, np.random.Generator | None], tuple[Any, ...]]


@dataclass(frozen=True, eq=False)
class Feed:
    inputs: Inputs
    sizes: np.ndarray  # The work that each member is.
    room: float  # For that work in one pass without gradients.
    device: torch.device

    def outputs(self, function: Callable[..., Tensor], rows: np.ndarray) -> Tensor:
        passes = np.cumsum(self.sizes[rows]) // self.room
        some = np.split(rows, np.flatnonzero(np.diff(passes)) + 1)
        with torch.no_grad():
            return torch.cat([function(*self.inputs(members, None)) for members in some])


def shuffled_batches(rows: np.ndarray, recipe: Recipe, rng: np.random.Generator) -> list[Any]:
    """Of even size, so that no last one is so small that its statistics are noise."""
    return np.array_split(rng.permutation(rows), -(-len(rows) // (recipe.batch_size or len(rows))))


class MiniBatch:
    """A training row's logits are those that it had in its step, so it takes no second pass."""

    is_captured = False

    def __init__(
        self,
        network: nn.Module,
        recipe: Recipe,
        feed: Feed,
        objective: Objective,
        seed: int,
        setting: Callable[[], AbstractContextManager[Any]],
    ) -> None:
        self.objective, self.device, self.setting = objective, feed.device, setting
        self._network, self._recipe, self._feed, self._seed = network, recipe, feed, seed
        self._logits = torch.zeros(len(objective.split), objective.width, device=feed.device)
        self._held = np.append(objective.rows["valid"], objective.rows["test"])

    def prepare(self, epoch: int) -> None:
        self._rng = np.random.default_rng([self._seed, epoch])

    def losses(self) -> Iterator[Tensor]:
        self._network.train()
        doubt = self._recipe.label_smoothing
        for batch in shuffled_batches(self.objective.rows["train"], self._recipe, self._rng):
            logits = self._network(*self._feed.inputs(batch, self._rng)).float()
            self._logits[torch.from_numpy(batch).to(self.device)] = logits.detach()
            loss = self.objective.take(batch).loss(logits, "train")
            if doubt and isinstance(self.objective.labels, Classes):
                loss = (1 - doubt) * loss - doubt * logits.log_softmax(1).mean()
            yield loss

    def logits(self) -> Tensor:
        found = self._feed.outputs(self._network.eval(), self._held)
        self._logits[torch.from_numpy(self._held).to(self.device)] = found.float()
        return self._logits
