"""The two inner loops that keep their sums in vector registers.

They are written as LLVM vector code, which names no instruction set. Only the vector length and
the number of sums follow the CPU. The Python loops here run at compile time, and unroll.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic


def _registers() -> tuple[int, int]:
    """Floats in a vector, and vector registers, on the CPU that Numba compiles for."""
    listed = config.CPU_FEATURES
    features = (codegen.get_host_cpu_features() if listed is None else listed).split(",")
    if "+avx512f" in features:
        return 16, 32
    if "+avx" in features:
        return 8, 16
    return 4, 16 if "+sse2" in features else 32


LANES, _REGISTERS = _registers()
BLOCK_ROWS = 6
BLOCK_VECTORS = _REGISTERS // 8  # With six rows, the sums fill three quarters of the registers.
STRIP_VECTORS = 8
AHEAD = 8  # How many neighbours in advance a row is requested from memory.
_LINE = 16  # Floats in a cache line.

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_ZERO = ir.Constant(_VECTOR, None)


@intrinsic
def multiply_block(
    typing: Any, out: Any, out_at: Any, a: Any, a_at: Any, b: Any, b_at: Any, shape: Any, add: Any
) -> Any:
    """One block of a matrix product: ``BLOCK_ROWS`` rows by up to ``BLOCK_VECTORS`` vectors.

    Each ``*_at`` is an offset and then strides, in elements: ``(offset, row)`` for out and b,
    ``(offset, row, column)`` for a. ``shape`` is ``(depth, vectors)``.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = _Code(context, builder)
        (out, (out_row,)), (a, (a_row, a_column)), (b, (b_row,)) = (
            code.operand(signature.args[k], args[k], args[k + 1]) for k in (0, 2, 4)
        )
        depth, vectors = cgutils.unpack_tuple(builder, args[6])
        for count in range(1, BLOCK_VECTORS + 1):
            with builder.if_then(builder.icmp_signed("==", vectors, _I64(count))):
                sums = [code.variables([_ZERO] * count) for _ in range(BLOCK_ROWS)]
                with cgutils.for_range(builder, depth) as loop:
                    factors = code.at(a, loop.index, a_column)
                    terms = [code.load(p) for p in code.vectors(b, loop.index, b_row, count)]
                    for r, row in enumerate(sums):
                        factor = builder.load(code.at(factors, _I64(r), a_row))
                        code.add_scaled(row, factor, terms)
                for r, row in enumerate(sums):
                    places = code.vectors(out, _I64(r), out_row, count)
                    with builder.if_then(args[7]):
                        code.add_scaled(row, ir.FloatType()(1), [code.load(p) for p in places])
                    for total, place in zip(row, places, strict=True):
                        code.store(builder.load(total), place)

    return types.void(out, out_at, a, a_at, b, b_at, shape, types.boolean), generate


