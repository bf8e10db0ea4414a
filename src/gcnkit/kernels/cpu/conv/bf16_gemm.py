"""Products of bfloat16 tiles, for a CPU with an instruction that adds two terms at once.

Its operands are pairs: 32-bit words with one term's factor in each half. A dense product pairs
neighbouring rows beforehand. One that skips zeros pairs whichever two rows come next, as it goes.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gcnkit.kernels.cpu.codegen.jit import step
from gcnkit.kernels.cpu.codegen.vectors import I16, I32, I64, LANES, VECTOR, ZEROS, Code

Array = np.ndarray

HALVES = 2 * LANES  # Numbers in a vector of bfloat16.
BLOCKS = (64, 8, HALVES), (48, 8, HALVES)  # As in `sparse_gemm`.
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


class PairSteps(Code):
    """`sparse_gemm.PlainSteps` in bfloat16. The matrices b and dt are woven."""

    blocks = BLOCKS

    def filled(self, factors: Any) -> Iterator[Any]:
        for some in self.halves(factors, I64(0), I64(0), BLOCKS[0][0] // HALVES):
            yield self.builder.icmp_unsigned("!=", some, _HALVES(None))

    def add_rows(self, sums: list[Any], word: Any, factors: Any, b: Any, b_row: Any) -> None:
        with self.two_bits(word) as (two, both):
            pair = self.pair([self.builder.gep(factors, [k]) for k in two], both)
            terms = zip(*(self.halves(b, k, b_row, len(sums) // 2) for k in two), strict=True)
            for k, some in enumerate(terms):
                self.add_woven(sums[2 * k : 2 * k + 2], pair, *some)

    def add_and_dot_rows(
        self, sums: list[Any], word: Any, b: Any, dt: Any, dt_row: Any, entries: Callable[..., Any]
    ) -> None:
        count = len(sums) // 2
        weights = list(map(self.as_pairs, self.halves(b, I64(0), I64(0), count)))
        with self.two_bits(word) as (two, both):
            factors, results = map(list, zip(*map(entries, two), strict=True))
            pair, dots = self.pair(factors, both), [ZEROS, ZEROS]
            terms = zip(*(self.halves(dt, r, dt_row, count) for r in two), strict=True)
            for k, some in enumerate(terms):
                dots = [
                    self.now(self.multiply_add_pairs(weights[k], self.as_pairs(term), dot))
                    for term, dot in zip(some, dots, strict=True)
                ]
                self.add_woven(sums[2 * k : 2 * k + 2], pair, *some)
            for dot, result in zip(dots, results, strict=True):
                self.builder.store(self.lanes_sum(dot), result)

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
        code = PairSteps(context, builder)
        (out, _), (source, _) = (
            code.operand(signature.args[k], args[k], args[k + 1]) for k in (0, 2)
        )
        (plain,) = code.halves(source, I64(0), I64(0), 1)
        place = builder.bitcast(out, _HALVES.as_pointer())
        builder.store(code.shuffled(plain, plain, WOVEN), place, align=2)

    return types.void(out, out_at, source, source_at), generate
