"""Sorting a sparse matrix's entries, in time and memory in proportion to their number."""

import numpy as np

from gcnkit.kernels.cpu.codegen.jit import kernel, step


def sort_entries(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Row starts, sorted distinct columns, and each entry's slot. Indices must be in range."""
    rows, columns = np.ascontiguousarray(rows, np.int32), np.ascontiguousarray(columns, np.int32)
    position = np.int32 if len(rows) < 2**31 else np.int64
    starts, distinct = np.zeros(shape[0] + 1, np.int64), np.empty(len(rows), np.int32)
    slots, order = np.empty(len(rows), position), np.empty(len(rows), position)
    _sort_entries(rows, columns, np.zeros(max(shape) + 1, np.int64), order, starts, distinct, slots)
    return starts, distinct[: starts[-1]], slots


@step
def _count_before(keys: np.ndarray, counts: np.ndarray) -> None:
    for k in range(len(counts)):
        counts[k] = 0
    for key in keys:
        counts[key + 1] += 1
    for k in range(1, len(counts)):
        counts[k] += counts[k - 1]


@kernel
def _sort_entries(
    rows: np.ndarray,
    columns: np.ndarray,
    cursors: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    distinct: np.ndarray,
    slots: np.ndarray,
) -> None:
    # Two stable counting sorts, by column and then by row. `slots` holds the first one's order.
    _count_before(columns, cursors)
    for entry, column in enumerate(columns):
        slots[cursors[column]] = entry
        cursors[column] += 1
    _count_before(rows, cursors)
    for entry in slots:
        order[cursors[rows[entry]]] = entry
        cursors[rows[entry]] += 1

    used = first = 0
    for row in range(len(starts) - 1):
        for k in range(first, cursors[row]):
            entry = order[k]
            if k == first or columns[entry] != distinct[used - 1]:
                distinct[used] = columns[entry]
                used += 1
            slots[entry] = used - 1
        first, starts[row + 1] = cursors[row], used
