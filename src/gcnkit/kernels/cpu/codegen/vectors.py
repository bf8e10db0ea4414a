"""Writing LLVM vector code, which assumes no instruction set.

The vector length and the number of registers follow the CPU. Numbers are computed in float32, and
stored as that or as bfloat16, whose arrays have the type uint16.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic

_FEATURES = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
).split(",")


def _registers() -> tuple[int, int]:
    """Floats in a vector, and vector registers, on the CPU that Numba compiles for."""
    if "+avx512f" in _FEATURES:
        return 16, 32
    if "+avx" in _FEATURES:
        return 8, 16
    return 4, 16 if "+sse2" in _FEATURES else 32


LANES, REGISTERS = _registers()
_HAS_BFLOAT16 = LANES == 16 and "+avx512bf16" in _FEATURES
_IS_AMD = "+sse4a" in _FEATURES
# On Intel's CPUs, a product of pairs is no faster than one in float32.
MULTIPLIES_PAIRS = _HAS_BFLOAT16 and _IS_AMD
# Intel's from Ice Lake on have a first cache of 48 KiB, and a third that is slow to answer.
IS_RECENT_XEON = "+avx512vbmi" in _FEATURES and not _IS_AMD
HAS_MATRIX_UNITS = "+amx-bf16" in _FEATURES
_ROUNDS = _HAS_BFLOAT16 and binding.llvm_version_info >= (20,)  # Older ones call a library.
LINE = 64  # Bytes in a cache line.
I16, I32, I64, FLOAT = ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
VECTOR = ir.VectorType(FLOAT, LANES)
ZEROS = ir.Constant(VECTOR, None)
PLACES = ir.Constant(ir.VectorType(I32, LANES), list(range(LANES)))


@intrinsic
def widened(typing: Any, value: Any) -> Any:
    """A stored number, in float32."""
    return types.float32(value), lambda _, builder, kinds, args: _widen(builder, args[0])


@intrinsic
def stored(typing: Any, value: Any, array: Any) -> Any:
    """A number in the form that ``array`` holds."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return args[0] if array.dtype == types.float32 else _narrow(builder, args[0])

    return array.dtype(types.float32, array), generate


