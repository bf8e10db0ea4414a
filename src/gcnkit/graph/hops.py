"""Distances along edges, counted in hops."""

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.csgraph import shortest_path

from gcnkit.errors import InputError, check_number
from gcnkit.kernels.csr import Csr

MAX_PAIRS = 2**28  # Of a table of distances, or of a graph that joins nodes several hops apart.


def distances_from(matrix: Csr, node: int, directed: bool) -> np.ndarray:
    """Hops from ``node`` to each node; infinite where there is no path."""
    check_number("center", node, 0, matrix.shape[0] - 1, prefix="")
    return shortest_path(_links(matrix).T, directed=directed, unweighted=True, indices=node)


def all_distances(matrix: Csr) -> np.ndarray:
    """Hops from each column's node to each row's."""
    _check_pairs(matrix.shape[0] ** 2, "Ask for the distances from one center.")
    return shortest_path(_links(matrix), unweighted=True)


def within_hops(matrix: Csr, max_hops: int) -> tuple[Csr, np.ndarray]:
    """The matrix with a 1 for each new pair up to ``max_hops`` apart, and each entry's hops."""
    check_number("max_hops", max_hops, 1, 1000, prefix="")
    matrix.pattern.check_merged("Joining nodes across hops")
    links = _links(matrix)
    seen = links + sp.eye_array(matrix.shape[0], dtype=bool)
    rows = [matrix.pattern.rows()]
    columns = [matrix.pattern.columns]
    hops = [(rows[0] != columns[0]).astype(np.int64)]
    frontier = links
    for hop in range(2, max_hops + 1):
        paths = int(np.diff(links.indptr)[frontier.indices].sum(dtype=np.int64))
        _check_pairs(min(seen.nnz + paths, matrix.shape[0] ** 2), "Use a smaller max_hops.")
        frontier = (frontier @ links) > seen
        seen = seen + frontier
        found = frontier.tocoo()
        rows = [*rows, found.row]
        columns = [*columns, found.col]
        hops.append(np.full(found.nnz, hop))
    ends = np.concatenate(rows), np.concatenate(columns)
    all_hops = np.concatenate(hops)
    values = torch.cat([matrix.values, matrix.values.new_ones(len(all_hops) - len(hops[0]))])
    in_order = Csr.of_entries(*ends, torch.from_numpy(all_hops), matrix.shape).values.numpy()
    return Csr.of_entries(*ends, values, matrix.shape, matrix.symmetric), in_order


def _links(matrix: Csr) -> sp.csr_array:
    pattern = matrix.pattern
    ones = np.ones(len(pattern.columns), bool)
    return sp.csr_array((ones, (pattern.rows(), pattern.columns)), shape=matrix.shape)


def _check_pairs(count: int, remedy: str) -> None:
    if count > MAX_PAIRS:
        raise InputError(f"That could be {count:,} pairs of nodes, over {MAX_PAIRS:,}. {remedy}")
