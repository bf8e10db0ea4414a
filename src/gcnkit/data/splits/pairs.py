"""Link prediction's rows: pairs of nodes that are linked, and pairs that are not."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from gcnkit.data.records.edges import Edges
from gcnkit.data.records.examples import Examples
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
            source = sources[:0]
            target = targets[:0]
            draws = 2 * wanted + 32
            while len(source) < wanted:
                found = (rng.integers(len(side), size=draws) for side in (sources, targets))
                source, target = self._free(*found)
                draws = 2 * draws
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


def draw_examples(listed: Examples, edges: Edges, count: int, seed: int, name: str) -> Examples:
    """An example for each linked pair of ``count`` nodes, and for pairs that are not linked.

    ``listed`` has the ``edges``, and then the pairs that the data says have no link. A part of the
    split that has none of those gets a random twin for each of its links.
    """
    rng = np.random.default_rng([seed, 1])
    pairs = Edges.of_ends(listed.entity, edges.directed)
    links = _first_listings(listed, np.arange(len(edges.source)), rng, name)
    non_links = np.arange(len(edges.source), len(listed))
    non_links = non_links[~joins_same_pair(pairs.select(non_links), edges)]
    if len(non_links):
        non_links = _first_listings(listed, non_links, rng, name)
    needing_twins = links
    if len(non_links) >= FEWEST:
        parts = np.zeros(len(listed)) if listed.split is None else listed.split
        needing_twins = links[~np.isin(parts[links], parts[non_links])]
    twins = NonEdges.of(edges, count, pairs.select(non_links)).draw(len(needing_twins), rng)
    unlinked = pairs.select(non_links) + twins
    _check_enough(len(links), len(unlinked.source), name)
    if two_sides(edges, count):
        log.info("No node is both a source and a target, so links are sought between those sides.")
    # A twin takes its part and its group from a link.
    twinned = rng.permutation(needing_twins)[: len(twins.source)]
    examples = listed.take(np.concatenate([links, non_links, twinned]))
    is_linked = np.arange(len(examples)) < len(links)
    ends = (pairs.select(links) + unlinked).ends()
    return replace(examples, entity=ends, label=Links.of(is_linked))


def _check_enough(linked: int, unlinked: int, name: str) -> None:
    if min(linked, unlinked) >= FEWEST:
        return
    others = f", and only {unlinked:,} others" if linked >= FEWEST else ""
    raise InputError(
        f"{name} has {linked:,} linked pairs of nodes{others}.\n"
        f"Predicting links needs {FEWEST} pairs with a link, and {FEWEST} without."
    )


def _first_listings(
    listed: Examples, rows: np.ndarray, rng: np.random.Generator, name: str
) -> np.ndarray:
    """One of ``rows`` for each pair. A pair that is listed twice counts as of its earliest."""
    ranks = np.zeros(len(listed))
    if listed.group:
        ranks = listed.group.keys
    elif listed.split is not None:
        ranks = np.where(listed.split == NO_PART, TEST + 1, listed.split)
    pairs = Edges.of_ends(listed.entity, directed=False)
    rows = rng.permutation(rows[pairs.source[rows] != pairs.target[rows]])
    rows = rows[np.argsort(ranks[rows], kind="stable")]
    keys = pairs.select(rows).keys(ordered=False)
    _, first, pair = np.unique(keys, return_index=True, return_inverse=True)
    moved = np.count_nonzero(ranks[rows] != ranks[rows[first]][pair])
    if moved and listed.split is not None:
        warn(f"{name}: {moved:,} edges repeat a pair of an earlier part, and count there.")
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
    size = count + 2
    ends = (place[more.source], place[more.target])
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
    return more.flip(as_source[ends[0]] != wanted)
