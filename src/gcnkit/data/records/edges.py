"""A list of edges."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gcnkit.graph import Adjacency


@dataclass(frozen=True, eq=False)
class Edges:
    """Edges as they were listed. More can be added, with the result of listing all at once."""

    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray | None = None
    directed: bool = False
    rows: np.ndarray | None = None  # Each one's row of the edge features, where there are any.

    @staticmethod
    def of_ends(ends: np.ndarray, directed: bool) -> Edges:
        return Edges(ends[:, 0], ends[:, 1], None, directed)

    def ends(self) -> np.ndarray:
        """A row for each edge: its source and its target. Each column is contiguous."""
        return np.stack([self.source, self.target]).T

    def __add__(self, more: Edges) -> Edges:
        weights = [part.weight for part in (self, more) if part.weight is not None]
        rows = [part.rows for part in (self, more) if part.rows is not None]
        return Edges(
            np.concatenate([self.source, more.source]),
            np.concatenate([self.target, more.target]),
            np.concatenate(weights) if weights else None,
            self.directed,
            np.concatenate(rows) if rows else None,
        )

    def select(self, keep: np.ndarray | slice) -> Edges:
        weight = None if self.weight is None else self.weight[keep]
        rows = None if self.rows is None else self.rows[keep]
        return Edges(self.source[keep], self.target[keep], weight, self.directed, rows)

    def adjacency(self, count: int) -> Adjacency:
        return Adjacency.from_edges(self.source, self.target, count, self.weight, self.directed)

    def flip(self, where: np.ndarray | bool = True) -> Edges:
        source = np.where(where, self.target, self.source)
        target = np.where(where, self.source, self.target)
        return replace(self, source=source, target=target)

    def keys(self, ordered: bool = True) -> np.ndarray:
        """One number for each pair of ends; unless ``ordered``, whichever way it is listed."""
        edges = self if ordered else self.flip(self.source > self.target)
        return edges.source.astype(np.int64) << 32 | edges.target

    def among(self, others: Edges) -> np.ndarray:
        """Which of these edges ``others`` lists too, in the same direction."""
        return np.isin(self.keys(), others.keys())
