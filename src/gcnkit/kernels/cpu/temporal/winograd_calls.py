"""Cutting a convolution in time into Winograd's short filters, and launching them.

Sequences are arrays of shape (frames, rows, width), and weights (taps, depth, width).
"""

import numpy as np

from gcnkit.kernels.cpu import buffers
from gcnkit.kernels.cpu.codegen.arguments import in_order_sum
from gcnkit.kernels.cpu.codegen.simd import BLOCK_ROWS
from gcnkit.kernels.cpu.codegen.vectors import LANES
from gcnkit.kernels.cpu.conv.tiles import Array
from gcnkit.kernels.cpu.temporal import winograd
from gcnkit.kernels.cpu.temporal.frame_units import even_tiles, summing_chunks
from gcnkit.kernels.cpu.temporal.winograd import POINTS, RESULTS, TAPS, Plan
from gcnkit.kernels.launch import chunks, launch

TILE = 8 * BLOCK_ROWS  # Half the usual rows, as a unit has a tile for each point.


def is_quicker(frames: int, shape: tuple[int, ...], stride: int) -> bool:
    """Whether a weight of this shape fits the kernels, and they save a quarter of the products."""
    (taps, depth, width), results = shape, -(-frames // stride)
    products = len(_filters(taps, stride)) * POINTS * -(-results // RESULTS)
    return depth % LANES == width % LANES == 0 and 4 * products <= 3 * results * min(taps, frames)


def convolve(x: Array, weight: Array, stride: int, out: Array) -> None:
    filters = _filters(len(weight), stride)
    firsts = [taps[0] - len(weight) // 2 for taps in filters]
    _convolve(*_plan(firsts, stride, out), x, weight, filters, out)


def convolve_transposed(grad: Array, weight: Array, stride: int, out: Array) -> None:
    """Frames that are a stride apart were read by the same taps, which now run backward."""
    middle, every = len(weight) // 2, _filters(len(weight), stride)
    for frame in range(min(stride, len(out))):
        filters = [taps[::-1] for taps in every if (frame + middle - taps[0]) % stride == 0]
        firsts = [(frame + middle - taps[0]) // stride for taps in filters]
        plan, units = _plan(firsts, 1, out, frame, stride)
        _convolve(plan, units, grad, weight.transpose(0, 2, 1), filters, out)


def convolve_backward(x: Array, grad: Array, count: int, stride: int) -> Array:
    """The gradient of `convolve`'s weight, which has ``count`` taps."""
    filters, depth, width = _filters(count, stride), x.shape[2], grad.shape[2]
    plan, units = _plan([taps[0] - count // 2 for taps in filters], stride, grad)
    stacked = len(filters) * depth

    def backward(lo: int, hi: int) -> Array:
        sums = np.empty((TAPS, stacked, width), np.float32)
        scratch = _points(stacked, width), *_tiles(stacked, width)
        winograd.convolve_backward(lo, hi, plan, x, grad, sums, *scratch)
        return sums

    sums = in_order_sum(launch(backward, summing_chunks(units, plan[0], POINTS * stacked * width)))
    out = np.empty((count, depth, width), np.float32)
    for f, taps in enumerate(filters):
        out[taps] = sums[: len(taps), f * depth : (f + 1) * depth]
    return out


def _convolve(
    plan: Plan, units: int, x: Array, weight: Array, filters: list[range], out: Array
) -> None:
    _, depth, width = weight.shape
    stacked = len(filters) * depth
    weights, points = np.zeros((TAPS, stacked, width), np.float32), _points(stacked, width)
    for f, taps in enumerate(filters):
        weights[: len(taps), f * depth : (f + 1) * depth] = weight[taps]
    winograd.mix_filters(weights, points)

    def run(lo: int, hi: int) -> None:
        winograd.convolve(lo, hi, plan, x, points, out, *_tiles(stacked, width))

    launch(run, chunks(units, plan[0] * POINTS * stacked * width))


def _filters(taps: int, stride: int) -> list[range]:
    """The taps of each short filter, which lie a stride apart."""
    phases = (range(phase, taps, stride) for phase in range(min(stride, taps)))
    return [phase[k : k + TAPS] for phase in phases for k in range(0, len(phase), TAPS)]


def _plan(
    firsts: list[int], by: int, results: Array, first_result: int = 0, results_by: int = 1
) -> tuple[Plan, int]:
    """Also returns the number of units."""
    tile_rows, tiles = even_tiles(results.shape[1], TILE)
    spans = len(range(first_result, len(results), RESULTS * results_by))
    return (tile_rows, spans, np.array(firsts), by, first_result, results_by), spans * tiles


def _points(rows: int, width: int) -> Array:
    """A padded matrix of zeros for each point."""
    rows += -rows % BLOCK_ROWS
    return buffers.padded(POINTS * rows, width).reshape(POINTS, rows, -1)


def _tiles(*widths: int) -> list[Array]:
    return [tile.reshape(POINTS, TILE, -1) for tile in buffers.tiles(POINTS * TILE, *widths)]
