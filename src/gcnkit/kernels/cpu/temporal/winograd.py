"""A convolution in time with fewer products: Winograd's F(4, 5), as in Lavin and Gray 2016.

Four results of a filter of five taps come from a window of eight frames. Window and filter are each
mixed into eight points, the points are multiplied in pairs, and the products are mixed into the
results. That is 8 matrix products for 20. A longer filter, or a strided one, is a sum of such.

Each kernel is serial, owns ``lo`` to ``hi``, and checks nothing. Widths are whole vectors.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.polynomial import polynomial

from gcnkit.kernels.cpu.codegen.jit import kernel, step
from gcnkit.kernels.cpu.codegen.vectors import FLOAT, I64, LANES, ZEROS, Code
from gcnkit.kernels.cpu.conv.tiles import Array, multiply

RESULTS, TAPS, POINTS = 4, 5, 8
_0, _1 = np.int64(0), np.int64(1)  # Numba would compile a step anew for each plain literal.
_NODES = np.array([0, 1, -1, 2, -2, 0.5, -0.5])  # The eighth is infinity.

# The rows of a tile; the number of spans, each of four results; the first frame of each filter's
# first window, and the step between its frames; and the same two for the results.
# A unit of work is one tile of one span.
Plan = tuple[int, int, Array, int, int, int]


def _powers(count: int) -> Array:
    """Evaluates a polynomial of ``count`` coefficients at the points."""
    return np.vstack([polynomial.polyvander(_NODES, count - 1), np.eye(count)[-1]])


def _matrices() -> tuple[Array, Array]:
    """For a window and for a filter. The filter's takes the divisors, so the window's is exact."""
    bases = [polynomial.polyfromroots(np.delete(_NODES, p)) for p in range(len(_NODES))]
    divisors = np.array([*map(polynomial.polyval, _NODES, bases), 1])
    window = np.vstack([np.pad(bases, [(0, 0), (0, 1)]), polynomial.polyfromroots(_NODES)])
    return window, _powers(TAPS) / divisors[:, None]


def _mixer(matrix: Array) -> Any:
    """``out[i] = Σ matrix[i, k] * x[k]``, where each ``out[i]`` and ``x[k]`` is a tile.

    A tile has the shape ``(rows, vectors)``. Each ``*_at`` is ``(offset, stride of tiles, stride of
    rows, first, end)``. Tiles outside ``first`` to ``end`` are read as zeros, and not written.
    """

    @intrinsic
    def mix(typing: Any, out: Any, out_at: Any, x: Any, x_at: Any, shape: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            code = Code(context, builder)
            out, x = (code.operand(signature.args[k], args[k], args[k + 1]) for k in (0, 2))
            rows, vectors = cgutils.unpack_tuple(builder, args[4])

            def place(operand: Any, tile: int) -> tuple[Any, Any]:
                start, (tile_stride, row_stride, first, end) = operand
                start = code.at(code.at(start, row.index, row_stride), vector.index, I64(LANES))
                inside = builder.and_(
                    builder.icmp_signed("<=", first, I64(tile)),
                    builder.icmp_signed(">", end, I64(tile)),
                )
                return code.vectors(start, I64(tile), tile_stride, 1)[0], inside

            with (
                cgutils.for_range(builder, rows) as row,
                cgutils.for_range(builder, vectors) as vector,
            ):
                terms = code.variables([ZEROS] * matrix.shape[1])
                for k, term in enumerate(terms):
                    source, inside = place(x, k)
                    with builder.if_then(inside, likely=True):
                        builder.store(code.load(source), term)
                for i, factors in enumerate(matrix):
                    total = code.variables([ZEROS])
                    for k in np.flatnonzero(factors).tolist():
                        code.add_scaled(total, FLOAT(factors[k]), [builder.load(terms[k])])
                    target, inside = place(out, i)
                    with builder.if_then(inside, likely=True):
                        code.store(builder.load(total[0]), target)

        return types.void(out, out_at, x, x_at, shape), generate

    return mix


_WINDOW, _FILTER = _matrices()
_from_window, _from_filter, _to_filter = _mixer(_WINDOW), _mixer(_FILTER), _mixer(_FILTER.T)
_from_results, _to_results = _mixer(_powers(RESULTS)), _mixer(_powers(RESULTS).T)


@step
def _at(x: Array, first: int, by: int, row: int, column: int) -> tuple[int, ...]:
    """Where a mixer finds ``x[first]``, ``x[first + by]`` and so on, from a row and a column."""
    count, rows, width = x.shape
    inside = -(first // by), -((first - count) // by)
    return ((first * rows + row) * width + column, by * rows * width, width, *inside)


@step
def _whole(x: Array) -> tuple[int, ...]:
    return _at(x, _0, _1, _0, _0)


@step
def _prepare(unit: int, plan: Plan, x: Array, windows: Array, results: Array) -> tuple[Any, ...]:
    """Mix a unit's windows, side by side. Returns its rows, and where its results are."""
    tile_rows, spans, firsts, by, first_result, results_by = plan
    done, row = RESULTS * (unit % spans), unit // spans * tile_rows
    rows, depth = min(tile_rows, x.shape[1] - row), x.shape[2]
    for f in range(len(firsts)):
        x_at = _at(x, firsts[f] + done * by, by, row, _0)
        _from_window(windows, _at(windows, _0, _1, _0, f * depth), x, x_at, (rows, depth // LANES))
    return rows, _at(results, first_result + done * results_by, results_by, row, _0)


@kernel
def mix_filters(filters: Array, points: Array) -> None:
    shape = filters.shape[1], filters.shape[2] // LANES
    _from_filter(points, _whole(points), filters, _whole(filters), shape)


@kernel
def convolve(
    lo: int, hi: int, plan: Plan, x: Array, points: Array, out: Array, windows: Array, tile: Array
) -> None:
    """``points`` are the mixed filters, one below another. The last two are scratch."""
    depth, width, nothing = len(plan[2]) * x.shape[2], out.shape[2], np.zeros(4, np.int64)
    for unit in range(lo, hi):
        rows, out_at = _prepare(unit, plan, x, windows, out)
        for p in range(POINTS):
            multiply(tile[p], windows[p], points[p], rows, depth, width, False, nothing)
        _to_results(out, out_at, tile, _whole(tile), (rows, width // LANES))


@kernel
def convolve_backward(
    lo: int,
    hi: int,
    plan: Plan,
    x: Array,
    grad: Array,
    filters: Array,
    points: Array,
    windows: Array,
    tile: Array,
) -> None:
    """Set ``filters`` to their gradient. ``points`` is scratch too, but must start as zeros."""
    (_, depth, width), nothing = filters.shape, np.zeros(4, np.int64)
    for unit in range(lo, hi):
        rows, grad_at = _prepare(unit, plan, x, windows, grad)
        _from_results(tile, _whole(tile), grad, grad_at, (rows, width // LANES))
        for p in range(POINTS):
            multiply(points[p], windows[p], tile[p], depth, rows, width, True, nothing)
    shape = depth, width // LANES
    _to_filter(filters, _whole(filters), points, _whole(points), shape)