@intrinsic
def gather_strip(
    typing: Any, out: Any, out_at: Any, base: Any, base_at: Any, x: Any, x_at: Any, row: Any
) -> Any:
    """``out = base + sum(values[e] * x[columns[e]])``, on up to ``STRIP_VECTORS`` vectors.

    ``out_at`` and ``base_at`` are ``(offset,)``, ``x_at`` is ``(offset, row stride)``, and
    ``row`` is ``(columns, values, first entry, end entry, width)``. Nothing past the width is
    read or written.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = _Code(context, builder)
        (out, _), (base, _), (x, (x_row,)) = (
            code.operand(signature.args[k], args[k], args[k + 1]) for k in (0, 2, 4)
        )
        *arrays, first, end, width = cgutils.unpack_tuple(builder, args[6])
        columns, values = map(code.array, signature.args[6], arrays)
        last = builder.sub(columns.nitems, _I64(1))

        def neighbour(entry: Any, count: int) -> list[Any]:
            column = builder.sext(builder.load(builder.gep(columns.data, [entry])), _I64)
            return code.vectors(x, column, x_row, count)

        for count in range(1, STRIP_VECTORS + 1):
            for ragged in (False, True):
                with code.where_width(width, count, ragged) as masks:
                    sums = code.variables(list(map(code.load, code.run(base, count), masks)))
                    with cgutils.for_range(builder, end, start=first) as loop:
                        soon = builder.add(loop.index, _I64(AHEAD))
                        soon = builder.select(builder.icmp_signed("<", soon, last), soon, last)
                        for place in neighbour(soon, count + ragged)[:: _LINE // LANES]:
                            code.prefetch(place)
                        terms = list(map(code.load, neighbour(loop.index, count), masks))
                        factor = builder.load(builder.gep(values.data, [loop.index]))
                        code.add_scaled(sums, factor, terms)
                    for total, place, mask in zip(sums, code.run(out, count), masks, strict=True):
                        code.store(builder.load(total), place, mask)

    return types.void(out, out_at, base, base_at, x, x_at, row), generate


class _Code:
    """Vector operations on an LLVM builder."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def array(self, kind: Any, value: Any) -> Any:
        return self.context.make_array(kind)(self.context, self.builder, value)

    def operand(self, kind: Any, array: Any, position: Any) -> tuple[Any, list[Any]]:
        offset, *strides = cgutils.unpack_tuple(self.builder, position)
        return self.builder.gep(self.array(kind, array).data, [offset]), strides

    def at(self, pointer: Any, index: Any, stride: Any) -> Any:
        return self.builder.gep(pointer, [self.builder.mul(index, stride)])

    def run(self, pointer: Any, count: int) -> list[Any]:
        """Pointers to ``count`` vectors in a row."""
        places = (self.builder.gep(pointer, [_I64(k * LANES)]) for k in range(count))
        return [self.builder.bitcast(place, _VECTOR.as_pointer()) for place in places]

    def vectors(self, pointer: Any, row: Any, stride: Any, count: int) -> list[Any]:
        return self.run(self.at(pointer, row, stride), count)

    def variables(self, values: list[Any]) -> list[Any]:
        return [cgutils.alloca_once_value(self.builder, value) for value in values]

    def load(self, place: Any, mask: Any = None) -> Any:
        if mask is None:
            return self.builder.load(place, align=4)
        return self._call(f"masked.load.v{LANES}f32.p0", _VECTOR, place, _I32(4), mask, _ZERO)

    def store(self, value: Any, place: Any, mask: Any = None) -> None:
        if mask is None:
            self.builder.store(value, place, align=4)
        else:
            self._call(f"masked.store.v{LANES}f32.p0", ir.VoidType(), value, place, _I32(4), mask)

    def prefetch(self, place: Any) -> None:
        place = self.builder.bitcast(place, cgutils.voidptr_t)
        self._call("prefetch.p0", ir.VoidType(), place, _I32(0), _I32(2), _I32(1))

    def add_scaled(self, sums: list[Any], factor: Any, terms: list[Any]) -> None:
        factors = self._spread(factor)
        for total, term in zip(sums, terms, strict=True):
            operands = factors, term, self.builder.load(total)
            self.builder.store(self._call(f"fmuladd.v{LANES}f32", _VECTOR, *operands), total)

    @contextmanager
    def where_width(self, width: Any, count: int, ragged: bool) -> Iterator[list[Any]]:
        """A branch for widths of ``count`` vectors, the last one full or not; yields the masks."""
        builder = self.builder
        rest = builder.sub(width, _I64((count - 1) * LANES))
        if ragged:
            taken = builder.icmp_unsigned("<", builder.sub(rest, _I64(1)), _I64(LANES - 1))
        else:
            taken = builder.icmp_signed("==", rest, _I64(LANES))
        with builder.if_then(taken):
            lanes = ir.Constant(ir.VectorType(_I32, LANES), list(range(LANES)))
            mask = builder.icmp_signed("<", lanes, self._spread(builder.trunc(rest, _I32)))
            yield [None] * (count - 1) + [mask if ragged else None]

    def _spread(self, scalar: Any) -> Any:
        empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
        one = self.builder.insert_element(empty, scalar, _I32(0))
        return self.builder.shuffle_vector(one, empty, ir.VectorType(_I32, LANES)(None))

    def _call(self, name: str, result: Any, *args: Any) -> Any:
        kind = ir.FunctionType(result, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, args)
