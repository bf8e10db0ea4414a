"""The part of a graph around a few nodes, found in time that depends on that part alone."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from gcnkit.graph.adjacency import Adjacency
from gcnkit.kernels.csr import Csr
from gcnkit.kernels.listed_edges import ListedEdges
from gcnkit.kernels.resident import resident


class _Entries(NamedTuple):
    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    edges: ListedEdges | None

    def select(self, keep: np.ndarray) -> "_Entries":
        edges = None if self.edges is None else self.edges.take(keep)
        return _Entries(self.rows[keep], self.columns[keep], self.values[keep], edges)

    def renumber(self, place: np.ndarray) -> "_Entries":
        return self._replace(rows=place[self.rows], columns=place[self.columns])

    def transpose(self) -> "_Entries":
        return self._replace(rows=self.columns, columns=self.rows)


def k_hop_subgraph(
    parts: Sequence[Adjacency], centre: np.ndarray, hops: int
) -> tuple[np.ndarray, list[int], Adjacency]:
    """The nodes within ``hops`` of the centre, nearest first, whatever the edges' direction.

    The graph is the sum of ``parts``, which share no edge. The last has all the nodes. Also
    returns how many nodes are within 0, 1, ... hops, and the graph of those nodes. It has one
    more, which takes the rest of the outermost ring's edges, so that every degree is right.
    Parts that keep their listed edges must take them from one list.
    """
    inward = [part.matrix for part in parts]
    outward = [matrix.transposed for matrix in inward]
    # The two directions of a listed edge have different ids, even in an undirected graph.
    is_mirrored = not parts[0].directed and inward[0].pattern.edges is None
    place = np.zeros(parts[-1].num_nodes, np.int32)  # The system supplies only the pages in use.
    rings = _find_rings(inward if is_mirrored else [*inward, *outward], centre, hops, place)
    sizes = np.cumsum([len(ring) for ring in rings]).tolist()
    nodes = np.concatenate(rings)
    place[nodes] = np.arange(len(nodes))
    outermost = rings[-1]
    inner = len(nodes) - len(outermost)

    into_inner = _entries_of_rows(inward, nodes[:inner]).renumber(place)
    mirror = into_inner if is_mirrored else _entries_of_rows(outward, nodes[:inner]).renumber(place)
    from_inner = mirror.transpose()
    loops = _entries_of_rows([_loops(matrix) for matrix in inward], outermost).renumber(place)
    real = _concatenate([into_inner, from_inner.select(from_inner.rows >= inner), loops])

    heard = np.bincount(from_inner.rows, from_inner.values, len(nodes))[inner:]
    sent = np.bincount(into_inner.columns, into_inner.values, len(nodes))[inner:]
    unheard = _degrees(inward, outermost, less=heard)
    unsent = _degrees(outward, outermost, less=sent)
    outer = place[outermost]
    rest = np.full(len(outer), len(nodes))
    matrix = Csr.of_entries(
        rows=np.concatenate([real.rows, outer, rest]),
        columns=np.concatenate([real.columns, rest, outer]),
        values=torch.from_numpy(np.concatenate([real.values, unheard, unsent])),
        shape=(len(nodes) + 1, len(nodes) + 1),
        edges=None if real.edges is None else real.edges.append_unlisted(2 * len(outer)),
    )
    return nodes, sizes, parts[0].with_matrix(matrix)


def _find_rings(
    matrices: Sequence[Csr], centre: np.ndarray, hops: int, is_met: np.ndarray
) -> list[np.ndarray]:
    """The nodes at 0, 1, ... hops. They are marked in ``is_met``."""
    rings = [centre]
    is_met[centre] = 1
    for _ in range(hops):
        met = _entries_of_rows(matrices, rings[-1]).columns
        ring = np.unique(met[is_met[met] == 0])
        is_met[ring] = 1
        rings.append(ring)
    return rings


def _entries_of_rows(matrices: Sequence[Csr], nodes: np.ndarray) -> _Entries:
    found = []
    for matrix in matrices:
        pattern = matrix.pattern
        own = nodes[nodes < matrix.shape[0]]
        starts, slots = pattern.slots_of(own)
        rows = own.repeat(np.diff(starts))
        values = matrix.values.numpy()[slots]
        found.append(_Entries(rows, pattern.columns[slots], values, pattern.edges_at(slots)))
    return _concatenate(found)


def _concatenate(parts: Sequence[_Entries]) -> _Entries:
    edges = [part.edges for part in parts if part.edges is not None]
    if 0 < len(edges) < len(parts):
        raise ValueError("only some parts of the graph keep their listed edges")
    return _Entries(
        np.concatenate([part.rows for part in parts]),
        np.concatenate([part.columns for part in parts]),
        np.concatenate([part.values for part in parts]),
        ListedEdges.concatenate(edges) if edges else None,
    )


def _degrees(matrices: Sequence[Csr], nodes: np.ndarray, less: np.ndarray) -> np.ndarray:
    total = -less.astype(np.float64)
    for matrix in matrices:
        own = nodes < matrix.shape[0]
        total[own] += _sums(matrix)[nodes[own]]
    return total.clip(0)


@resident
def _loops(matrix: Csr) -> Csr:
    return matrix.select(np.equal(matrix.pattern.rows(), matrix.pattern.columns))


@resident
def _sums(matrix: Csr) -> np.ndarray:
    """Of each row, without its self loop."""
    rows = matrix.pattern.rows()
    weights = np.where(rows == matrix.pattern.columns, 0, matrix.values.numpy())
    return np.bincount(rows, weights, matrix.shape[0])
