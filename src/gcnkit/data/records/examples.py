"""The table of examples: a row for each prediction. Splits and scores work on this alone."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gcnkit.data.records.labels import Labels
from gcnkit.data.records.times import Times


@dataclass(frozen=True, eq=False)
class Groups:
    """Rows that stay together have one key. A blank is NaN. If ``ordered``, later is larger."""

    column: str
    keys: np.ndarray
    ordered: bool

    def take(self, rows: np.ndarray) -> Groups:
        return replace(self, keys=self.keys[rows])


@dataclass(frozen=True, eq=False)
class Examples:
    """Each column but the first may be absent."""

    entity: np.ndarray  # What each is about: a position among the ids, or a pair of them.
    time: Times | None = None  # An example depends on nothing later.
    label: Labels | None = None
    split: np.ndarray | None = None  # `TRAIN`, `VALID`, `TEST` or `NO_PART`.
    group: Groups | None = None  # What a split that is still to be made must keep together.

    @staticmethod
    def of_each(
        count: int,
        time: Times | None = None,
        label: Labels | None = None,
        split: np.ndarray | None = None,
        group: Groups | None = None,
    ) -> Examples:
        """One for each of ``count`` entities, in their order."""
        return Examples(np.arange(count, dtype=np.int32), time, label, split, group)

    def __len__(self) -> int:
        return len(self.entity)

    def take(self, rows: np.ndarray) -> Examples:
        return Examples(
            self.entity[rows],
            self.time and self.time.take(rows),
            self.label and self.label.take(rows),
            None if self.split is None else self.split[rows],
            self.group and self.group.take(rows),
        )
