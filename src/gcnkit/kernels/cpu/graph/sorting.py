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


def group_entries(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], loops: int, drops_loops: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Row starts, and the columns and the places in the list of the entries, row by row.

    The list goes on with a diagonal entry for each of the first ``loops`` rows.
    """
    starts = np.zeros(shape[0] + 2, np.int64)
    grouped, places = np.empty((2, len(rows) + loops), np.int32)
    given = np.ascontiguousarray(rows, np.int64), np.ascontiguousarray(columns, np.int64)
    if not _group_entries(*given, shape[1], loops, drops_loops, starts, grouped, places):
        raise IndexError(f"an index of a sparse matrix is outside its shape {shape}")
    return starts[:-1], grouped[: starts[-1]], places[: starts[-1]]


@kernel
def _group_entries(
    rows: np.ndarray,
    columns: np.ndarray,
    width: int,
    loops: int,
    drops_loops: bool,
    starts: np.ndarray,
    grouped: np.ndarray,
    places: np.ndarray,
) -> bool:
    # Row r is counted at r + 2. Its cursor is then at r + 1, and ends at the next row's start.
    for k in range(len(rows)):
        if not (0 <= rows[k] < len(starts) - 2 and 0 <= columns[k] < width):
            return False
        starts[rows[k] + 2] += not (drops_loops and rows[k] == columns[k])
    for row in range(len(starts) - 2):
        starts[row + 2] += starts[row + 1] + (row < loops)
    for k in range(len(rows) + loops):
        is_given = k < len(rows)
        row, column = (rows[k], columns[k]) if is_given else (k - len(rows), k - len(rows))
        if not (is_given and drops_loops and row == column):
            grouped[starts[row + 1]], places[starts[row + 1]] = column, k
            starts[row + 1] += 1
    return True
