"""Groups of nodes that share neighbours, and groups of those, by modularity (Louvain's method)."""

import numpy as np

from gcnkit.kernels.cpu.codegen.jit import kernel
from gcnkit.kernels.cpu.conv.tiles import Array, Sparse
from gcnkit.kernels.csr import Pattern

ROUNDS = 3
# The resolution starts where groups stay far smaller than a cache, and falls until few are left.
NODES_PER_RESOLUTION, FALL, LOWEST = 500, 4, 0.2


def nested_order(pattern: Pattern) -> np.ndarray:
    """The nodes of a square pattern, listed so that each group, at every level, is one run."""
    count, total = pattern.shape[0], max(len(pattern.columns), 1)
    matrix: Sparse = pattern.starts, pattern.columns, np.ones(len(pattern.columns), np.float32)
    volumes: np.ndarray = np.diff(pattern.starts).astype(np.float64)
    levels = []
    resolution = max(count / NODES_PER_RESOLUTION, 1)
    while resolution > LOWEST:
        groups = np.arange(len(volumes), dtype=np.int32)
        _regroup(matrix, volumes, resolution / total, groups, volumes.copy(), 0 * volumes)
        groups = np.unique(groups, return_inverse=True)[1].astype(np.int32)
        levels.append(groups)
        volumes, resolution = np.bincount(groups, volumes), resolution / FALL
        size = matrix[0][-1]
        coarse = np.zeros(len(volumes) + 1, np.int64), np.empty(size, "i4"), np.empty(size, "f4")
        _contract(matrix, groups, np.argsort(groups, kind="stable"), 0 * coarse[0] - 1, coarse)
        matrix = coarse
    order = np.arange(len(volumes))
    for groups in reversed(levels):
        order = np.argsort(np.argsort(order)[groups], kind="stable")
    return order


@kernel
def _regroup(
    matrix: Sparse, volumes: Array, price: float, groups: Array, totals: Array, votes: Array
) -> None:
    """Each node in turn joins the group that has the most links to it above those by chance."""
    starts, columns, weights = matrix
    for _ in range(ROUNDS):
        for node in range(len(groups)):
            best, cost = groups[node], price * volumes[node]
            totals[best] -= volumes[node]
            for entry in range(starts[node], starts[node + 1]):
                votes[groups[columns[entry]]] += weights[entry] * (columns[entry] != node)
            gain = votes[best] - cost * totals[best]
            for entry in range(starts[node], starts[node + 1]):
                group = groups[columns[entry]]
                if votes[group] > 0 and votes[group] - cost * totals[group] > gain:
                    best, gain = group, votes[group] - cost * totals[group]
                votes[group] = 0
            groups[node] = best
            totals[best] += volumes[node]


@kernel
def _contract(matrix: Sparse, groups: Array, members: Array, slots: Array, out: Sparse) -> None:
    """The matrix with a node for each group. ``members`` lists the nodes by their group."""
    (starts, columns, weights), (new_starts, new_columns, new_weights), used = matrix, out, 0
    for node in members:
        for entry in range(starts[node], starts[node + 1]):
            other = groups[columns[entry]]
            if slots[other] < new_starts[groups[node]]:
                slots[other], new_columns[used], new_weights[used] = used, other, 0
                used += 1
            new_weights[slots[other]] += weights[entry]
        new_starts[groups[node] + 1] = used
