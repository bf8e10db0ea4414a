"""The compiled kernels. Each is serial, owns the rows from ``lo`` to ``hi``, and checks nothing."""

import numpy as np

from gcnkit.kernels.cpu.codegen.jit import kernel
from gcnkit.kernels.cpu.codegen.vectors import stored, widened
from gcnkit.kernels.cpu.conv import bf16_gemm
from gcnkit.kernels.cpu.conv.masks import Mask, is_kept, row_key
from gcnkit.kernels.cpu.conv.sparse_gemm import (
    BACKWARD_SHARE,
    FORWARD_SHARE,
    add_transposed_nonzeros,
    backward_nonzeros,
    multiply_nonzeros,
    nonzero_share,
)
from gcnkit.kernels.cpu.conv.tiles import (
    TILE,
    ZERO,
    Act,
    Array,
    Sparse,
    Upstream,
    activate,
    add_sums,
    collect_gradient,
    copy_columns,
    deactivate,
    dot,
    expect,
    gather,
    multiply,
    store_parts,
)

NEW, ADD = np.bool_(0), np.bool_(1)


@kernel
def aggregate(
    lo: int, hi: int, matrix: Sparse, order: Array, x: Array, base: Array, base_row: int, out: Array
) -> None:
    """``out = base + matrix @ x``. The base is one row, or a matrix, which may be ``out``.

    With an ``order``, the matrix's rows are those of the result in that order.
    """
    gather(out, matrix, lo, hi, np.int64(0), order, x, base, base_row)


