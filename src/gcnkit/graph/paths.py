"""Structural evidence for a link: the short paths between its ends, weighed in several ways."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gcnkit.graph.adjacency import Adjacency

PATH_WIDTH, NODE_WIDTH = 5, 4
BLOCK = 2**20  # Paths that are followed at once.
# Past this many paths in all, and so many for each entry, the largest hubs relay none.
MOST_PATHS, PATHS_PER_ENTRY = 10**8, 40
NEAREST = 100  # With two sides, the sources most like each one, through which its paths run.


class Found(NamedTuple):
    """An entry for each pair that paths join."""

    rows: np.ndarray  # Places among the nodes that were asked about.
    targets: np.ndarray
    sums: np.ndarray  # A column for each weighting.


@dataclass(frozen=True, eq=False)
class Paths:
    """Each weighting is a product of two matrices. All have one pattern, and positive values."""

    factors: Sequence[tuple[sp.csr_array, sp.csr_array]]

    @staticmethod
    def through_neighbours(
        links: sp.csr_array, weights: Sequence[np.ndarray], relays: np.ndarray | None = None
    ) -> Paths:
        """A path counts by its middle node's weight. Only the mask ``relays`` may be in the middle."""
        into = links if relays is None else sp.csr_array(links * relays.astype(np.float32))
        into.eliminate_zeros()
        pattern = into.indices, into.indptr
        values = (each.astype(np.float32)[into.indices] for each in weights)
        return Paths([(sp.csr_array((each, *pattern), links.shape), links) for each in values])

    @staticmethod
    def through_peers(links: sp.csr_array, likenesses: Sequence[sp.csr_array]) -> Paths:
        """From a source to one like it, and on to what that links to; and the same way back."""
        return Paths(
            [
                (sp.hstack([each, links], "csr"), sp.vstack([links, each.T], "csr"))
                for each in likenesses
            ]
        )

    def from_nodes(self, nodes: np.ndarray) -> Found:
        products = [first[nodes] @ second for first, second in self.factors]
        rows = np.arange(len(nodes)).repeat(np.diff(products[0].indptr))
        return Found(rows, products[0].indices, np.stack([each.data for each in products], axis=1))

    def between(self, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The sums for these pairs, with 0 where there is no path."""
        keys, pair = np.unique(sources.astype(np.int64) << 32 | targets, return_inverse=True)
        sums = np.zeros((len(keys), len(self.factors)), np.float32)
        for block in self.split(np.unique(sources)):
            found = self.from_nodes(block)
            met = block[found.rows].astype(np.int64) << 32 | found.targets
            first, end = keys.searchsorted([int(block[0]) << 32, int(block[-1]) + 1 << 32])
            places = first + keys[first : end - 1].searchsorted(met)
            is_asked = keys[places] == met
            sums[places[is_asked]] = found.sums[is_asked]
        return sums[pair]

    def split(self, nodes: np.ndarray, row_work: int = 0) -> list[np.ndarray]:
        """Into blocks of bounded work."""
        done = np.cumsum(self._work[nodes] + row_work) // BLOCK
        return np.split(nodes, np.flatnonzero(np.diff(done)) + 1) if len(nodes) else []

    @cached_property
    def _work(self) -> np.ndarray:
        first, second = self.factors[0]
        reached = first.astype(bool) @ np.diff(second.indptr).astype(np.int64)
        return reached.clip(max=second.shape[1])


def undirected_links(adjacency: Adjacency) -> sp.csr_array:
    """1 for each pair that an edge joins, whichever way it runs. There are no self loops."""
    pattern = adjacency.matrix.pattern
    is_link = pattern.rows() != pattern.columns
    links = sp.csr_array((is_link, pattern.columns, pattern.starts), pattern.shape)
    return (links + links.T).astype(np.float32)


def find_peers(links: sp.csr_array, is_source: np.ndarray, most: int) -> sp.csr_array:
    """For each source, the ``most`` others with the highest resource allocation, and that."""
    degrees = np.diff(links.indptr)
    relays = _choose_relays(links, ~is_source)
    shared = Paths.through_neighbours(links, [1 / degrees.clip(1)], relays)
    parts = [(np.zeros(0, np.float32), np.zeros(0, np.int64), np.zeros(0, np.int64))]
    for block in shared.split(np.flatnonzero(is_source)):
        rows, peers, sums = shared.from_nodes(block)
        merits = np.where(block[rows] == peers, 0, sums[:, 0] / np.sqrt(degrees[peers]))
        order = np.lexsort((-merits, rows))
        kept = order[(np.arange(len(rows)) - rows.searchsorted(rows) < most) & (merits[order] > 0)]
        parts.append((sums[kept, 0], block[rows[kept]], peers[kept]))
    values, *places = map(np.concatenate, zip(*parts, strict=True))
    return sp.csr_array((values, tuple(places)), links.shape)


@dataclass(frozen=True, eq=False)
class Structure:
    """What a `Ranker` knows of a graph. All of it is the same from either end of a pair."""

    paths: Paths
    nodes: np.ndarray  # (nodes, NODE_WIDTH)

    @staticmethod
    def of(links: sp.csr_array, is_source: np.ndarray | None) -> Structure:
        degrees = np.diff(links.indptr).astype(np.float32)
        some = degrees.clip(1)
        if is_source is None:
            # A neighbour whose own neighbours know each other says more (Liu et al. 2011).
            closure = (2 * _count_triangles(links) + 0.5) / (degrees * (degrees - 1) + 2)
            weights = np.ones_like(some), 1 / some, some**-0.5, closure, closure**2 / some
            paths = Paths.through_neighbours(links, weights, _choose_relays(links, degrees > 0))
        else:
            closure = np.ones_like(some)
            paths = Paths.through_peers(links, list(_weigh_peers(links, is_source, some)))
        side = np.zeros_like(some) if is_source is None else is_source
        figures = np.log1p(degrees), np.log1p(links @ degrees / some), np.log(closure), side
        return Structure(paths, np.stack(figures, axis=1, dtype=np.float32))


def _weigh_peers(
    links: sp.csr_array, is_source: np.ndarray, degrees: np.ndarray
) -> Iterator[sp.csr_array]:
    """Each weighting gives a source's peers a total of 1."""
    peers = find_peers(links, is_source, NEAREST)
    rows = np.arange(len(degrees)).repeat(np.diff(peers.indptr))
    likeness = peers.data.astype(np.float64) / np.sqrt(degrees[peers.indices])
    for power, by_degree in (0, 0), (1, 0), (4, 0), (1, 1), (4, 1):
        weights = likeness**power / degrees[peers.indices] ** by_degree
        shares = (weights / np.bincount(rows, weights)[rows]).clip(1e-12).astype(np.float32)
        yield sp.csr_array((shares, peers.indices, peers.indptr), peers.shape)


def _choose_relays(links: sp.csr_array, among: np.ndarray) -> np.ndarray:
    """A mask of those that can be afforded, from the smallest up."""
    degrees = np.where(among, np.diff(links.indptr), 0).astype(np.int64)
    rising = np.sort(degrees)
    too_large = rising[np.cumsum(rising**2) > max(MOST_PATHS, PATHS_PER_ENTRY * links.nnz)]
    return among & (degrees < too_large.min(initial=2**62))


def _count_triangles(links: sp.csr_array) -> np.ndarray:
    """At each node. Edges point to the larger degree, so that a hub costs little."""
    count = links.shape[0]
    place = np.argsort(np.argsort(np.diff(links.indptr), kind="stable"))
    rows, columns = links.nonzero()
    rises = place[rows] < place[columns]
    up = sp.csr_array(
        (np.ones(rises.sum(), np.float32), (rows[rises], columns[rises])), links.shape
    )
    down = sp.csr_array(up.T)
    triangles = np.zeros(count)
    for block in Paths([(up, up)]).split(np.arange(count)):
        closed = (up[block] @ up) * up[block]
        triangles[block] += closed.sum(axis=1)
        triangles += closed.sum(axis=0)
    for block in Paths([(down, up)]).split(np.arange(count)):
        triangles[block] += ((down[block] @ up) * up[block]).sum(axis=1)
    return triangles.astype(np.float32)
