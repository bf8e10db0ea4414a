"""Link prediction's rows: pairs of nodes that are linked, and pairs that are not."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from gcnkit.data.datasets.base import Edges, Graph
from gcnkit.data.records.labels import Links
from gcnkit.data.splits.parts import NO_PART, TEST
from gcnkit.errors import InputError, warn

log = logging.getLogger(__name__)

FEWEST = 10


def joins_same_pair(edges: Edges, others: Edges) -> np.ndarray:
    """Which of ``edges`` are among ``others``, in either direction."""
    return np.isin(edges.keys(ordered=False), others.keys(ordered=False))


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
        keys = [some.keys(ordered=False) for some in (edges, *more)]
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
        keys, first = np.unique(Edges(source, target).keys(ordered=False), return_index=True)
        found = self.taken[self.taken.searchsorted(keys).clip(max=len(self.taken) - 1)]
        free = np.sort(first[(found != keys) & (source[first] != target[first])])
        return source[free], target[free]

    @cached_property
    def _ends(self) -> tuple[np.ndarray, np.ndarray]:
        nodes = np.arange(self.count, dtype=np.int32)
        sides = two_sides(self.edges, self.count)
        return (nodes[sides[0]], nodes[sides[1]]) if sides else (nodes, nodes)


def with_pairs(graph: Graph, seed: int) -> Graph:
    """The graph with a row for each linked pair, and rows for pairs that are not linked.

    Those are the ones that the data lists. A part of the split that has none gets a random twin
    for each of its links. Until then, the split and groups are those of the listed edges.
    """
    edges, rng = graph.edges, np.random.default_rng([seed, 1])
    listed = replace(edges, weight=None)
    listed = listed + graph.non_links if graph.non_links else listed
    rows = _first_listings(graph, listed, np.arange(len(edges.source)), rng)
    known = np.arange(len(edges.source), len(listed.source))
    known = known[~joins_same_pair(listed.select(known), edges)]
    known = _first_listings(graph, listed, known, rng) if len(known) else known
    lonely = rows
    if len(known) >= FEWEST:
        parts = np.zeros(len(listed.source)) if graph.split is None else graph.split
        lonely = rows[~np.isin(parts[rows], parts[known])]
    drawn = NonEdges.of(edges, graph.num_nodes, listed.select(known)).draw(len(lonely), rng)
    others = listed.select(known) + drawn
    if min(len(rows), len(others.source)) < FEWEST:
        raise InputError(
            f"{graph.name} has {len(rows):,} linked pairs of nodes"
            + f", and only {len(others.source):,} others" * (len(rows) >= FEWEST)
            + f".\nPredicting links needs {FEWEST} pairs with a link, and {FEWEST} without."
        )
    if two_sides(edges, graph.num_nodes):
        log.info("No node is both a source and a target, so links are sought between those sides.")
    origins = np.concatenate([rows, known, rng.permutation(lonely)[: len(drawn.source)]])
    return graph.sharing_adjacency(
        pairs=listed.select(rows) + others,
        labels=Links.of(np.arange(len(origins)) < len(rows)),
        split=None if graph.split is None else graph.split[origins],
        groups=graph.groups and replace(graph.groups, keys=graph.groups.keys[origins]),
    )


def _first_listings(
    graph: Graph, listed: Edges, rows: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """One of ``rows`` for each pair. A pair that is listed twice counts as of its earliest."""
    ranks = np.zeros(len(listed.source))
    if graph.groups:
        ranks = graph.groups.keys
    elif graph.split is not None:
        ranks = np.where(graph.split == NO_PART, TEST + 1, graph.split)
    rows = rng.permutation(rows[listed.source[rows] != listed.target[rows]])
    rows = rows[np.argsort(ranks[rows], kind="stable")]
    keys = listed.select(rows).keys(ordered=False)
    _, first, pair = np.unique(keys, return_index=True, return_inverse=True)
    if graph.split is not None and (
        moved := np.count_nonzero(ranks[rows] != ranks[rows[first]][pair])
    ):
        warn(f"{graph.name}: {moved:,} edges repeat a pair of an earlier part, and count there.")
    return rows[first]


def orient_like(stored: Edges, more: Edges, count: int) -> Edges | None:
    """``more`` edges, each turned to run from the stored sources' side to the targets'.

    None if they can't all be: one then joins two nodes of one side.
    """
    if (sides := two_sides(stored, count)) is None or not len(more.source):
        return more
    # Each node has a copy for either side, and an edge joins opposite copies. The stored nodes of
    # a side are merged into one, the node `count` or the next.
    place = np.select(sides, [count, count + 1], np.arange(count))
    size, ends = count + 2, (place[more.source], place[more.target])
    first, second = np.append(ends[0], count), np.append(ends[1], count + 1)
    copies = np.append(first, first + size), np.append(second + size, second)
    cover = sp.coo_array((np.ones(len(copies[0])), copies), (2 * size, 2 * size))
    as_source, as_target = connected_components(cover, directed=False)[1].reshape(2, size)
    if (as_source == as_target).any():
        return None
    # A group of new nodes alone goes by its first edge.
    groups = np.minimum(as_source, as_target)[ends[0]]
    _, leading, group = np.unique(groups, return_index=True, return_inverse=True)
    is_anchored = groups == min(as_source[count], as_target[count])
    wanted = np.where(is_anchored, as_source[count], as_source[ends[0][leading]][group])
    return more.flipped(as_source[ends[0]] != wanted)
