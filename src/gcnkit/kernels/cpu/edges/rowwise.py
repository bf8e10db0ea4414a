"""Steps on one row of scratch, in vector code that costs nothing to start on a narrow row.

Each is called as ``step(width, number, (out, offset), (array, offset), ...)``.
"""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gcnkit.kernels.cpu.codegen.vectors import ZEROS, Code


def _rowwise(formula: Callable[..., Any]) -> Any:
    """``out = formula(code, number, out, *others)``. What the formula doesn't use isn't loaded."""

    def step(typing: Any, width: Any, number: Any, *rows: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            code, starts = Code(context, builder), []
            for kind, row in zip(rows, cgutils.unpack_tuple(builder, args[2]), strict=True):
                array, offset = cgutils.unpack_tuple(builder, row)
                starts.append(builder.gep(code.array(kind[0], array).data, [offset]))
            for j, inside in code.each_vector(args[0]):
                places = [code.run(builder.gep(start, [j]), 1)[0] for start in starts]
                vectors = [code.load(place, inside) for place in places]
                code.store(formula(code, code.spread(args[1]), *vectors), places[0], inside)

        return types.void(types.int64, types.float32, types.StarArgTuple(rows)), generate

    step.__name__ = step.__qualname__ = formula.__name__
    return intrinsic(step)


def _choose(code: Code, sign: Any, positive: Any, otherwise: Any) -> Any:
    """A NaN counts as positive, so that it shows."""
    return code.builder.select(code.builder.fcmp_unordered(">", sign, ZEROS), positive, otherwise)


@_rowwise
def fill(code: Code, number: Any, out: Any) -> Any:
    return number


@_rowwise
def set_scaled(code: Code, number: Any, out: Any, a: Any) -> Any:
    return code.builder.fmul(number, a)


@_rowwise
def set_sum(code: Code, number: Any, out: Any, a: Any, b: Any) -> Any:
    return code.builder.fadd(a, b)


@_rowwise
def add_scaled(code: Code, number: Any, out: Any, a: Any) -> Any:
    return code.multiply_add(number, a, out)


@_rowwise
def add_product(code: Code, number: Any, out: Any, a: Any, b: Any) -> Any:
    return code.multiply_add(a, b, out)


@_rowwise
def set_product(code: Code, number: Any, out: Any, a: Any, b: Any) -> Any:
    return code.builder.fmul(a, b)


@_rowwise
def add_rectified(code: Code, number: Any, out: Any, a: Any) -> Any:
    return code.builder.fadd(out, _choose(code, a, a, ZEROS))


@_rowwise
def keep_where_positive(code: Code, number: Any, out: Any, a: Any) -> Any:
    """``a`` where out is positive."""
    return _choose(code, out, a, ZEROS)


@_rowwise
def leak(code: Code, slope: Any, out: Any, sign: Any) -> Any:
    return _choose(code, sign, out, code.builder.fmul(slope, out))
