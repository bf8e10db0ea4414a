"""What is to be predicted of each row: a class, a quantity, or several flags."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, TypeAlias, get_args

import numpy as np

BANDS = 10  # A quantity is split and checked for leaks as if it were this many classes.


@dataclass(frozen=True, eq=False)
class Classes:
    """Each node's position in ``classes``, or -1 where it has no label."""

    task: ClassVar = "classify"

    codes: np.ndarray
    classes: list[str] | list[int]
    learned: int | None = None  # If only this many of the first are known to the model.

    @property
    def known(self) -> np.ndarray:
        return self.codes >= 0

    @property
    def names(self) -> list[str]:
        return [str(name) for name in self.classes]

    def take(self, rows: np.ndarray) -> Classes:
        return Classes(self.codes[rows], self.classes, self.learned)

    def only_learned(self) -> Classes:
        """With no label for the rows of any other class."""
        classes = self.classes[: self.learned]
        return Classes(np.where(self.codes < len(classes), self.codes, -1), classes)

    def spell(self, predictions: np.ndarray | None = None) -> np.ndarray:
        """A model's answers, or else these labels where they are known, as the user wrote them."""
        classes = np.array(self.classes, object if isinstance(self.classes[0], str) else None)
        return classes[self.codes if predictions is None else predictions]

    def matrix(self) -> np.ndarray:
        """The right answers of labelled nodes, with a column for each of ``names``."""
        return (self.codes[:, None] == np.arange(len(self.classes))).astype(np.float32)

    def strata(self, rows: np.ndarray) -> np.ndarray:
        """A number for each of these labelled rows, which like rows share. No other row counts."""
        return self.codes[rows]


@dataclass(frozen=True, eq=False)
class Quantities:
    """A float64 for each node, or NaN."""

    task: ClassVar = "regress"

    values: np.ndarray
    names: list[str]

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.values)

    def take(self, rows: np.ndarray) -> Quantities:
        return Quantities(self.values[rows], self.names)

    def spell(self, predictions: np.ndarray | None = None) -> np.ndarray:
        return self.values if predictions is None else predictions

    def matrix(self) -> np.ndarray:
        return self.values[:, None]

    def strata(self, rows: np.ndarray) -> np.ndarray:
        values = self.values[rows]
        bands = min(BANDS, len(rows) // BANDS) or 1
        return np.sort(values).searchsorted(values) * bands // max(len(rows), 1)


@dataclass(frozen=True, eq=False)
class Flags:
    """A row for each node and a column for each of ``names``: 1, 0, or -1 for a blank."""

    task: ClassVar = "multilabel"

    values: np.ndarray
    names: list[str]

    @property
    def known(self) -> np.ndarray:
        return self.values.max(axis=1) >= 0

    def take(self, rows: np.ndarray) -> Flags:
        return type(self)(self.values[rows], self.names)

    def spell(self, predictions: np.ndarray | None = None) -> np.ndarray:
        """The names of the flags that are set, joined by semicolons."""
        names = np.array(self.names, object)
        rows = self.values == 1 if predictions is None else predictions
        return np.array([";".join(names[row]) for row in rows], object)

    def matrix(self) -> np.ndarray:
        return np.where(self.values < 0, np.float32("nan"), self.values)

    def strata(self, rows: np.ndarray) -> np.ndarray:
        """Each row's rarest flag."""
        held = self.values[rows] == 1
        by_rarity = held[:, np.argsort(held.sum(axis=0), kind="stable")]
        return np.where(held.any(axis=1), by_rarity.argmax(axis=1), len(self.names))


class Links(Flags):
    """One flag for each pair of nodes: whether an edge joins them."""

    task: ClassVar = "link"

    @staticmethod
    def of(linked: np.ndarray) -> Links:
        return Links(linked.astype(np.int8)[:, None], ["link"])


Labels: TypeAlias = Classes | Quantities | Flags | Links
KINDS = {kind.task: kind for kind in get_args(Labels)}