@kernel
def project(
    lo: int,
    hi: int,
    z: Array,
    act: Act,
    weights: Array | None,
    bias: Array,
    sent: Array,
    own: Array,
    tiles: tuple[Array, Array],
    halves: tuple[Array, Array] | None,
) -> None:
    """``[sent | own] = act(z) @ weights + [0 | bias]``. Either part may have no columns.

    The matrix comes as ``weights``, or in bfloat16 as ``halves``: woven, and in pairs. Numba
    compiles no branch for the one that is None.
    """
    (h, product), split, depth = tiles, sent.shape[1], z.shape[1]
    width, coming = split + own.shape[1], np.zeros(4, np.int64)
    for first in range(lo, hi, TILE):
        end = min(first + TILE, hi)
        rows = end - first
        activate(h, z[first:end], first, act)
        expect(coming, z[end : end + TILE], (sent if split else own)[first:end])
        share = nonzero_share(h, rows, depth)
        if weights is not None:
            if share < FORWARD_SHARE:
                multiply_nonzeros(product, h, weights, rows, depth, width, coming)
            else:
                multiply(product, h, weights, rows, depth, width, NEW, coming)
        if halves is not None:
            if share < bf16_gemm.FORWARD_SHARE and width >= bf16_gemm.LEAST_WIDTH:
                multiply_nonzeros(product, h, halves[0], rows, depth, width, coming)
            else:
                factor = h.view(np.uint32)
                multiply(product, factor, halves[1], rows, (depth + 1) // 2, width, NEW, coming)
        store_parts(sent[first:end], own[first:end], product, bias)


@kernel
def conv_backward(
    lo: int,
    hi: int,
    upstream: Upstream,
    z: Array,
    act: Act,
    weights: tuple[Array, Array] | None,
    grad_z: Array,
    origin: tuple[Array, Array] | None,
    sums: tuple[Array, Array, Array, Array],
    tiles: tuple[Array, Array, tuple[Array, Array], Array],
    halves: tuple[Array, Array, Array, Array, Array] | None,
) -> None:
    """Back through aggregation, weights, dropout and ReLU, in one pass over the rows.

    ``weights`` are `project`'s matrix and its transpose. ``halves`` are those in bfloat16, woven
    and in pairs, and then three more tiles. ``grad_z`` is left before the norm. ``sums`` receive
    the gradients of the weights and the bias, the two column sums that the norm's gradient needs,
    and ``grad_z.T @ origin[0]``. With those rows, which come with a tile, grad_z is not stored.
    What isn't wanted has no rows.
    """
    h, dt, (dh, spare), words = tiles
    grad_weights, grad_bias, norm_sums, origin_sums = sums
    grad, (sent, own), depth, relu = upstream[2], upstream[3], z.shape[1], act[3]
    width, start, coming = sent + own, np.int64(0), np.zeros(4, np.int64)
    to_input = len(grad_z) > 0 or len(origin_sums) > 0
    for r in range(len(dt)):  # The padding takes part in dot products.
        for j in range(width, dt.shape[1]):
            dt[r, j] = 0
    for first in range(lo, hi, TILE):
        end = min(first + TILE, hi)
        rows, source = end - first, z[first:end]
        collect_gradient(dt, first, end, upstream, grad_bias)
        activate(h, source, first, act)
        if len(grad_z):
            expect(coming, z[end : end + TILE], grad_z[first:end])
        else:
            expect(coming, z[end : end + TILE], grad[end : end + TILE])
        if origin is not None and len(origin_sums):
            expect(coming, z[end : end + TILE], origin[0][first:end])
        share = nonzero_share(h, rows, depth) if relu and to_input else 1.0
        shape = rows, depth, width
        if weights is not None:
            if share < BACKWARD_SHARE:
                backward_nonzeros(
                    grad_weights, (dh, spare), h, dt, weights[0], *shape, words, coming
                )
            else:
                multiply(grad_weights, h, dt, depth, rows, width, ADD, coming)
                if to_input:
                    multiply(dh, dt, weights[1], rows, width, depth, NEW, coming)
        if halves is not None:
            woven, pairs, dt_woven, h_pairs, dt_pairs = halves
            if share < bf16_gemm.BACKWARD_SHARE and width >= bf16_gemm.LEAST_WIDTH:
                bf16_gemm.weave(dt_woven, dt, rows, width)
                backward_nonzeros(
                    grad_weights, (dh, spare), h, dt_woven, woven, *shape, words, coming
                )
            else:
                bf16_gemm.pair_rows(h_pairs, h, rows, depth)
                bf16_gemm.pair_rows(dt_pairs, dt, rows, width)
                multiply(
                    grad_weights, h_pairs, dt_pairs, depth, (rows + 1) // 2, width, ADD, coming
                )
                if len(grad_z):
                    multiply(
                        dh, dt.view(np.uint32), pairs, rows, (width + 1) // 2, depth, NEW, coming
                    )
        if len(grad_z):
            deactivate(grad_z[first:end], dh, h, first, act)
            add_sums(norm_sums, grad_z[first:end], source, act[0])
        if origin is not None and len(origin_sums):
            (given, x), count = origin, origin[0].shape[1]
            deactivate(spare[:rows], dh, h, first, act)
            add_sums(norm_sums, spare, source, act[0])
            copy_columns(x, start, given[first:end], start, rows, count)
            if share < FORWARD_SHARE:
                add_transposed_nonzeros(origin_sums, spare, x, rows, depth, count, words, coming)
            else:
                multiply(origin_sums, spare, x, depth, rows, count, ADD, coming)


@kernel
def norm_backward(lo: int, hi: int, grad: Array, z: Array, terms: Array) -> None:
    """``grad = grad * scale + (z - mean) * slope + offset``; ``terms`` has those four rows."""
    for r in range(lo, hi):
        for j in range(z.shape[1]):
            row = np.uint64(r)
            centred = widened(z[row, j]) - terms[1, j]
            value = widened(grad[row, j]) * terms[0, j] + centred * terms[2, j] + terms[3, j]
            grad[row, j] = stored(value, grad)


@kernel
def column_sums(lo: int, hi: int, z: Array, totals: Array) -> None:
    """Each column's sum and sum of squares."""
    for r in range(lo, hi):
        for j in range(z.shape[1]):
            value = np.float64(widened(z[r, j]))
            totals[0, j] += value
            totals[1, j] += value * value


@kernel
def drop_entries(lo: int, hi: int, matrix: Sparse, mask: Mask, out: Array) -> None:
    starts, columns, values = matrix
    nodes, seed, cut, gain = mask
    for r in range(lo, hi):
        key = row_key(seed, nodes[r])
        for entry in range(np.uint64(starts[r]), np.uint64(starts[r + 1])):
            value = values[entry] * gain
            out[entry] = value if is_kept(key, columns[entry], cut) else ZERO


@kernel
def edge_dot(
    lo: int, hi: int, starts: Array, columns: Array, left: Array, right: Array, out: Array
) -> None:
    """``left[row] · right[column]`` for each entry."""
    for r in range(lo, hi):
        for entry in range(starts[r], starts[r + 1]):
            out[entry] = dot(left, r, right, columns[entry])
