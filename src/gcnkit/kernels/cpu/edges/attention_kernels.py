"""Attention over a row's edges. An array of entries has a column for each head.

As everywhere, a kernel owns the rows from ``lo`` to ``hi``, and what is absent has no rows.
"""

import numpy as np

from gcnkit.kernels.cpu.codegen.jit import kernel
from gcnkit.kernels.cpu.codegen.simd import STRIP_VECTORS, copy_strip, dot_strip, gather_strip
from gcnkit.kernels.cpu.codegen.vectors import LANES
from gcnkit.kernels.cpu.conv.tiles import Array
from gcnkit.kernels.cpu.edges.softmax_rows import softmax_row, softmax_row_backward

U64 = np.uint64
STRIP = LANES * STRIP_VECTORS

Rows = tuple[Array, Array]  # A pattern's starts and columns.
Scores = tuple[Array, Array, Array, int, int, int]  # As `softmax_rows` describes them.
Visits = tuple[Array, Array, Array, Array]


@kernel
def softmax(
    lo: int,
    hi: int,
    rows: Rows,
    scores: Scores,
    slope: float,
    factors: tuple[Array, int],
    out: Array,
) -> None:
    starts, columns = rows
    for r in range(lo, hi):
        softmax_row((columns, starts[r], starts[r + 1], r), scores, slope, factors, out)


@kernel
def softmax_backward(
    lo: int,
    hi: int,
    rows: Rows,
    scores: Scores,
    slope: float,
    weights: Array,
    grad: Array,
    to_entries: Array,
    to_receivers: Array,
) -> None:
    starts, columns = rows
    for r in range(lo, hi):
        row = columns, starts[r], starts[r + 1], r
        softmax_row_backward(row, scores, slope, weights, grad, to_entries, to_receivers)


@kernel
def sum_weighted(
    lo: int,
    hi: int,
    visits: Visits,
    weights: Array,
    moved: Array,
    x: Array,
    bias: Array,
    out: Array,
    partners: Array,
    dots: Array,
) -> None:
    """``out[row] = bias + Σ weights[entry] x[column]``, head by head.

    Where the visits name their entries' slots, the weights are first gathered in ``moved``.
    Going backward, ``dots[entry] = x[column] · partners[row]`` is taken while x is in cache.
    """
    order, starts, columns, slots = visits
    heads, width = weights.shape[1], x.shape[1]
    size = width // heads
    for entry in range(starts[lo], starts[hi] if len(slots) else 0):
        copy_strip(moved, (entry * heads,), weights, (np.int64(slots[entry]) * heads,), heads)
    factors = moved if len(slots) else weights
    for k in range(lo, hi):
        first, end, own = starts[k], starts[k + 1], (order[k] if len(order) else k) * width
        for head in range(heads):
            last = (head + 1) * size
            for j in range(head * size, last, STRIP):
                row = columns, factors, first, end, min(STRIP, last - j), head, heads
                gather_strip(out, (own + j,), bias, (j,), x, (j, width), row)
        for entry in range(first, end if len(dots) else first):
            theirs = np.int64(columns[entry]) * width
            for head in range(heads):
                at = head * size
                moved[U64(entry), head] = dot_strip(x, (theirs + at,), partners, (own + at,), size)
    for entry in range(starts[lo], starts[hi] if len(dots) else 0):
        copy_strip(dots, (np.int64(slots[entry]) * heads,), moved, (entry * heads,), heads)
