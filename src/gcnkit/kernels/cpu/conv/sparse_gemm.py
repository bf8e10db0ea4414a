"""Products that skip the zeros which ReLU and dropout leave in a tile ``h``.

The places of the other entries are the ones in 64-bit words. Walking those takes only integer
units, which a product leaves idle, and nothing has to be packed. Where h is in bfloat16, the
innermost steps are those of `bf16_gemm`. An operand's place is an offset and a row's stride.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gcnkit.kernels.cpu.codegen.jit import step
from gcnkit.kernels.cpu.codegen.vectors import I64, IS_RECENT_XEON, LANES, REGISTERS, ZEROS, Code
from gcnkit.kernels.cpu.conv import bf16_gemm

Array = np.ndarray

_IS_TIGHT = LANES == 16 and not IS_RECENT_XEON
# A block of the other factor, this many rows by this many vectors, stays in the first cache.
FORWARD_ROWS, FORWARD_VECTORS = (48, 6) if _IS_TIGHT else (64, 8)
BACKWARD_ROWS, BACKWARD_VECTORS = 32 if _IS_TIGHT else 48, 8
TRANSPOSED_ROWS = 48
# Forward and backward: those two numbers, and the columns in a vector.
BLOCKS = (FORWARD_ROWS, FORWARD_VECTORS, LANES), (BACKWARD_ROWS, BACKWARD_VECTORS, LANES)
# Above these shares of nonzero entries, the dense product is the faster.
FORWARD_SHARE, BACKWARD_SHARE = (0.55, 0.6) if LANES == 16 else (0.7, 0.5)


@step
def multiply_nonzeros(
    out: Array, h: Array, b: Array, rows: int, depth: int, width: int, coming: Array
) -> None:
    """``out = h @ b``. In float32, the terms are added in the order of the dense product."""
    block_rows, most, lanes = _blocks(h)[0]
    words = np.empty(rows, np.uint64)
    for k in range(0, depth, block_rows):
        h_at = k, h.shape[1]
        _row_words(words, h, h_at, ~np.uint64(0) >> np.uint64(64 - min(block_rows, depth - k)))
        for j in range(0, width, most * lanes):
            vectors = min(most, (width - j + lanes - 1) // lanes)
            out_at, b_at = (j, out.shape[1]), (k * b.shape[1] + j, b.shape[1])
            _forward((out, h, b), (out_at, h_at, b_at), words, (rows, vectors), k > 0, coming)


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
    """``grad_b += h.T @ dt``, and ``dh = dt @ b.T`` where h isn't 0, while dt is in cache.

    ``results`` are dh, whose other entries are undefined, and a spare tile like it.
    """
    (dh, spare), (block_rows, most, lanes) = results, _blocks(h)[1]
    for first in range(0, rows, block_rows):
        end = min(first + block_rows, rows)
        column_words(words, h[first:end])
        h_at, dh_at = (first * h.shape[1], h.shape[1]), (first * dh.shape[1], dh.shape[1])
        for j in range(0, width, most * lanes):
            dt_at = first * dt.shape[1] + j, dt.shape[1]
            places = (j, grad_b.shape[1]), (j, b.shape[1]), dh_at, h_at, dt_at
            shape = depth, min(most, (width - j + lanes - 1) // lanes)
            _backward((grad_b, b, spare if j else dh, h, dt), places, words, shape, coming)
            if j:
                add_spare(dh[first:end], spare[first:end], depth)


@step
def add_transposed_nonzeros(
    out: Array, h: Array, b: Array, rows: int, depth: int, width: int, words: Array, coming: Array
) -> None:
    """``out += h.T @ b``, in float32."""
    for first in range(0, rows, TRANSPOSED_ROWS):
        column_words(words, h[first : min(first + TRANSPOSED_ROWS, rows)])
        for j in range(0, width, BACKWARD_VECTORS * LANES):
            h_at, b_at = (first * h.shape[1], h.shape[1]), (first * b.shape[1] + j, b.shape[1])
            shape = depth, min(BACKWARD_VECTORS, (width - j + LANES - 1) // LANES)
            _transposed((out, h, b), ((j, out.shape[1]), h_at, b_at), words, shape, coming)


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


class PlainSteps(Code):
    """The innermost steps, in float32."""

    blocks = BLOCKS

    def filled(self, factors: Any) -> Iterator[Any]:
        """Which of a block's factors aren't 0, a vector at a time."""
        for place in self.run(factors, FORWARD_ROWS // LANES):
            yield self.builder.fcmp_unordered("!=", self.load(place), ZEROS)

    def add_rows(
        self, sums: list[Any], word: Any, factors: Any, b: Any, b_row: Any, stride: Any = None
    ) -> None:
        """Add the word's rows of b, each times its factor. Those may lie ``stride`` apart."""
        with self.set_bits(word) as k:
            terms = list(map(self.load, self.vectors(b, k, b_row, len(sums))))
            self.add_scaled(sums, self.builder.load(self.at(factors, k, stride or I64(1))), terms)

    def add_and_dot_rows(
        self, sums: list[Any], word: Any, b: Any, dt: Any, dt_row: Any, entries: Callable[..., Any]
    ) -> None:
        """The same for dt. ``entries(r)`` points to row r's factor, and to its product with b."""
        weights = list(map(self.load, self.run(b, len(sums))))
        with self.set_bits(word) as r:
            factor, result = entries(r)
            terms = list(map(self.load, self.vectors(dt, r, dt_row, len(sums))))
            self.add_scaled(sums, self.builder.load(factor), terms)
            self.builder.store(self.dot(weights, terms), result)

    def dot_rows(
        self, count: int, word: Any, b: Any, dt: Any, dt_row: Any, entries: Callable[..., Any]
    ) -> None:
        """Only the products with b."""
        weights = list(map(self.load, self.run(b, count)))
        with self.set_bits(word) as r:
            terms = list(map(self.load, self.vectors(dt, r, dt_row, count)))
            self.builder.store(self.dot(weights, terms), entries(r)[1])

    def dot(self, left: list[Any], right: list[Any]) -> Any:
        chains = min(2, len(left))
        dots = list(map(self.builder.fmul, left[:chains], right))
        for k in range(chains, len(left)):
            dots[k % chains] = self.multiply_add(left[k], right[k], dots[k % chains])
        return self.lanes_sum(dots[0] if chains == 1 else self.builder.fadd(*dots))


