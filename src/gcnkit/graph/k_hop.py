"""The part of a graph around a few nodes, found in time that depends on that part alone."""

from collections.abc import Sequence

import numpy as np
import torch

from gcnkit.graph.adjacency import Adjacency
from gcnkit.kernels.csr import Csr
from gcnkit.kernels.resident import resident

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]


def k_hop_subgraph(
    parts: Sequence[Adjacency], centre: np.ndarray, hops: int
) -> tuple[np.ndarray, list[int], Adjacency]:
    """The nodes within ``hops`` of the centre, nearest first, whatever the edges' direction.

    The graph is the sum of ``parts``, which share no edge. The last has all the nodes. Also
    returns how many nodes are within 0, 1, ... hops, and the graph of those nodes. It has one
    more, which takes the rest of the outermost ring's edges, so that every degree is right.
    """
    directed, place = parts[0].directed, np.full(parts[-1].num_nodes, -1, np.int32)
    inward = [part.matrix for part in parts]
    outward = [matrix.transposed for matrix in inward]
    rings, sizes = [centre], [len(centre)]
    place[centre] = np.arange(len(centre))
    for _ in range(hops):
        met = _rows([*inward, *outward[: len(parts) * directed]], rings[-1])[1]
        rings.append(np.unique(met[place[met] < 0]))
        place[rings[-1]] = sizes[-1] + np.arange(len(rings[-1]))
        sizes.append(sizes[-1] + len(rings[-1]))
    nodes, inner = np.concatenate(rings), [0, *sizes][-2]
    rest, outer = np.full(len(rings[-1]), len(nodes)), place[rings[-1]]

    into = _rows(inward, nodes[:inner])
    out_of = _rows(outward, nodes[:inner]) if directed else into
    (rows, columns, values), (senders, receivers, sent) = (
        (place[a], place[b], weights) for a, b, weights in (into, out_of)
    )
    far, looped = receivers >= inner, _rows(list(map(_loops, inward)), rings[-1])
    found = [
        (rows, columns, values),
        (receivers[far], senders[far], sent[far]),
        (place[looped[0]], place[looped[0]], looped[2]),
        (
            outer,
            rest,
            _degrees(inward, rings[-1], np.bincount(receivers, sent, len(nodes))[inner:]),
        ),
        (
            rest,
            outer,
            _degrees(outward, rings[-1], np.bincount(columns, values, len(nodes))[inner:]),
        ),
    ]
    rows, columns, values = map(np.concatenate, zip(*found, strict=True))
    matrix = Csr.of_entries(rows, columns, torch.from_numpy(values), (len(nodes) + 1,) * 2)
    return nodes, sizes, parts[0].with_matrix(matrix)


def _rows(matrices: Sequence[Csr], nodes: np.ndarray) -> Entries:
    found = []
    for matrix in matrices:
        own = nodes[nodes < matrix.shape[0]]
        starts, slots = matrix.pattern.slots_of(own)
        values = matrix.values.numpy()[slots]
        found.append((own.repeat(np.diff(starts)), matrix.pattern.columns[slots], values))
    rows, columns, values = map(np.concatenate, zip(*found, strict=True))
    return rows, columns, values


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
    weights = matrix.values.numpy() * (rows != matrix.pattern.columns)
    return np.bincount(rows, weights, matrix.shape[0])
