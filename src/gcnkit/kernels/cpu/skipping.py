"""Products that skip the zeros which ReLU and dropout leave in a tile ``h``.

The places of the other entries are the ones in 64-bit words. Walking those takes only integer
units, which a product leaves idle, and nothing has to be packed.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gcnkit.kernels.cpu.jit import step
from gcnkit.kernels.cpu.vectors import I64, LANES, ZEROS, Code

Array = np.ndarray

# A block of the other factor, this many rows by this many vectors, stays in the first cache.
FORWARD_ROWS, FORWARD_VECTORS = (48, 6) if LANES == 16 else (64, 8)
BACKWARD_ROWS, BACKWARD_VECTORS = 32 if LANES == 16 else 48, 8
# Above these shares of nonzero entries, the dense product is the faster.
FORWARD_SHARE, BACKWARD_SHARE = (0.55, 0.6) if LANES == 16 else (0.7, 0.5)


@step
def multiply_nonzeros(
    out: Array, h: Array, b: Array, rows: int, depth: int, width: int, coming: Array
) -> None:
    """``out = h @ b``. The terms are added in the same order as in the dense product."""
    for j in range(0, width, FORWARD_VECTORS * LANES):
        vectors = min(FORWARD_VECTORS, (width - j + LANES - 1) // LANES)
        for k in range(0, depth, FORWARD_ROWS):
            inside = ~np.uint64(0) >> np.uint64(64 - min(FORWARD_ROWS, depth - k))
            out_at, h_at, b_at = (
                (j, out.shape[1]),
                (k, h.shape[1]),
                (k * b.shape[1] + j, b.shape[1]),
            )
            _forward(out, out_at, h, h_at, b, b_at, (rows, vectors, inside), k > 0, coming)


@step
def backward_nonzeros(
    grad_b: Array,
    results: tuple[Array, Array],
    h: Array,
    dt: Array,
    b: Array,
    rows: int,
    depth: int,
    width: int,
    words: Array,
    coming: Array,
) -> None:
    """``grad_b += h.T @ dt``, and ``dh = dt @ b.T`` where h isn't 0. One load of dt serves both.

    ``results`` are dh, whose other entries are undefined, and a spare tile like it.
    """
    dh, spare = results
    for first in range(0, rows, BACKWARD_ROWS):
        end = min(first + BACKWARD_ROWS, rows)
        column_words(words, h[first:end])
        for j in range(0, width, BACKWARD_VECTORS * LANES):
            shape = depth, min(BACKWARD_VECTORS, (width - j + LANES - 1) // LANES)
            h_at, dt_at = (first * h.shape[1], h.shape[1]), (first * dt.shape[1] + j, dt.shape[1])
            b_at, out = (j, b.shape[1]), spare if j else dh
            _backward(grad_b, b, b_at, out, h, h_at, dt, dt_at, words, shape, coming)
            if j:
                add_spare(dh[first:end], spare[first:end], depth)


@step
def add_spare(total: Array, spare: Array, width: int) -> None:
    """Adding each number in its place at once would make a product wait for its earlier stores."""
    for r in range(len(total)):
        for k in range(width):
            total[r, k] += spare[r, k]


@step
def column_words(words: Array, h: Array) -> None:
    """For each column, the rows in which it isn't 0."""
    for k in range(len(words)):
        words[k] = 0
    for r in range(len(h)):
        bit = np.uint64(1) << np.uint64(r)
        for k in range(len(words)):
            words[k] |= bit if h[r, k] != 0 else np.uint64(0)


