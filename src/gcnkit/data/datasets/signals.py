"""Many signals on one graph."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gcnkit.data.datasets.collection import Collection
from gcnkit.data.matrices import Matrix, dense
from gcnkit.data.records.columns import Rows
from gcnkit.errors import InputError, quote


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SignalDataset(Collection):
    """Each signal has a row of features for each of the shared nodes."""

    unit = "signal"

    @property
    def signals(self) -> np.ndarray:
        """The encoded features, as (signals, nodes, channels)."""
        return dense(self.feature_matrix).reshape(len(self.ids), self.num_nodes, -1)

    def with_encoding(self, matrix: Matrix, split: np.ndarray | None) -> Self:
        encoded = super().with_encoding(matrix, split)
        if self.segments.places is None:  # An array stays in the form that it came in.
            return encoded
        return encoded.with_changes(features=Rows(matrix=dense(encoded.feature_matrix)))

    def stand_in_features(self, past: np.ndarray | None) -> Matrix:
        raise InputError(
            f"{self.name}: the graphs share their edges, and no column tells them apart.\n"
            f"Add the nodes' values, or the column {quote(self.columns.graph)} to the edges."
        )
