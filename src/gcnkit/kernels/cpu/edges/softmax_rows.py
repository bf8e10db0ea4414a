"""The softmax over one row's entries and its gradient, in vectors that have a lane for each head.

``scores`` are three arrays, those of the senders, the receivers and the entries, and then their
row strides. One that is absent is a row of zeros with the stride 0. ``row`` is the pattern's
columns, the row's first entry and its end, and the row's number.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gcnkit.kernels.cpu.codegen.vectors import FLOAT, I64, PLACES, VECTOR, ZEROS, Code

LEAST_POWER = -60.0  # A smaller weight counts as 0, before it could become a slow subnormal.
LN2_HIGH, LN2_LOW = (
    0.693359375,
    -2.12194440e-4,
)  # The first has few bits, so its multiples are exact.
ROUNDER = 1.5 * 2**23  # Adding this rounds to a whole number, which is left in the low bits.


@intrinsic
def softmax_row(typing: Any, row: Any, scores: Any, slope: Any, factors: Any, out: Any) -> Any:
    """``factors`` is an array with one for each entry, and its stride."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = _Row(context, builder, signature.args, args, 4)
        array, stride = cgutils.unpack_tuple(builder, args[3])
        factors = code.array(signature.args[3][0], array).data
        for _ in code.each_group():
            largest, total = code.variables([VECTOR(-math.inf), VECTOR(1e-16)])
            with code.each_entry() as entry:
                score, known = code.rectify(code.add_scores(entry)), builder.load(largest)
                is_larger = builder.fcmp_ordered(">", score, known)
                builder.store(builder.select(is_larger, score, known), largest)
            with code.each_entry() as entry:
                power = builder.fsub(code.rectify(code.add_scores(entry)), builder.load(largest))
                factor = code.spread(builder.load(code.at(factors, entry, stride)))
                share = builder.fmul(code.exp(power), factor)
                builder.store(builder.fadd(builder.load(total), share), total)
                code.write(4, entry, share)
            scale = builder.fdiv(VECTOR(1.0), builder.load(total))
            with code.each_entry() as entry:
                code.write(4, entry, builder.fmul(code.read(4, entry), scale))

    return types.void(row, scores, types.float32, factors, out), generate


@intrinsic
def softmax_row_backward(
    typing: Any,
    row: Any,
    scores: Any,
    slope: Any,
    weights: Any,
    grad: Any,
    to_entries: Any,
    to_receivers: Any,
) -> Any:
    """From the gradient of the softmax's ``weights`` to that of the summed scores."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = _Row(context, builder, signature.args, args, 3)
        for _ in code.each_group():
            mean, total = code.variables([ZEROS, ZEROS])
            with code.each_entry() as entry:
                terms = code.read(3, entry), code.read(4, entry), builder.load(mean)
                builder.store(code.multiply_add(*terms), mean)
            with code.each_entry() as entry:
                centred = builder.fsub(code.read(4, entry), builder.load(mean))
                value = builder.fmul(code.read(3, entry), centred)
                value = builder.fmul(value, code.find_slopes(code.add_scores(entry)))
                builder.store(builder.fadd(builder.load(total), value), total)
                code.write(5, entry, value)
            code.write(6, code.number, builder.load(total))

    return types.void(row, scores, types.float32, weights, grad, to_entries, to_receivers), generate


class _Row(Code):
    """The other arguments are matrices with a column for each head, and go by their places."""

    def __init__(self, context: Any, builder: Any, kinds: Any, args: Any, matrix: int) -> None:
        super().__init__(context, builder)
        self._kinds, self._args = kinds, args
        columns, self._first, self._end, self.number = cgutils.unpack_tuple(builder, args[0])
        self._columns = self.array(kinds[0][0], columns).data
        parts = cgutils.unpack_tuple(builder, args[1])
        self._scores = [(self.array(kinds[1][k], parts[k]).data, parts[k + 3]) for k in range(3)]
        self._heads = builder.extract_value(self.array(kinds[matrix], args[matrix]).shape, 1)

    def each_group(self) -> Iterator[None]:
        """Of as many heads as a vector holds."""
        for offset, mask in self.each_vector(self._heads):
            self._offset, self._mask = offset, mask
            yield

    @contextmanager
    def each_entry(self) -> Iterator[Any]:
        with cgutils.for_range(self.builder, self._end, start=self._first) as loop:
            yield loop.index

    def read(self, matrix: int, index: Any) -> Any:
        return self.load(self._locate(self._data(matrix), index, self._heads), self._mask)

    def write(self, matrix: int, index: Any, value: Any) -> None:
        self.store(value, self._locate(self._data(matrix), index, self._heads), self._mask)

    def add_scores(self, entry: Any) -> Any:
        builder = self.builder
        column = builder.sext(builder.load(builder.gep(self._columns, [entry])), I64)
        sent, own, of_entry = (
            self.load(self._locate(data, index, stride), self._mask)
            for (data, stride), index in zip(
                self._scores, (column, self.number, entry), strict=True
            )
        )
        return builder.fadd(builder.fadd(sent, own), of_entry)

    def find_slopes(self, scores: Any) -> Any:
        is_positive = self.builder.fcmp_ordered(">", scores, ZEROS)
        return self.builder.select(is_positive, VECTOR(1.0), self.spread(self._args[2]))

    def rectify(self, scores: Any) -> Any:
        return self.builder.fmul(scores, self.find_slopes(scores))

    def exp(self, x: Any) -> Any:
        """For x of at most 0: 2^n times Taylor's series of the rest, to float32's precision."""
        builder, words = self.builder, PLACES.type
        shifted = self.multiply_add(x, self._constant(1 / math.log(2)), VECTOR(ROUNDER))
        rest = x
        for part in LN2_HIGH, LN2_LOW:
            whole = builder.fsub(shifted, VECTOR(ROUNDER))
            rest = self.multiply_add(whole, self._constant(-part), rest)
        series = ZEROS
        for degree in reversed(range(8)):
            series = self.multiply_add(series, rest, self._constant(1 / math.factorial(degree)))
        exponent = builder.add(builder.bitcast(shifted, words), words(127))
        value = builder.fmul(series, builder.bitcast(builder.shl(exponent, words(23)), VECTOR))
        return builder.select(builder.fcmp_ordered("<", x, VECTOR(LEAST_POWER)), ZEROS, value)

    def _constant(self, value: float) -> Any:
        return self.spread(FLOAT(value))

    def _data(self, matrix: int) -> Any:
        return self.array(self._kinds[matrix], self._args[matrix]).data

    def _locate(self, data: Any, index: Any, stride: Any) -> Any:
        return self.run(self.builder.gep(self.at(data, index, stride), [self._offset]), 1)[0]
