"""Products of bfloat16 tiles, for a CPU with an instruction that adds two terms at once.

Its operands are pairs: 32-bit words with one term's factor in each half. A dense product pairs
neighbouring rows beforehand. One that skips zeros pairs whichever two rows come next, as it goes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gcnkit.kernels.cpu.jit import step
from gcnkit.kernels.cpu.skipping import add_spare, column_words
from gcnkit.kernels.cpu.vectors import I16, I32, I64, LANES, VECTOR, ZEROS, Code

Array = np.ndarray

HALVES = 2 * LANES  # Numbers in a vector of bfloat16.
# A block of the other factor, this many rows by this many such vectors, stays in the first cache.
FORWARD_ROWS, BACKWARD_ROWS, VECTORS = 64, 48, 8
# Skipping zeros is the faster below these shares of nonzero entries, and from this width on.
FORWARD_SHARE, BACKWARD_SHARE, LEAST_WIDTH = 0.55, 0.5, 3 * HALVES

_HALVES, _PAIRS = ir.VectorType(I16, HALVES), ir.VectorType(I32, LANES)
# Two vectors are cheapest to pair within each group of eight numbers: the groups' first halves
# make one result, and their second halves the other.
_UNPACKED = [k for half in (0, 4) for k in range(HALVES) if k % 8 in range(half, half + 4)]
WOVEN = np.argsort(_UNPACKED).tolist()


@step
def pair_rows(out: Array, source: Array, rows: int, width: int) -> None:
    """Each two rows as one of pairs."""
    for r in range(rows // 2):
        upper, lower = np.uint64(2 * r), np.uint64(2 * r + 1)
        for j in range(width):
            out[r, j] = np.uint32(source[upper, j]) | np.uint32(source[lower, j]) << np.uint32(16)
    if rows % 2:
        for j in range(width):
            out[rows // 2, j] = source[rows - 1, j]


@step
def weave(out: Array, source: Array, rows: int, width: int) -> None:
    """Copy rows, with their columns in the order that pairing them as they come undoes."""
    for r in range(rows):
        for j in range(0, width, HALVES):
            _weave(out, (r * out.shape[1] + j,), source, (r * source.shape[1] + j,))


@step
def multiply_nonzeros(
    out: Array, h: Array, woven: Array, rows: int, depth: int, width: int, coming: Array
) -> None:
    """``out = h @ b``, from the woven b."""
    for j in range(0, width, VECTORS * HALVES):
        vectors = min(VECTORS, (width - j + HALVES - 1) // HALVES)
        for k in range(0, depth, FORWARD_ROWS):
            inside = ~np.uint64(0) >> np.uint64(64 - min(FORWARD_ROWS, depth - k))
            out_at, h_at = (j, out.shape[1]), (k, h.shape[1])
            b_at, shape = (k * woven.shape[1] + j, woven.shape[1]), (rows, vectors, inside)
            _forward(out, out_at, h, h_at, woven, b_at, shape, k > 0, coming)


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
    """As `skipping.backward_nonzeros`. Both dt and b are woven."""
    dh, spare = results
    for first in range(0, rows, BACKWARD_ROWS):
        end = min(first + BACKWARD_ROWS, rows)
        column_words(words, h[first:end])
        for j in range(0, width, VECTORS * HALVES):
            dh_at = first * dh.shape[1], dh.shape[1]
            h_at, dt_at = (first * h.shape[1], h.shape[1]), (first * dt.shape[1] + j, dt.shape[1])
            places = (j, grad_b.shape[1]), (j, b.shape[1]), dh_at, h_at, dt_at
            shape = depth, min(VECTORS, (width - j + HALVES - 1) // HALVES)
            _backward((grad_b, b, spare if j else dh, h, dt), places, words, shape, coming)
            if j:
                add_spare(dh[first:end], spare[first:end], depth)


class _PairCode(Code):
    def halves(self, pointer: Any, row: Any, stride: Any, count: int) -> Iterator[Any]:
        """Load ``count`` vectors of bfloat16, each when it is asked for, which spares registers."""
        start = self.builder.bitcast(self.at(pointer, row, stride), _HALVES.as_pointer())
        return (self.builder.load(self.builder.gep(start, [I64(k)]), align=2) for k in range(count))

    def shuffled(self, a: Any, b: Any, places: list[int]) -> Any:
        return self.builder.shuffle_vector(a, b, ir.VectorType(I32, len(places))(places))

    def as_pairs(self, halves: Any) -> Any:
        return self.builder.bitcast(halves, _PAIRS)

    def now(self, vector: Any) -> Any:
        """LLVM would put off computing it, and run out of registers for its operands."""
        return self.builder.asm(ir.FunctionType(VECTOR, [VECTOR]), "", "=v,0", [vector], True)

    def pair(self, places: list[Any], both: Any) -> Any:
        """Of the numbers at two places. The second is 0 unless ``both``."""
        builder = self.builder
        low, high = (builder.zext(builder.load(place), I32) for place in places)
        return builder.or_(low, builder.select(both, builder.shl(high, I32(16)), I32(0)))

    def add_woven(self, sums: list[Any], factors: Any, a: Any, b: Any) -> None:
        """Add to two vectors of sums a woven vector of each of two rows, times their factors."""
        order = [k + offset for k in _UNPACKED for offset in (0, HALVES)]
        terms = [self.as_pairs(self.shuffled(a, b, p)) for p in (order[:HALVES], order[HALVES:])]
        self.add_pairs(sums, factors, terms)

    @contextmanager
    def two_bits(self, word: Any) -> Iterator[tuple[list[Any], Any]]:
        """A loop over a word's ones, two at a time. A last one alone comes twice, and not both."""
        builder, left = self.builder, cgutils.alloca_once_value(self.builder, word)
        body, end = builder.append_basic_block("bits"), builder.append_basic_block("bits.end")
        builder.cbranch(builder.icmp_unsigned("!=", word, I64(0)), body, end)
        builder.position_at_end(body)
        bits = builder.load(left)
        later = builder.and_(bits, builder.sub(bits, I64(1)))
        both = builder.icmp_unsigned("!=", later, I64(0))
        ones = bits, builder.select(both, later, bits)
        yield [builder.cttz(one, cgutils.true_bit) for one in ones], both
        rest = builder.and_(later, builder.sub(later, I64(1)))
        builder.store(rest, left)
        builder.cbranch(builder.icmp_unsigned("!=", rest, I64(0)), body, end)
        builder.position_at_end(end)