@intrinsic
def fetch_ahead(typing: Any, coming: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        Code(context, builder).fetch_ahead(signature.args[0], args[0], 24)

    return types.void(coming), generate


class _Bfloat(ir.Type):
    """LLVM's type, which llvmlite lacks."""

    def _to_string(self) -> str:
        return "bfloat"


def _like(value: Any, element: Any) -> Any:
    is_vector = isinstance(value.type, ir.VectorType)
    return ir.VectorType(element, value.type.count) if is_vector else element


def _widen(builder: Any, value: Any) -> Any:
    if value.type == _like(value, FLOAT):
        return value
    words = _like(value, I32)
    return builder.bitcast(builder.shl(builder.zext(value, words), words(16)), _like(value, FLOAT))


def _narrow(builder: Any, value: Any) -> Any:
    """To the nearest, and to the even one of two."""
    if _ROUNDS and isinstance(value.type, ir.VectorType):
        return builder.bitcast(builder.fptrunc(value, _like(value, _Bfloat())), _like(value, I16))
    words = _like(value, I32)
    bits = builder.bitcast(value, words)
    odd = builder.and_(builder.lshr(bits, words(16)), words(1))
    rounded = builder.lshr(builder.add(builder.add(bits, odd), words(0x7FFF)), words(16))
    rounded = builder.select(builder.fcmp_unordered("uno", value, value), words(0x7FC0), rounded)
    return builder.trunc(rounded, _like(value, I16))


class Code:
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
        places = (self.builder.gep(pointer, [I64(k * LANES)]) for k in range(count))
        kind = ir.VectorType(pointer.type.pointee, LANES).as_pointer()
        return [self.builder.bitcast(place, kind) for place in places]

    def vectors(self, pointer: Any, row: Any, stride: Any, count: int) -> list[Any]:
        return self.run(self.at(pointer, row, stride), count)

    def variables(self, values: list[Any]) -> list[Any]:
        return [cgutils.alloca_once_value(self.builder, value) for value in values]

    def load(self, place: Any, mask: Any = None) -> Any:
        kind = place.type.pointee
        if kind.element == I32:
            return self.builder.load(place, align=4)
        name, size = ("f32", 4) if kind == VECTOR else ("i16", 2)
        if mask is None:
            return _widen(self.builder, self.builder.load(place, align=size))
        value = self.call(
            f"masked.load.v{LANES}{name}.p0", kind, place, I32(size), mask, kind(None)
        )
        return _widen(self.builder, value)

    def store(self, value: Any, place: Any, mask: Any = None) -> None:
        name, size = ("f32", 4) if place.type.pointee == VECTOR else ("i16", 2)
        value = value if size == 4 else _narrow(self.builder, value)
        if mask is None:
            self.builder.store(value, place, align=size)
        else:
            self.call(
                f"masked.store.v{LANES}{name}.p0", ir.VoidType(), value, place, I32(size), mask
            )

    def prefetch(self, place: Any) -> None:
        place = self.builder.bitcast(place, cgutils.voidptr_t)
        self.call("prefetch.p0", ir.VoidType(), place, I32(0), I32(2), I32(1))

    def fetch_ahead(self, kind: Any, coming: Any, lines: int) -> None:
        """Request some more lines of each range of addresses that `tiles.expect` has noted."""
        builder, ranges = self.builder, self.array(kind, coming).data
        for k in 0, 2:
            cursor, end = (builder.gep(ranges, [I64(k + i)]) for i in (0, 1))
            address = builder.load(cursor)
            with builder.if_then(builder.icmp_unsigned("<", address, builder.load(end))):
                for line in range(lines):
                    self.prefetch(
                        builder.inttoptr(builder.add(address, I64(LINE * line)), cgutils.voidptr_t)
                    )
                builder.store(builder.add(address, I64(LINE * lines)), cursor)

    def add_scaled(self, sums: list[Any], factor: Any, terms: list[Any]) -> None:
        factors = self.spread(factor)
        for total, term in zip(sums, terms, strict=True):
            self.builder.store(self.multiply_add(factors, term, self.builder.load(total)), total)

    def add_pairs(self, sums: list[Any], factor: Any, terms: list[Any]) -> None:
        factors = self.spread(factor)
        for total, term in zip(sums, terms, strict=True):
            added = self.multiply_add_pairs(term, factors, self.builder.load(total))
            self.builder.store(added, total)

    def multiply_add_pairs(self, a: Any, b: Any, total: Any) -> Any:
        """Only where `MULTIPLIES_PAIRS`. LLVM has no portable form of this instruction."""
        return self.call("x86.avx512bf16.dpbf16ps.512", VECTOR, total, a, b)

    def multiply_add(self, a: Any, b: Any, total: Any) -> Any:
        return self.call(f"fmuladd.v{LANES}f32", VECTOR, a, b, total)

    def lanes_sum(self, vector: Any) -> Any:
        while (half := vector.type.count // 2) > 0:
            places = (ir.VectorType(I32, half)(list(range(k, k + half))) for k in (0, half))
            vector = self.builder.fadd(
                *(self.builder.shuffle_vector(vector, vector, p) for p in places)
            )
        return self.builder.extract_element(vector, I32(0))

    def counts(self, vectors: Any, most: int) -> Iterator[int]:
        """A branch for each number of vectors."""
        for count in range(1, most + 1):
            with self.builder.if_then(self.builder.icmp_signed("==", vectors, I64(count))):
                yield count

    @contextmanager
    def set_bits(self, word: Any) -> Iterator[Any]:
        """A loop over the places of a word's ones."""
        builder, left = self.builder, cgutils.alloca_once_value(self.builder, word)
        body, end = builder.append_basic_block("bit"), builder.append_basic_block("bits.end")
        builder.cbranch(builder.icmp_unsigned("!=", word, I64(0)), body, end)
        builder.position_at_end(body)
        bits = builder.load(left)
        yield builder.cttz(bits, cgutils.true_bit)
        rest = builder.and_(bits, builder.sub(bits, I64(1)))
        builder.store(rest, left)
        builder.cbranch(builder.icmp_unsigned("!=", rest, I64(0)), body, end)
        builder.position_at_end(end)

    @contextmanager
    def where_width(self, width: Any, count: int, ragged: bool) -> Iterator[list[Any]]:
        """A branch for widths of ``count`` vectors, the last one full or not; yields the masks."""
        builder = self.builder
        rest = builder.sub(width, I64((count - 1) * LANES))
        if ragged:
            taken = builder.icmp_unsigned("<", builder.sub(rest, I64(1)), I64(LANES - 1))
        else:
            taken = builder.icmp_signed("==", rest, I64(LANES))
        with builder.if_then(taken):
            yield [None] * (count - 1) + [self._first_lanes(rest) if ragged else None]

    def each_vector(self, width: Any) -> Iterator[tuple[Any, Any]]:
        """A loop over a row's whole vectors, and a branch for the rest. Yields offset and mask."""
        builder, rest = self.builder, self.builder.and_(width, I64(LANES - 1))
        whole = builder.sub(width, rest)
        with cgutils.for_range_slice(builder, I64(0), whole, I64(LANES)) as (offset, _):
            yield offset, None
        with builder.if_then(builder.icmp_unsigned("!=", rest, I64(0))):
            yield whole, self._first_lanes(rest)

    def _first_lanes(self, count: Any) -> Any:
        return self.builder.icmp_signed("<", PLACES, self.spread(self.builder.trunc(count, I32)))

    def spread(self, scalar: Any) -> Any:
        empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
        one = self.builder.insert_element(empty, scalar, I32(0))
        return self.builder.shuffle_vector(one, empty, ir.VectorType(I32, LANES)(None))

    def call(self, name: str, result: Any, *args: Any) -> Any:
        kind = ir.FunctionType(result, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, args)
