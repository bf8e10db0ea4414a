"""The members of a collection: graphs, signals on one graph, or clips of a moving skeleton."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from gcnkit.data.matrices import Matrix, dense

Kind = Literal["graph", "signal", "clip"]


@dataclass(frozen=True)
class Motion:
    """What a clip's channels mean. The first ``coordinates`` of them are a position."""

    channels: list[str]
    coordinates: int
    center: int
    people: int
    skeleton: str | None = None  # Its name, if it is a known one.


@dataclass(frozen=True, eq=False)
class Members:
    """Member k has the rows of features from ``starts[k]`` to ``starts[k + 1]``.

    A graph has a row for each of its own ``nodes``. A signal has one for each of the shared nodes,
    and a clip has that for each person in each frame, with NaN where a joint wasn't seen.
    """

    kind: Kind
    starts: np.ndarray
    nodes: pa.ChunkedArray
    motion: Motion | None = None
    times: np.ndarray | None = None  # Of every clip's frames, from the clip's first.
    places: np.ndarray | None = None  # The row that each listed one belongs in, until it is there.

    @property
    def sizes(self) -> np.ndarray:
        """Each member's nodes, or a clip's frames."""
        return np.diff(self.starts) // self.frame_rows

    @property
    def frame_rows(self) -> int:
        return self.motion.people * len(self.nodes) if self.motion else 1

    @property
    def owners(self) -> np.ndarray:
        """The member of each row, as the rows are listed."""
        owners = np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))
        return owners if self.places is None else owners[self.places]

    def rows_of(self, members: np.ndarray) -> np.ndarray:
        return ranges(self.starts[members], np.diff(self.starts)[members])

    def arranged(self, listed: Matrix) -> tuple[Members, Matrix]:
        """The features with each row in its place. A row that wasn't listed is zeros."""
        if self.places is None:
            return self, listed
        entries = np.ones(len(self.places), np.float32), (self.places, np.arange(len(self.places)))
        moved = sp.csr_array(entries, (int(self.starts[-1]), len(self.places))) @ listed
        return replace(self, places=None), moved if self.kind == "graph" else dense(moved)


def starts_of(sizes: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(sizes, dtype=np.int64))


def ranges(firsts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The numbers from each first onwards, end to end."""
    starts = starts_of(sizes)
    return (firsts - starts[:-1]).repeat(sizes) + np.arange(starts[-1])
