"""The inner loops of a dense product, an aggregation and an activation, in vector registers.

The Python loops here run at compile time, and unroll.
"""

import math
from itertools import product
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gcnkit.kernels.cpu.codegen.vectors import (
    FLOAT,
    I32,
    I64,
    IS_RECENT_XEON,
    LANES,
    LINE,
    PLACES,
    REGISTERS,
    ZEROS,
    Code,
)
from gcnkit.kernels.cpu.conv.masks import kept

BLOCK_ROWS = 6
BLOCK_VECTORS = REGISTERS // 8  # With six rows, the sums fill three quarters of the registers.
STRIP_VECTORS = 8
LONG_STRIP = REGISTERS // 2  # Vectors. Only whole strips are this long, which saves compiling.
# Neighbours by which a row is requested in advance. Shorter vectors make each of them quicker.
AHEAD = 16 if IS_RECENT_XEON or LANES == 8 else 8


@intrinsic
def multiply_block(
    typing: Any, out: Any, out_at: Any, a: Any, a_at: Any, b: Any, b_at: Any, shape: Any, add: Any
) -> Any:
    """One block of a matrix product: ``BLOCK_ROWS`` rows by up to ``BLOCK_VECTORS`` vectors.

    Each ``*_at`` is an offset and then strides, in elements: ``(offset, row)`` for out and b,
    ``(offset, row, column)`` for a. ``shape`` is ``(depth, vectors)``. Where a and b are
    uint32, each element is two bfloat16 terms.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = Code(context, builder)
        (out, (out_row,)), (a, (a_row, a_column)), (b, (b_row,)) = (
            code.operand(signature.args[k], args[k], args[k + 1]) for k in (0, 2, 4)
        )
        depth, vectors = cgutils.unpack_tuple(builder, args[6])
        paired = signature.args[2].dtype == types.uint32
        for count in range(1, BLOCK_VECTORS + 1):
            with builder.if_then(builder.icmp_signed("==", vectors, I64(count))):
                sums = [code.variables([ZEROS] * count) for _ in range(BLOCK_ROWS)]
                with cgutils.for_range(builder, depth) as loop:
                    factors = code.at(a, loop.index, a_column)
                    terms = [code.load(p) for p in code.vectors(b, loop.index, b_row, count)]
                    for r, row in enumerate(sums):
                        factor = builder.load(code.at(factors, I64(r), a_row))
                        (code.add_pairs if paired else code.add_scaled)(row, factor, terms)
                for r, row in enumerate(sums):
                    places = code.vectors(out, I64(r), out_row, count)
                    with builder.if_then(args[7]):
                        code.add_scaled(row, FLOAT(1), [code.load(p) for p in places])
                    for total, place in zip(row, places, strict=True):
                        code.store(builder.load(total), place)

    return types.void(out, out_at, a, a_at, b, b_at, shape, types.boolean), generate


@intrinsic
def gather_strip(
    typing: Any, out: Any, out_at: Any, base: Any, base_at: Any, x: Any, x_at: Any, row: Any
) -> Any:
    """``out = base + sum(values[e] * x[columns[e]])``, on up to ``STRIP_VECTORS`` vectors.

    ``out_at`` and ``base_at`` are ``(offset,)``, ``x_at`` is ``(offset, row stride)``, and
    ``row`` is ``(columns, values, first entry, end entry, width, offset, stride)``, whose last two
    say where an entry's value lies. Nothing past the width is read or written.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = Code(context, builder)
        (out, _), (base, _), (x, (x_row,)) = (
            code.operand(signature.args[k], args[k], args[k + 1]) for k in (0, 2, 4)
        )
        *arrays, first, end, width, offset, stride = cgutils.unpack_tuple(builder, args[6])
        columns, values = map(code.array, signature.args[6], arrays)
        factors = builder.gep(values.data, [offset])
        last = builder.sub(columns.nitems, I64(1))
        step = 8 * LINE // (LANES * signature.args[4].dtype.bitwidth)

        def neighbour(entry: Any, count: int) -> list[Any]:
            column = builder.sext(builder.load(builder.gep(columns.data, [entry])), I64)
            return code.vectors(x, column, x_row, count)

        widths = {(LONG_STRIP, False), *product(range(1, STRIP_VECTORS + 1), (False, True))}
        for count, ragged in sorted(widths):
            with code.where_width(width, count, ragged) as masks:
                sums = code.variables(list(map(code.load, code.run(base, count), masks)))
                with cgutils.for_range(builder, end, start=first) as loop:
                    soon = builder.add(loop.index, I64(AHEAD))
                    soon = builder.select(builder.icmp_signed("<", soon, last), soon, last)
                    for place in neighbour(soon, count + ragged)[::step]:
                        code.prefetch(place)
                    terms = list(map(code.load, neighbour(loop.index, count), masks))
                    factor = builder.load(code.at(factors, loop.index, stride))
                    code.add_scaled(sums, factor, terms)
                for total, place, mask in zip(sums, code.run(out, count), masks, strict=True):
                    code.store(builder.load(total), place, mask)

    return types.void(out, out_at, base, base_at, x, x_at, row), generate