def _steps(h: Any) -> type[PlainSteps | bf16_gemm.PairSteps]:
    return PlainSteps if h.dtype == types.float32 else bf16_gemm.PairSteps


@intrinsic
def _blocks(typing: Any, h: Any) -> Any:
    kind = typing.resolve_value_type(BLOCKS)
    return kind(h), lambda context, builder, *_: context.get_constant_generic(
        builder, kind, _steps(h).blocks
    )


@intrinsic
def _row_words(typing: Any, words: Any, h: Any, h_at: Any, inside: Any) -> Any:
    """For each row, the columns of a block in which it isn't 0, among those ``inside`` h.

    A product that found them itself would wait for its vector units to learn where a row ends.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = _steps(signature.args[1])(context, builder)
        lanes, words = code.blocks[0][2], code.array(signature.args[0], args[0])
        h, (h_row,) = code.operand(signature.args[1], args[1], args[2])
        with cgutils.for_range(builder, words.nitems) as loop:
            word = I64(0)
            for k, filled in enumerate(code.filled(code.at(h, loop.index, h_row))):
                bits = builder.zext(builder.bitcast(filled, ir.IntType(lanes)), I64)
                word = builder.or_(word, builder.shl(bits, I64(k * lanes)))
            builder.store(builder.and_(word, args[3]), builder.gep(words.data, [loop.index]))

    return types.void(words, h, h_at, inside), generate


@intrinsic
def _forward(
    typing: Any, arrays: Any, places: Any, words: Any, shape: Any, add: Any, coming: Any
) -> Any:
    """``arrays`` are out, h and b. ``shape``: rows, and vectors."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = _steps(arrays[1])(context, builder)
        _, most, lanes = code.blocks[0]
        (out, (out_row,)), (h, (h_row,)), (b, (b_row,)) = map(
            code.operand, arrays, *(cgutils.unpack_tuple(builder, a) for a in args[:2])
        )
        words = code.array(signature.args[2], args[2]).data
        rows, vectors = cgutils.unpack_tuple(builder, args[3])
        for count in code.counts(vectors, most):
            with cgutils.for_range(builder, rows) as loop:
                code.fetch_ahead(signature.args[5], args[5], 2)
                places = code.vectors(out, loop.index, out_row, count * lanes // LANES)
                sums = code.variables([ZEROS] * len(places))
                with builder.if_then(args[4]):
                    for total, place in zip(sums, places, strict=True):
                        builder.store(code.load(place), total)
                word = builder.load(builder.gep(words, [loop.index]))
                code.add_rows(sums, word, code.at(h, loop.index, h_row), b, b_row)
                for total, place in zip(sums, places, strict=True):
                    code.store(builder.load(total), place)

    return types.void(arrays, places, words, shape, types.boolean, coming), generate


@intrinsic
def _backward(typing: Any, arrays: Any, places: Any, words: Any, shape: Any, coming: Any) -> Any:
    """``arrays`` are grad_b, b, dh, h and dt. ``shape``: h's columns, and vectors."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = _steps(arrays[3])(context, builder)
        _, most, lanes = code.blocks[1]
        (grad_b, (grad_row,)), (b, (b_row,)), (dh, (dh_row,)), (h, (h_row,)), (dt, (dt_row,)) = map(
            code.operand, arrays, *(cgutils.unpack_tuple(builder, a) for a in args[:2])
        )
        words = code.array(signature.args[2], args[2]).data
        depth, vectors = cgutils.unpack_tuple(builder, args[3])

        def entries(column: Any, r: Any) -> list[Any]:
            return [code.at(builder.gep(m, [column]), r, n) for m, n in ((h, h_row), (dh, dh_row))]

        for count in code.counts(vectors, most):
            with cgutils.for_range(builder, depth) as loop:
                code.fetch_ahead(signature.args[4], args[4], 3)
                word = builder.load(builder.gep(words, [loop.index]))
                row, column = code.at(b, loop.index, b_row), partial(entries, loop.index)
                places = code.vectors(grad_b, loop.index, grad_row, count * lanes // LANES)
                # Where the registers can't hold sums, weights and terms at once, it walks twice.
                if isinstance(code, PlainSteps) and 3 * most > REGISTERS:
                    code.dot_rows(count, word, row, dt, dt_row, column)
                    sums = code.variables(list(map(code.load, places)))
                    code.add_rows(sums, word, builder.gep(h, [loop.index]), dt, dt_row, h_row)
                else:
                    sums = code.variables(list(map(code.load, places)))
                    code.add_and_dot_rows(sums, word, row, dt, dt_row, column)
                for total, place in zip(sums, places, strict=True):
                    code.store(builder.load(total), place)

    return types.void(arrays, places, words, shape, coming), generate


@intrinsic
def _transposed(typing: Any, arrays: Any, places: Any, words: Any, shape: Any, coming: Any) -> Any:
    """``arrays`` are out, h and b. ``shape``: h's columns, and vectors."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = PlainSteps(context, builder)
        (out, (out_row,)), (h, (h_row,)), (b, (b_row,)) = map(
            code.operand, arrays, *(cgutils.unpack_tuple(builder, a) for a in args[:2])
        )
        words = code.array(signature.args[2], args[2]).data
        depth, vectors = cgutils.unpack_tuple(builder, args[3])
        for count in code.counts(vectors, BACKWARD_VECTORS):
            with cgutils.for_range(builder, depth) as loop:
                code.fetch_ahead(signature.args[4], args[4], 3)
                places = code.vectors(out, loop.index, out_row, count)
                sums = code.variables(list(map(code.load, places)))
                word = builder.load(builder.gep(words, [loop.index]))
                code.add_rows(sums, word, builder.gep(h, [loop.index]), b, b_row, h_row)
                for total, place in zip(sums, places, strict=True):
                    code.store(builder.load(total), place)

    return types.void(arrays, places, words, shape, coming), generate
