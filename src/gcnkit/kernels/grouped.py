"""An edge list as a pattern in one counting sort, which is quick enough for every new batch."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from gcnkit.kernels.cpu.graph.sorting import group_entries
from gcnkit.kernels.csr import MAX_SIDE, Pattern, Route
from gcnkit.kernels.listed_edges import ListedEdges


class GroupedPattern(Pattern):
    """Parallel edges stay apart. The rows of its transpose are in no order that may be used."""

    edges: ListedEdges

    @staticmethod
    def of_edges(
        receivers: np.ndarray,
        senders: np.ndarray,
        shape: tuple[int, int],
        loops: int = 0,
        drops_loops: bool = False,
    ) -> GroupedPattern:
        """The first ``loops`` nodes get a self loop, which is listed after the given edges."""
        count = len(senders) + loops
        if max(count, *shape) > MAX_SIDE or loops > min(shape) or len(receivers) != len(senders):
            raise ValueError(f"{len(senders):,} edges and {loops:,} loops don't fit {shape}")
        starts, columns, ids = group_entries(receivers, senders, shape, loops, drops_loops)
        return GroupedPattern(
            starts, columns, shape, ListedEdges(ids, count), Route.for_shape(shape)
        )

    @cached_property
    def transposition(self) -> tuple[Pattern, np.ndarray]:
        shape = self.shape[1], self.shape[0]
        starts, columns, origins = group_entries(self.columns, self.rows(), shape, 0, False)
        edges = self.edges.take(origins)
        return GroupedPattern(starts, columns, shape, edges, self.note_differentiation()), origins
