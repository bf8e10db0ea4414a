"""Which listed edge each entry of a sparse matrix is, and the order that gives to a row."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gcnkit.kernels.cpu.graph.sorting import sort_entries


@dataclass(frozen=True, eq=False)
class ListedEdges:
    """Entry k is edge number ``ids[k]`` of a list of ``count``. A row is in order of (key, id).

    An entry that is no listed edge, such as an added self loop, has the id ``count`` and comes
    last in its row. A table of edge features then needs one more row, and fails loudly without.
    """

    ids: np.ndarray
    count: int
    keys: np.ndarray | None = None

    @staticmethod
    def of(count: int, keys: np.ndarray | None = None) -> ListedEdges:
        """A whole list. ``keys`` has a number or a time for each edge; ties stay as listed."""
        if keys is not None:
            if keys.shape != (count,) or keys.dtype.kind not in "iufmM":
                raise ValueError(f"{count} edges got {keys.dtype} keys of shape {keys.shape}")
            if np.isnan(keys).any():
                raise ValueError(f"edge {np.isnan(keys).argmax()} has no key to be ordered by")
            if keys.dtype.kind in "mM":
                keys = keys.astype(np.int64)
        return ListedEdges(np.arange(count), count, keys)

    @staticmethod
    def concatenate(parts: Sequence[ListedEdges]) -> ListedEdges:
        """Several selections from one list, end to end."""
        keys = [part.keys for part in parts if part.keys is not None]
        if len({part.count for part in parts}) > 1 or 0 < len(keys) < len(parts):
            raise ValueError("these edges are not from one list")
        ids = np.concatenate([part.ids for part in parts])
        return ListedEdges(ids, parts[0].count, np.concatenate(keys) if keys else None)

    def take(self, entries: np.ndarray | slice) -> ListedEdges:
        keys = None if self.keys is None else self.keys[entries]
        return ListedEdges(self.ids[entries], self.count, keys)

    def append_unlisted(self, count: int) -> ListedEdges:
        """With this many more entries, which are no listed edges."""
        ids = np.append(self.ids, np.full(count, self.count))
        if self.keys is None:
            return ListedEdges(ids, self.count)
        kind = self.keys.dtype
        last = np.inf if kind.kind == "f" else np.iinfo(kind).max
        return ListedEdges(ids, self.count, np.append(self.keys, np.full(count, last, kind)))

    def sort_into_rows(self, rows: np.ndarray, row_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Where each row starts, and the entries in order of (row, key, id)."""
        starts, order = _group(rows, row_count)
        if self.keys is None and (self.ids[1:] >= self.ids[:-1]).all():
            return starts, order
        # The rows of one length are sorted in one call, and n entries make under √2n lengths.
        lengths = np.diff(starts)
        firsts, by_length = _group(lengths, lengths.max(initial=0) + 1)
        for length in np.flatnonzero(np.diff(firsts)[2:]) + 2:
            alike = by_length[firsts[length] : firsts[length + 1]]
            slots = starts[alike, None] + np.arange(length)
            entries = order[slots]
            ranks = [rank[entries] for rank in (self.ids, self.keys) if rank is not None]
            order[slots] = np.take_along_axis(entries, np.lexsort(ranks), axis=1)
        return starts, order


def _group(groups: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each of ``count`` groups starts, and a stable order by group, in linear time."""
    starts, order, _ = sort_entries(groups, np.arange(len(groups)), (count, len(groups)))
    return starts, order
