"""Steps on a few examples at a time, where none needs another: graphs, clips or rows."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gcnkit.data.records.labels import Classes
from gcnkit.inference.kinds.collection import Loader
from gcnkit.objectives import Objective
from gcnkit.training.recipe import Recipe


def shuffle_into_batches(
    rows: np.ndarray, size: int | None, rng: np.random.Generator
) -> list[np.ndarray]:
    """Of even size, so that no last one is so small that its statistics are noise."""
    return np.array_split(rng.permutation(rows), -(-len(rows) // (size or len(rows))))


class MiniBatch:
    """A training row's logits are those that it had in its step, so it takes no second pass."""

    is_captured = False

    def __init__(
        self,
        network: nn.Module,
        recipe: Recipe,
        loader: Loader,
        objective: Objective,
        setting: Callable[[], AbstractContextManager[Any]],
        seed: int,
    ) -> None:
        self.objective = objective
        self.device = next(network.parameters()).device
        self.setting = setting
        self._network = network
        self._optimization = recipe.optimization
        self._loader = loader
        self.seed = seed
        self._logits = torch.zeros(len(objective.split), objective.width, device=self.device)
        self._held_out = np.append(objective.rows["valid"], objective.rows["test"])

    def prepare(self, epoch: int) -> None:
        self._rng = np.random.default_rng([self.seed, epoch])

    def losses(self) -> Iterator[Tensor]:
        self._network.train()
        rows = self.objective.rows["train"]
        smoothing = self._optimization.label_smoothing
        for batch in shuffle_into_batches(rows, self._optimization.batch_size, self._rng):
            logits = self._network(*self._loader.collate(batch, self._rng)).float()
            mean = logits.detach().view(-1, *logits.shape[-2:]).mean(0)
            self._logits[torch.from_numpy(batch).to(self.device)] = mean
            if logits.dim() == 3:  # The members of an ensemble, of which each has its own loss.
                batch = np.tile(batch, len(logits))
                logits = logits.flatten(0, 1)
            loss = self.objective.take(batch).loss(logits, "train")
            if smoothing and isinstance(self.objective.labels, Classes):
                loss = (1 - smoothing) * loss - smoothing * logits.log_softmax(1).mean()
            yield loss

    def logits(self) -> Tensor:
        found = self._loader.evaluate(self._network.eval(), self._held_out)
        self._logits[torch.from_numpy(self._held_out).to(self.device)] = found.float()
        return self._logits