@step
def nonzero_share(h: Array, rows: int, depth: int) -> float:
    """From every eighth row."""
    count = np.int32(0)
    for r in range(0, rows, 8):
        for k in range(depth):
            count = np.int32(count + np.int32(h[np.uint64(r), k] != 0))
    return count / max((rows + 7) // 8 * depth, 1)


@intrinsic
def _forward(
    typing: Any,
    out: Any,
    out_at: Any,
    h: Any,
    h_at: Any,
    b: Any,
    b_at: Any,
    shape: Any,
    add: Any,
    coming: Any,
) -> Any:
    """Each ``*_at`` is an offset and a row's stride. ``shape``: rows, vectors, and h's columns."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = Code(context, builder)
        (out, (out_row,)), (h, (h_row,)), (b, (b_row,)) = (
            code.operand(signature.args[k], args[k], args[k + 1]) for k in (0, 2, 4)
        )
        rows, vectors, inside = cgutils.unpack_tuple(builder, args[6])
        for count in code.counts(vectors, FORWARD_VECTORS):
            with cgutils.for_range(builder, rows) as loop:
                code.fetch_ahead(signature.args[8], args[8], 2)
                factors, word = code.at(h, loop.index, h_row), I64(0)
                for k, place in enumerate(code.run(factors, FORWARD_ROWS // LANES)):
                    filled = builder.fcmp_unordered("!=", code.load(place), ZEROS)
                    bits = builder.zext(builder.bitcast(filled, ir.IntType(LANES)), I64)
                    word = builder.or_(word, builder.shl(bits, I64(k * LANES)))
                places, sums = (
                    code.vectors(out, loop.index, out_row, count),
                    code.variables([ZEROS] * count),
                )
                with builder.if_then(args[7]):
                    for total, place in zip(sums, places, strict=True):
                        builder.store(code.load(place), total)
                with code.set_bits(builder.and_(word, inside)) as k:
                    terms = list(map(code.load, code.vectors(b, k, b_row, count)))
                    code.add_scaled(sums, builder.load(builder.gep(factors, [k])), terms)
                for total, place in zip(sums, places, strict=True):
                    code.store(builder.load(total), place)

    return types.void(out, out_at, h, h_at, b, b_at, shape, types.boolean, coming), generate


@intrinsic
def _backward(
    typing: Any,
    grad_b: Any,
    b: Any,
    b_at: Any,
    dh: Any,
    h: Any,
    h_at: Any,
    dt: Any,
    dt_at: Any,
    words: Any,
    shape: Any,
    coming: Any,
) -> Any:
    """A gradient has the layout of its matrix. ``shape``: h's columns, and vectors."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = Code(context, builder)
        (grad_b, (b_row,)), (b, _), (dh, (h_row,)), (h, _), (dt, (dt_row,)) = (
            code.operand(signature.args[k], args[k], args[at])
            for k, at in ((0, 2), (1, 2), (3, 5), (4, 5), (6, 7))
        )
        words = code.array(signature.args[8], args[8]).data
        depth, vectors = cgutils.unpack_tuple(builder, args[9])
        for count in code.counts(vectors, BACKWARD_VECTORS):
            with cgutils.for_range(builder, depth) as loop:
                code.fetch_ahead(signature.args[10], args[10], 3)
                places = code.vectors(grad_b, loop.index, b_row, count)
                sums = code.variables(list(map(code.load, places)))
                weights = list(map(code.load, code.vectors(b, loop.index, b_row, count)))
                with code.set_bits(builder.load(builder.gep(words, [loop.index]))) as r:
                    factor, result = (
                        code.at(builder.gep(m, [loop.index]), r, h_row) for m in (h, dh)
                    )
                    terms = list(map(code.load, code.vectors(dt, r, dt_row, count)))
                    code.add_scaled(sums, builder.load(factor), terms)
                    chains = min(2, count)
                    dots = list(map(builder.fmul, weights[:chains], terms))
                    for k in range(chains, count):
                        dots[k % chains] = code.multiply_add(weights[k], terms[k], dots[k % chains])
                    dot = code.lanes_sum(dots[0] if chains == 1 else builder.fadd(*dots))
                    builder.store(dot, result)
                for total, place in zip(sums, places, strict=True):
                    code.store(builder.load(total), place)

    return types.void(grad_b, b, b_at, dh, h, h_at, dt, dt_at, words, shape, coming), generate
