"""Structural evidence for a link: the short paths between its ends, weighed in several ways."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gcnkit.graph.adjacency import Adjacency

PATH_WIDTH, NODE_WIDTH = 7, 4 + 3
GATHERED = 2**22  # Neighbours that are listed at once.
BLOCK = 2**20  # Paths that are followed at once.
# Past this many paths in all, and so many for each entry, the largest hubs relay none.
MOST_PATHS, PATHS_PER_ENTRY = 10**8, 40
SPANS = 0.01, 0.05, 0.25  # Shares of all edges, in which a recent one's weight falls by e.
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
        links: sp.csr_array, weights: Iterable[np.ndarray], relays: np.ndarray
    ) -> Paths:
        """A path counts by the product of two ``weights``: of its ends' entries for its middle.

        That node must be among the mask ``relays``.
        """
        is_kept = relays[links.indices]
        pattern = (
            links.indices[is_kept],
            np.append(0, is_kept.cumsum())[links.indptr].astype(links.indptr.dtype),
        )
        firsts = [
            sp.csr_array((each[is_kept].astype(np.float32), *pattern), links.shape)
            for each in weights
        ]
        return Paths([(first, sp.csr_array(first.T)) for first in firsts])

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


def sum_shared(
    links: sp.csr_array, sources: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """For each pair, its shared neighbours' weights. Those of the end that has fewer are sought."""
    degrees = np.diff(links.indptr)
    is_larger = degrees[sources] > degrees[targets]
    few, many = np.where(is_larger, targets, sources), np.where(is_larger, sources, targets)
    rows, columns = links.nonzero()
    keys = np.sort(rows.astype(np.int64) << 32 | columns)
    order = np.argsort(many, kind="stable")  # So that the searches stay in the cache.
    work = np.cumsum(degrees[few[order]], dtype=np.int64) // GATHERED
    sums = np.zeros(len(order))
    for block in np.split(order, np.flatnonzero(np.diff(work)) + 1):
        pair, neighbours = links[few[block]].nonzero()
        wanted = many[block][pair].astype(np.int64) << 32 | neighbours
        is_shared = keys[keys.searchsorted(wanted).clip(max=len(keys) - 1)] == wanted
        terms = is_shared if weights is None else is_shared * weights[neighbours]
        sums[block] = np.bincount(pair, terms, len(block))
    return sums


def measure_activity(ends: np.ndarray, times: np.ndarray | None, count: int) -> np.ndarray:
    """How many of the latest edges each node has, for each of `SPANS`. Without times, nothing."""
    if times is None or not len(times):
        return np.zeros((count, len(SPANS)))
    rising = np.sort(times)
    newer, with_ties = (1 - rising.searchsorted(times, s) / len(times) for s in ("right", "left"))
    # Edges of one time share the weights of their places.
    weights = [(np.exp(-newer / s) - np.exp(-with_ties / s)) / (with_ties - newer) for s in SPANS]
    return np.stack([sum(np.bincount(end, w, count) for end in ends.T) for w in weights], axis=1)


def find_peers(links: sp.csr_array, is_source: np.ndarray, most: int) -> sp.csr_array:
    """For each source, the ``most`` others with the highest resource allocation, and that."""
    degrees = np.diff(links.indptr)
    relays = _choose_relays(links, ~is_source)
    shared = Paths.through_neighbours(links, [degrees[links.indices] ** -0.5], relays)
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
    def of(links: sp.csr_array, is_source: np.ndarray | None, activity: np.ndarray) -> Structure:
        degrees = np.diff(links.indptr).astype(np.float32)
        some = degrees.clip(1)
        if is_source is None:
            rows = np.arange(len(degrees)).repeat(np.diff(links.indptr))
            triangles = sum_shared(links, rows, links.indices)
            closure = (np.bincount(rows, triangles, len(some)) + 0.5) / (some * (some - 1) + 2)
            weights = _weigh_entries(
                degrees[rows], degrees[links.indices], closure[links.indices], triangles
            )
            paths = Paths.through_neighbours(links, weights, _choose_relays(links, degrees > 0))
        else:
            closure = np.ones_like(some)
            paths = Paths.through_peers(links, list(_weigh_peers(links, is_source, some)))
        side = np.zeros_like(some) if is_source is None else is_source
        figures = np.log1p(degrees), np.log1p(links @ degrees / some), np.log(closure), side
        return Structure(paths, np.column_stack([*figures, np.log1p(activity)]).astype(np.float32))


def _weigh_entries(
    own: np.ndarray, middle: np.ndarray, closure: np.ndarray, triangles: np.ndarray
) -> list[np.ndarray]:
    """From the degrees of an entry's end and middle, the middle's clustering, and the triangles.

    The first two give the count of shared neighbours, and resource allocation.
    """
    strangers = (middle - triangles - 1).clip(1)  # The middle's neighbours that the end lacks.
    closeness = triangles + 1
    return [
        np.ones_like(own),
        middle**-0.5,
        closure / middle**0.5,
        strangers**-0.5,
        strangers**-1.0,
        closeness**-0.5 / middle**0.5,
        closeness / np.sqrt(own * middle),
    ]


def _weigh_peers(
    links: sp.csr_array, is_source: np.ndarray, degrees: np.ndarray
) -> Iterator[sp.csr_array]:
    """Each weighting gives a source's peers a total of 1."""
    peers = find_peers(links, is_source, NEAREST)
    rows = np.arange(len(degrees)).repeat(np.diff(peers.indptr))
    likeness = peers.data.astype(np.float64) / np.sqrt(degrees[peers.indices])
    for power, by_degree in (0, 0), (1, 0), (3, 0), (6, 0), (1, 1), (3, 1), (6, 2):
        weights = likeness**power / degrees[peers.indices] ** by_degree
        shares = (weights / np.bincount(rows, weights)[rows]).clip(1e-12).astype(np.float32)
        yield sp.csr_array((shares, peers.indices, peers.indptr), peers.shape)


def _choose_relays(links: sp.csr_array, among: np.ndarray) -> np.ndarray:
    """A mask of those that can be afforded, from the smallest up."""
    degrees = np.where(among, np.diff(links.indptr), 0).astype(np.int64)
    rising = np.sort(degrees)
    too_large = rising[np.cumsum(rising**2) > max(MOST_PATHS, PATHS_PER_ENTRY * links.nnz)]
    return among & (degrees < too_large.min(initial=2**62))