@intrinsic
def dot_strip(typing: Any, a: Any, a_at: Any, b: Any, b_at: Any, width: Any) -> Any:
    """The dot product of ``width`` elements, which start at ``(offset,)`` in each array."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        code = Code(context, builder)
        rows = [code.operand(signature.args[k], args[k], args[k + 1])[0] for k in (0, 2)]
        (total,) = code.variables([ZEROS])
        for j, inside in code.each_vector(args[4]):
            left, right = (code.load(code.run(builder.gep(row, [j]), 1)[0], inside) for row in rows)
            builder.store(code.multiply_add(left, right, builder.load(total)), total)
        return code.lanes_sum(builder.load(total))

    return types.float32(a, a_at, b, b_at, types.int64), generate


@intrinsic
def copy_strip(typing: Any, out: Any, out_at: Any, x: Any, x_at: Any, width: Any) -> Any:
    """For a few elements, on which a loop would spend most of its time starting."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = Code(context, builder)
        rows = [code.operand(signature.args[k], args[k], args[k + 1])[0] for k in (0, 2)]
        for j, inside in code.each_vector(args[4]):
            to, source = (code.run(builder.gep(row, [j]), 1)[0] for row in rows)
            code.store(code.load(source, inside), to, inside)

    return types.void(out, out_at, x, x_at, types.int64), generate


@intrinsic
def activate_row(
    typing: Any, h: Any, h_at: Any, z: Any, z_at: Any, norm: Any, relu: Any, mask: Any
) -> Any:
    """``norm`` is each column's mean, scale and shift; ``mask`` is the row's key, cut and gain."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        code = Code(context, builder)
        (h, _), (z, _) = (code.operand(signature.args[k], args[k], args[k + 1]) for k in (0, 2))
        norm = list(map(code.array, signature.args[4], cgutils.unpack_tuple(builder, args[4])))
        key, cut, gain = cgutils.unpack_tuple(builder, args[6])
        # Nothing is at or below NaN.
        floor = code.spread(builder.select(args[5], FLOAT(0), FLOAT(math.nan)))
        with builder.if_else(builder.icmp_unsigned("!=", cut, I32(0))) as branches:
            for branch, drops in zip(branches, (True, False), strict=True):
                with branch:
                    for j, inside in code.each_vector(norm[0].nitems):
                        out, *places = (
                            code.run(builder.gep(row, [j]), 1)[0]
                            for row in (h, z, *(array.data for array in norm))
                        )
                        value, mean, scale, shift = (code.load(p, inside) for p in places)
                        value = code.multiply_add(builder.fsub(value, mean), scale, shift)
                        alive = builder.fcmp_unordered(">", value, floor)
                        if drops:
                            columns = builder.add(code.spread(builder.trunc(j, I32)), PLACES)
                            alive = builder.and_(alive, kept(code, key, columns, cut))
                            value = builder.fmul(value, code.spread(gain))
                        code.store(builder.select(alive, value, ZEROS), out, inside)

    return types.void(h, h_at, z, z_at, norm, types.boolean, mask), generate
