"""Where a probability turns into a yes: what each threshold finds, and the choice of one."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Thresholds:
    """For each distinct probability, from the highest down: the rows that reach it."""

    values: np.ndarray
    taken: np.ndarray
    right: np.ndarray  # How many of those are positive.

    @staticmethod
    def of(probabilities: np.ndarray, truth: np.ndarray) -> Thresholds:
        """``truth`` is 1, 0, or NaN for a row that doesn't count."""
        known = ~np.isnan(truth)
        negated, level, sizes = np.unique(
            -probabilities[known].astype(np.float64), return_inverse=True, return_counts=True
        )
        return Thresholds(-negated, sizes.cumsum(), np.bincount(level, truth[known]).cumsum())

    @property
    def has_positives(self) -> bool:
        return bool(self.right.any())

    @property
    def precision(self) -> np.ndarray:
        return self.right / self.taken

    @property
    def recall(self) -> np.ndarray:
        return self.right / self.right[-1]

    def find_for_precision(self, least: float) -> int | None:
        """The place with the most recall. None if no threshold is that precise."""
        reaching = np.flatnonzero(self.precision >= least)
        # Of those that find as many, the first takes the fewest.
        return int(self.right.searchsorted(self.right[reaching[-1]])) if len(reaching) else None

    def find_for_recall(self, least: float) -> int:
        return int(self.recall.searchsorted(least - 1e-12))

    def threshold_at(self, place: int) -> float:
        """Halfway to the next probability, so that rounding moves no row across it."""
        return float(self.values[place : place + 2].mean())
