"""Reordering a graph's nodes, and leaving rows out."""

import numpy as np
import scipy.sparse as sp

from gcnkit.graph.adjacency import Adjacency
from gcnkit.kernels import cpu
from gcnkit.kernels.csr import Csr


def community_order(adjacency: Adjacency) -> np.ndarray:
    """An order in which neighbours sit close together, so that their rows are found in cache."""
    return np.argsort(cpu.communities(adjacency._matrix.pattern), kind="stable")


def reordered(adjacency: Adjacency, order: np.ndarray) -> Adjacency:
    """The same graph, in which node ``k`` is the old node ``order[k]``."""
    matrix = adjacency._matrix.to_scipy()[order][:, order]
    return _like(adjacency, matrix, adjacency._matrix.symmetric)


def into(adjacency: Adjacency, nodes: np.ndarray) -> Adjacency:
    """Only the edges that end at one of ``nodes``, with their weights unchanged."""
    chosen = np.zeros(adjacency.num_nodes)
    chosen[nodes] = 1
    return _like(adjacency, sp.diags_array(chosen) @ adjacency._matrix.to_scipy(), symmetric=False)


def _like(adjacency: Adjacency, matrix: sp.sparray, symmetric: bool) -> Adjacency:
    csr = Csr.of_scipy(matrix.tocsr().sorted_indices(), symmetric)
    return Adjacency(csr, adjacency.directed, adjacency.normalization)
