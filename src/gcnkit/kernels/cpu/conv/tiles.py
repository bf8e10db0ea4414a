"""Steps on a tile: a few rows of a matrix, copied to a padded buffer that stays in cache."""

import numpy as np

from gcnkit.kernels.cpu.codegen.jit import step, summing_step
from gcnkit.kernels.cpu.codegen.simd import (
    BLOCK_ROWS,
    BLOCK_VECTORS,
    LONG_STRIP,
    STRIP_VECTORS,
    activate_row,
    gather_strip,
    multiply_block,
)
from gcnkit.kernels.cpu.codegen.vectors import LANES, fetch_ahead, stored, widened
from gcnkit.kernels.cpu.conv.masks import Mask, is_kept, row_key

TILE = 16 * BLOCK_ROWS
DEPTH = 256  # Terms of a product that are summed in one pass over its result.
ZERO = np.float32(0)

Array = np.ndarray
Sparse = tuple[Array, Array, Array]
# Each column's mean, scale and shift; whether ReLU follows; and the dropout mask.
Act = tuple[Array, Array, Array, bool, Mask]
# A matrix and rows whose product is the gradient of what was sent; the output's gradient; the
# widths of what was sent and of what was kept; and a row of zeros.
Upstream = tuple[Sparse, Array, Array, tuple[int, int], Array]


@step
def expect(coming: Array, first: Array, second: Array) -> None:
    """Note two arrays that are needed soon. A product has them fetched while it computes."""
    coming[0], coming[2] = first.ctypes.data, second.ctypes.data
    coming[1] = coming[0] + first.size * first.itemsize
    coming[3] = coming[2] + second.size * second.itemsize


@step
def multiply(
    out: Array,
    a: Array,
    b: Array,
    rows: int,
    depth: int,
    width: int,
    add_transposed: bool,
    coming: Array,
) -> None:
    """``out = a @ b``, or ``out += a.T @ b``. All three are padded to whole blocks."""
    a_row, a_column = (1, a.shape[1]) if add_transposed else (a.shape[1], 1)
    for k in range(0, max(depth, 1), DEPTH):
        for j in range(0, width, BLOCK_VECTORS * LANES):
            shape = min(DEPTH, depth - k), min(BLOCK_VECTORS, (width - j + LANES - 1) // LANES)
            b_at = k * b.shape[1] + j, b.shape[1]
            for i in range(0, rows, BLOCK_ROWS):
                out_at = i * out.shape[1] + j, out.shape[1]
                a_at = i * a_row + k * a_column, a_row, a_column
                fetch_ahead(coming)
                multiply_block(out, out_at, a, a_at, b, b_at, shape, add_transposed or k > 0)


@step
def gather(
    out: Array,
    matrix: Sparse,
    first: int,
    end: int,
    origin: int,
    order: Array,
    x: Array,
    base: Array,
    base_row: int,
) -> None:
    """``out = base + matrix @ x``, for some of the matrix's rows; ``base_row`` is base's stride.

    Row k goes to ``order[k]``, or without an order to ``k - origin``.
    """
    starts, columns, values = matrix
    width = x.shape[1]
    strip = LANES * (STRIP_VECTORS if width % (LONG_STRIP * LANES) else LONG_STRIP)
    for k in range(first, end):
        lo, hi, r = starts[k], starts[k + 1], np.int64(order[k]) if len(order) else k - origin
        for j in range(0, width, strip):
            row = columns, values, lo, hi, min(strip, width - j), 0, 1
            gather_strip(
                out, (r * out.shape[1] + j,), base, (r * base_row + j,), x, (j, width), row
            )


@step
def activate(h: Array, z: Array, first: int, act: Act) -> None:
    """``h = dropout(relu(norm(z)))``, for rows that start at row ``first`` of the graph."""
    mean, scale, shift, relu, (nodes, seed, cut, gain) = act
    for r in range(len(z)):
        mask = row_key(seed, nodes[first + r]) if cut else seed, cut, gain
        activate_row(h, (r * h.shape[1],), z, (r * z.shape[1],), (mean, scale, shift), relu, mask)


@step
def deactivate(out: Array, dh: Array, h: Array, first: int, act: Act) -> None:
    """The gradient before ReLU and dropout, from the gradient ``dh`` after them."""
    mean, _, _, relu, (nodes, seed, cut, gain) = act
    for r in range(len(out)):
        if relu:  # What was dropped is 0 as well.
            for j in range(len(mean)):
                value = widened(dh[r, j]) * gain
                out[r, j] = stored(ZERO if h[r, j] == 0 else value, out)
        else:
            key = row_key(seed, nodes[first + r]) if cut else seed
            for j in range(len(mean)):
                value = widened(dh[r, j]) * gain
                out[r, j] = stored(value if is_kept(key, j, cut) else ZERO, out)


@step
def copy_columns(out: Array, to: int, source: Array, start: int, rows: int, width: int) -> None:
    """``out[:rows, to:to + width] = source[:rows, start:start + width]``."""
    # Unsigned offsets spare each index the test for a negative value, which blocks vectorising.
    left, right = np.uint64(to), np.uint64(start)
    for r in range(rows):
        for j in range(width):
            out[r, left + np.uint64(j)] = stored(widened(source[r, right + np.uint64(j)]), out)


@step
def store_parts(sent: Array, own: Array, product: Array, bias: Array) -> None:
    """``[sent | own] = product + [0 | bias]``."""
    split, start = sent.shape[1], np.int64(0)
    copy_columns(sent, start, product, start, len(sent), split)
    for r in range(len(own)):
        for j in range(own.shape[1]):
            own[r, j] = stored(widened(product[r, np.uint64(split + j)]) + bias[j], own)


@step
def collect_gradient(dt: Array, first: int, end: int, upstream: Upstream, grad_bias: Array) -> None:
    """The gradient of some rows of `store_parts`'s product. That of its bias is added up."""
    transposed, gathered, grad, (sent, own), zeros = upstream
    start, rows = np.int64(0), grad[first:end]
    if sent:
        gather(dt, transposed, first, end, first, transposed[1][:0], gathered, zeros, start)
    copy_columns(dt, sent, rows, start, end - first, own)
    for r in range(len(rows)):
        for j in range(len(grad_bias)):
            grad_bias[j] += widened(rows[r, j])


@step
def add_sums(totals: Array, a: Array, b: Array, centre: Array) -> None:
    """Add a tile's column sums of ``a`` and of ``a * (b - centre)`` to float64 totals."""
    plain, weighted = np.zeros(b.shape[1], np.float32), np.zeros(b.shape[1], np.float32)
    for r in range(len(b)):
        for j in range(b.shape[1]):
            plain[j] += widened(a[r, j])
            weighted[j] += widened(a[r, j]) * (widened(b[r, j]) - centre[j])
    for j in range(b.shape[1]):
        totals[0, j] += plain[j]
        totals[1, j] += weighted[j]


@summing_step
def dot(left: Array, row: int, right: Array, other: int) -> np.float32:
    total = ZERO
    for j in range(left.shape[1]):
        total += left[row, j] * right[other, j]
    return total
