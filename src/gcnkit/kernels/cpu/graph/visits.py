"""Visiting a graph's rows by community, so that their neighbours are found in cache.

That halves the time of a wide aggregation. The features stay where the user has them, and each
row's sum keeps its order, so no bit of a result changes.
"""

from typing import NamedTuple

import numpy as np

from gcnkit.kernels.cpu.buffers import release_freed_memory
from gcnkit.kernels.cpu.graph.communities import nested_order
from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.kernels.resident import resident


class Visits(NamedTuple):
    """A pattern's rows in another order, and something of each of their entries."""

    rows: np.ndarray  # Empty, where the order is the pattern's own.
    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray


def plan_visits(pattern: Pattern) -> None:
    """For a graph that is met again. It pays only if whole steps of training repeat on it."""
    route = pattern.route
    if route is not None and route.was_differentiated and route.order is None:
        route.order = nested_order(pattern).astype(np.int32)
        release_freed_memory()


def has_plan(pattern: Pattern) -> bool:
    return pattern.route is not None and pattern.route.order is not None


def visit_matrix(matrix: Csr) -> Visits:
    """With its values."""
    if has_plan(matrix.pattern) and not matrix.learned:
        return _reorder_matrix(matrix)
    return Visits(_OWN_ORDER, *matrix.arrays)


def visit_slots(pattern: Pattern) -> Visits:
    """With each entry's slot; or with no values, in the pattern's own order."""
    if has_plan(pattern):
        return _reorder_slots(pattern, False)
    return Visits(_OWN_ORDER, pattern.starts, pattern.columns, _OWN_ORDER)


def visit_transposed(pattern: Pattern) -> Visits:
    """With each entry's slot in the pattern itself."""
    if has_plan(pattern):
        return _reorder_slots(pattern, True)
    transposed, origins = pattern.transposition
    return Visits(_OWN_ORDER, transposed.starts, transposed.columns, origins)


_OWN_ORDER = np.zeros(0, np.int32)


@resident
def _reorder_matrix(matrix: Csr) -> Visits:
    return _reorder(matrix.pattern, matrix.arrays[2])


@resident
def _reorder_slots(pattern: Pattern, is_transposed: bool) -> Visits:
    if is_transposed:
        return _reorder(*pattern.transposition)
    return _reorder(pattern, np.arange(len(pattern.columns), dtype=np.int32))


def _reorder(pattern: Pattern, values: np.ndarray) -> Visits:
    assert pattern.route is not None and pattern.route.order is not None
    starts, slots = pattern.slots_of(pattern.route.order)
    visits = Visits(pattern.route.order, starts, pattern.columns[slots], values[slots])
    del slots
    release_freed_memory()
    return visits