@intrinsic
def _weave(typing: Any, out: Any, out_at: Any, source: Any, source_at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = _PairCode(context, builder)
        (out, _), (source, _) = (
            code.operand(signature.args[k], args[k], args[k + 1]) for k in (0, 2)
        )
        (plain,) = code.halves(source, I64(0), I64(0), 1)
        place = builder.bitcast(out, _HALVES.as_pointer())
        builder.store(code.shuffled(plain, plain, WOVEN), place, align=2)

    return types.void(out, out_at, source, source_at), generate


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
        code = _PairCode(context, builder)
        (out, (out_row,)), (h, (h_row,)), (b, (b_row,)) = (
            code.operand(signature.args[k], args[k], args[k + 1]) for k in (0, 2, 4)
        )
        rows, vectors, inside = cgutils.unpack_tuple(builder, args[6])
        for count in code.counts(vectors, VECTORS):
            with cgutils.for_range(builder, rows) as loop:
                code.fetch_ahead(signature.args[8], args[8], 2)
                factors, word = code.at(h, loop.index, h_row), I64(0)
                for k, some in enumerate(code.halves(h, loop.index, h_row, 2)):
                    filled = builder.icmp_unsigned("!=", some, _HALVES(None))
                    bits = builder.zext(builder.bitcast(filled, ir.IntType(HALVES)), I64)
                    word = builder.or_(word, builder.shl(bits, I64(k * HALVES)))
                places = code.vectors(out, loop.index, out_row, 2 * count)
                sums = code.variables([ZEROS] * len(places))
                with builder.if_then(args[7]):
                    for total, place in zip(sums, places, strict=True):
                        builder.store(code.load(place), total)
                with code.two_bits(builder.and_(word, inside)) as (two, both):
                    pair = code.pair([builder.gep(factors, [k]) for k in two], both)
                    terms = zip(*(code.halves(b, k, b_row, count) for k in two), strict=True)
                    for k, some in enumerate(terms):
                        code.add_woven(sums[2 * k : 2 * k + 2], pair, *some)
                for total, place in zip(sums, places, strict=True):
                    code.store(builder.load(total), place)

    return types.void(out, out_at, h, h_at, b, b_at, shape, types.boolean, coming), generate


@intrinsic
def _backward(typing: Any, arrays: Any, places: Any, words: Any, shape: Any, coming: Any) -> Any:
    """``arrays`` are grad_b, b, dh, h and dt. ``shape``: h's columns, and vectors."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = _PairCode(context, builder)
        (grad_b, (grad_row,)), (b, (b_row,)), (dh, (dh_row,)), (h, (h_row,)), (dt, (dt_row,)) = map(
            code.operand, signature.args[0], *(cgutils.unpack_tuple(builder, a) for a in args[:2])
        )
        words = code.array(signature.args[2], args[2]).data
        depth, vectors = cgutils.unpack_tuple(builder, args[3])
        for count in code.counts(vectors, VECTORS):
            with cgutils.for_range(builder, depth) as loop:
                code.fetch_ahead(signature.args[4], args[4], 3)
                places = code.vectors(grad_b, loop.index, grad_row, 2 * count)
                sums = code.variables(list(map(code.load, places)))
                weights = list(map(code.as_pairs, code.halves(b, loop.index, b_row, count)))
                with code.two_bits(builder.load(builder.gep(words, [loop.index]))) as (two, both):
                    factors = [code.at(builder.gep(h, [loop.index]), r, h_row) for r in two]
                    results = [code.at(builder.gep(dh, [loop.index]), r, dh_row) for r in two]
                    pair, dots = code.pair(factors, both), [ZEROS, ZEROS]
                    terms = zip(*(code.halves(dt, r, dt_row, count) for r in two), strict=True)
                    for k, some in enumerate(terms):
                        dots = [
                            code.now(code.multiply_add_pairs(weights[k], code.as_pairs(term), dot))
                            for term, dot in zip(some, dots, strict=True)
                        ]
                        code.add_woven(sums[2 * k : 2 * k + 2], pair, *some)
                    for dot, result in zip(dots, results, strict=True):
                        builder.store(code.lanes_sum(dot), result)
                for total, place in zip(sums, places, strict=True):
                    code.store(builder.load(total), place)

    return types.void(arrays, places, words, shape, coming), generate
