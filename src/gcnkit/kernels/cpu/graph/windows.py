"""Sums over ranges of a sparse matrix's rows, where each row is in order of time."""

import numpy as np

from gcnkit.kernels.cpu.codegen.jit import kernel


@kernel
def find_ends(
    starts: np.ndarray, times: np.ndarray, rows: np.ndarray, moments: np.ndarray, out: np.ndarray
) -> None:
    """For each of ``rows``, the slot after its last entry whose time is at most the moment."""
    for k in range(len(rows)):
        low = starts[rows[k]]
        high = starts[rows[k] + 1]
        while low < high:
            middle = (low + high) // 2
            if times[middle] <= moments[k]:
                low = middle + 1
            else:
                high = middle
        out[k] = low


@kernel
def sum_ranges(
    lo: int,
    hi: int,
    events: np.ndarray,
    x: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
) -> None:
    """The sums and the counts of what isn't NaN in ``x[events[first:end]][:, columns]``.

    A row of ``bounds`` is (origin, first, end); origin is where the matrix's row starts. A range
    is the difference of two running sums from there, so no later entry, and no other row, has any
    effect on it, not even on its rounding. Ranges that come in order cost one sweep together.
    """
    width = len(columns)
    running = np.zeros((2, 2, width))
    reached = np.zeros(2, np.int64)
    origin = -1
    for k in range(lo, hi):
        if bounds[k, 0] != origin or bounds[k, 1] < reached[0] or bounds[k, 2] < reached[1]:
            origin = bounds[k, 0]
            for side in range(2):
                reached[side] = origin
                for c in range(width):
                    running[side, 0, c] = 0.0
                    running[side, 1, c] = 0.0
        for side in range(2):
            for slot in range(reached[side], bounds[k, 1 + side]):
                event = events[slot]
                for c in range(width):
                    value = x[event, columns[c]]
                    if value == value:
                        running[side, 0, c] += value
                        running[side, 1, c] += 1.0
            reached[side] = bounds[k, 1 + side]
        for c in range(width):
            sums[k, c] = running[1, 0, c] - running[0, 0, c]
            counts[k, c] = running[1, 1, c] - running[0, 1, c]
