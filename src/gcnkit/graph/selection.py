"""Copies of a graph that are quicker to compute with."""

from dataclasses import replace

import numpy as np
import torch

from gcnkit.graph.adjacency import Adjacency
from gcnkit.graph.causal import CausalAdjacency
from gcnkit.kernels.cpu.graph.communities import nested_order
from gcnkit.kernels.csr import Csr, Pattern


def community_order(adjacency: Adjacency) -> np.ndarray:
    """An order in which neighbours sit close together, so that their rows are found in cache."""
    return nested_order(adjacency.matrix.pattern)


def reorder_nodes(adjacency: Adjacency, order: np.ndarray) -> Adjacency:
    """The same graph, in which node ``k`` is the old node ``order[k]``."""
    matrix = adjacency.matrix
    position = np.argsort(order).astype(np.int32)
    ends = position[matrix.pattern.rows()], position[matrix.pattern.columns]
    moved = adjacency.with_matrix(
        Csr.of_entries(*ends, matrix.values, matrix.shape, matrix.symmetric, matrix.pattern.edges)
    )
    if isinstance(adjacency, CausalAdjacency):
        return CausalAdjacency(moved, adjacency.times[order])
    return moved


def into(adjacency: Adjacency, nodes: np.ndarray) -> Adjacency:
    """Only the edges that end at one of ``nodes``, with their weights unchanged."""
    matrix = adjacency.matrix
    chosen = np.zeros(adjacency.num_nodes, bool)
    chosen[nodes] = True
    return adjacency.with_matrix(matrix.select(chosen[matrix.pattern.rows()]))


def in_float32(adjacency: Adjacency) -> Adjacency:
    """A copy in the precision of the CPU kernels, which then need no second set of weights."""
    return adjacency.with_matrix(replace(adjacency.matrix, values=adjacency.matrix.values.float()))


def in_units(adjacency: Adjacency, unit: float) -> Adjacency:
    """With each weight divided by ``unit``."""
    if unit == 1:
        return adjacency
    return adjacency.with_matrix(replace(adjacency.matrix, values=adjacency.matrix.values / unit))


def usual_weight(adjacency: Adjacency) -> float:
    """The median of the positive weights."""
    weights = adjacency.matrix.values.numpy()
    weights = weights[weights > 0]
    return float(np.median(weights)) if len(weights) else 1.0


def among_first(adjacency: Adjacency, count: int) -> Adjacency:
    """Only the first ``count`` nodes, with the weights of their edges unchanged."""
    return _part(adjacency, *adjacency.matrix.pattern.corner(count))


def row_range(adjacency: Adjacency, lo: int, hi: int, width: int | None = None) -> Adjacency:
    """The edges that end at the nodes from ``lo`` to ``hi``, and start at the first ``width``."""
    return adjacency.with_matrix(adjacency.matrix.row_range(lo, hi, width))


def take_rows(adjacency: Adjacency, nodes: np.ndarray) -> Adjacency:
    """A row for each of ``nodes``, with the edges that end at it."""
    whole = adjacency.matrix.pattern
    starts, slots = whole.slots_of(nodes)
    shape = len(nodes), whole.shape[1]
    pattern = Pattern(starts, whole.columns[slots], shape, whole.edges_at(slots))
    return adjacency.with_matrix(Csr(pattern, adjacency.matrix.values[torch.from_numpy(slots)]))


def blocks(adjacency: Adjacency, nodes: np.ndarray) -> Adjacency:
    """Some of the graphs that lie side by side in one matrix. ``nodes`` are theirs, in order."""
    return _part(adjacency, *adjacency.matrix.pattern.blocks(nodes))


def _part(adjacency: Adjacency, pattern: Pattern, slots: np.ndarray) -> Adjacency:
    matrix = adjacency.matrix
    return adjacency.with_matrix(
        Csr(pattern, matrix.values[torch.from_numpy(slots)], matrix.symmetric)
    )
