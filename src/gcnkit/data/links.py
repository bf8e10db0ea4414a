"""Link prediction's rows: pairs of nodes that are linked, and as many that are not."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gcnkit.data.graph import Edges, Graph
from gcnkit.data.labels import Links
from gcnkit.data.split import NO_PART, TEST
from gcnkit.errors import InputError, warn

log = logging.getLogger(__name__)

FEWEST = 10


def pair_keys(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """One number for each pair, whichever way it is listed."""
    return np.minimum(source, target).astype(np.int64) << 32 | np.maximum(source, target)


def joins_same_pair(edges: Edges, others: Edges) -> np.ndarray:
    """Which of ``edges`` are among ``others``, in either direction."""
    return np.isin(pair_keys(edges.source, edges.target), pair_keys(others.source, others.target))


def two_sides(edges: Edges, count: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Masks of the sources and the targets, if no node is both, as with buyers and products."""
    sources, targets = (np.bincount(e, minlength=count) > 0 for e in (edges.source, edges.target))
    return None if (sources & targets).any() else (sources, targets)


@dataclass(frozen=True, eq=False)
class NonEdges:
    """Draws pairs that could have been edges, and are none of ``taken`` in either direction."""

    edges: Edges
    count: int
    taken: np.ndarray  # Keys, sorted.

    @staticmethod
    def of(edges: Edges, count: int, *more: Edges) -> "NonEdges":
        keys = [pair_keys(some.source, some.target) for some in (edges, *more)]
        return NonEdges(edges, count, np.unique(np.concatenate(keys)))

    def draw(self, wanted: int, rng: np.random.Generator) -> Edges:
        """Distinct pairs. A graph that is nearly complete gives fewer."""
        sources, targets = self._ends
        if len(sources) * len(targets) <= 8 * (len(self.taken) + wanted):
            cells = rng.permutation(len(sources) * len(targets))
            source, target = self._free(*np.divmod(cells, len(targets)))
        else:  # At least half of all draws are free, so the loop hardly ever repeats.
            source, target, draws = sources[:0], targets[:0], 2 * wanted + 32
            while len(source) < wanted:
                found = (rng.integers(len(side), size=draws) for side in (sources, targets))
                (source, target), draws = self._free(*found), 2 * draws
        return Edges(source[:wanted], target[:wanted], None, self.edges.directed)

    def _free(self, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        source, target = self._ends[0][rows], self._ends[1][columns]
        keys, first = np.unique(pair_keys(source, target), return_index=True)
        found = self.taken[self.taken.searchsorted(keys).clip(max=len(self.taken) - 1)]
        free = np.sort(first[(found != keys) & (source[first] != target[first])])
        return source[free], target[free]

    @cached_property
    def _ends(self) -> tuple[np.ndarray, np.ndarray]:
        nodes = np.arange(self.count, dtype=np.int32)
        sides = two_sides(self.edges, self.count)
        return (nodes[sides[0]], nodes[sides[1]]) if sides else (nodes, nodes)


def with_pairs(graph: Graph, seed: int) -> Graph:
    """The graph with a row for each linked pair, and a twin for it that is not linked.

    Until then, its split and groups are those of the listed edges.
    """
    edges, rng = graph.edges, np.random.default_rng([seed, 1])
    rows, ranks = np.flatnonzero(edges.source != edges.target), np.zeros(len(edges.source))
    if graph.groups:
        ranks = graph.groups.keys
    elif graph.split is not None:
        ranks = np.where(graph.split == NO_PART, TEST + 1, graph.split)
    # A pair that is listed twice is one row, which counts as of its earliest listing.
    rows = rng.permutation(rows)
    rows = rows[np.argsort(ranks[rows], kind="stable")]
    keys = pair_keys(edges.source[rows], edges.target[rows])
    _, first, pair = np.unique(keys, return_index=True, return_inverse=True)
    if graph.split is not None and (
        moved := np.count_nonzero(ranks[rows] != ranks[rows[first]][pair])
    ):
        warn(f"{graph.name}: {moved:,} edges repeat a pair of an earlier part, and count there.")
    rows = rows[first]
    others = NonEdges.of(edges, graph.num_nodes).draw(len(rows), rng)
    if min(len(rows), len(others.source)) < FEWEST:
        raise InputError(
            f"{graph.name} has {len(rows):,} linked pairs of nodes"
            + f", and only {len(others.source):,} others" * (len(rows) >= FEWEST)
            + f".\nPredicting links needs {FEWEST} pairs with a link, and {FEWEST} without."
        )
    if two_sides(edges, graph.num_nodes):
        log.info("No node is both a source and a target, so links are sought between those sides.")
    twins = np.append(rows, rng.permutation(rows)[: len(others.source)])
    linked = Edges(edges.source[rows], edges.target[rows], None, edges.directed)
    return graph.sharing_adjacency(
        pairs=linked + others,
        labels=Links.of(np.arange(len(twins)) < len(rows)),
        split=None if graph.split is None else graph.split[twins],
        groups=graph.groups and replace(graph.groups, keys=graph.groups.keys[twins]),
    )
