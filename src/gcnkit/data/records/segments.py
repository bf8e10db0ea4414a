"""Rows that lie end to end, a run for each graph, signal or clip."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from gcnkit.data.matrices import Matrix
from gcnkit.kernels.segments import ranges


@dataclass(frozen=True, eq=False)
class Segments:
    """Segment k has the rows from ``starts[k]`` to ``starts[k + 1]``."""

    starts: np.ndarray
    places: np.ndarray | None = None  # The row that each listed one belongs in, until it is there.

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.starts)

    @property
    def owners(self) -> np.ndarray:
        """The segment of each row, as the rows are listed."""
        owners = np.arange(len(self.starts) - 1).repeat(self.sizes)
        return owners if self.places is None else owners[self.places]

    def rows_of(self, segments: np.ndarray) -> np.ndarray:
        return ranges(self.starts[segments], self.sizes[segments])

    def arrange(self, listed: Matrix) -> Matrix:
        """The matrix with each row in its place. A row that wasn't listed is zeros."""
        if self.places is None:
            return listed
        count = len(self.places)
        entries = np.ones(count, np.float32), (self.places, np.arange(count))
        return sp.csr_array(entries, (int(self.starts[-1]), count)) @ listed
