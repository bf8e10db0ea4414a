"""The compiled kernels for sequences. Each is serial, owns ``lo`` to ``hi``, and checks nothing.

A sequence is a matrix whose rows run over frames, then clips, then nodes. A step in time is
therefore a fixed number of rows, and a convolution in time reads its input where it lies.
"""

import numpy as np

from gcnkit.kernels.cpu.codegen.jit import kernel
from gcnkit.kernels.cpu.codegen.simd import BLOCK_ROWS, BLOCK_VECTORS, multiply_block
from gcnkit.kernels.cpu.codegen.vectors import LANES
from gcnkit.kernels.cpu.conv.tiles import (
    TILE,
    ZERO,
    Act,
    Array,
    Sparse,
    activate,
    add_sums,
    copy_columns,
    deactivate,
    dot,
    gather,
)

# For each frame of the result, the frame that each tap reads, or -1 where that is padding;
# the rows of a frame; and the rows of a tile. A unit of work is one tile of one frame.
Plan = tuple[Array, int, int]
PANEL = BLOCK_VECTORS * LANES


@kernel
def convolve(
    lo: int, hi: int, plan: Plan, x: Array, weights: Array, bias: Array, out: Array, tile: Array
) -> None:
    """``out[t] = Σ x[sources[t, k]] @ weights[k] + bias``, with the bias's rows taken in turn.

    Whole blocks are read, so ``x`` must be followed by `BLOCK_ROWS` rows of any contents.
    """
    sources, frame_rows, tile_rows = plan
    depth, width = x.shape[1], out.shape[1]
    for unit in range(lo, hi):
        frame, first = unit % len(sources), unit // len(sources) * tile_rows
        rows, started = min(tile_rows, frame_rows - first), False
        for k in range(sources.shape[1]):
            if sources[frame, k] < 0:
                continue
            start = sources[frame, k] * frame_rows + first
            for j in range(0, width, PANEL):
                shape = depth, min(BLOCK_VECTORS, (width - j + LANES - 1) // LANES)
                weights_at = k * depth * weights.shape[1] + j, weights.shape[1]
                for i in range(0, rows, BLOCK_ROWS):
                    tile_at = i * tile.shape[1] + j, tile.shape[1]
                    x_at = (start + i) * depth, depth, np.int64(1)
                    multiply_block(tile, tile_at, x, x_at, weights, weights_at, shape, started)
            started = True
        node = np.uint64(first % len(bias))
        for r in range(rows):
            row = np.uint64(frame * frame_rows + first + r)
            for j in range(width):
                out[row, j] = (tile[r, j] if started else ZERO) + bias[node, j]
            node = np.uint64(0 if node + 1 == len(bias) else node + np.uint64(1))


@kernel
def convolve_backward(
    lo: int, hi: int, plan: Plan, x: Array, grad: Array, weights: Array, bias: Array, tile: Array
) -> None:
    """Add the gradients of `convolve`'s parameters to ``weights`` and ``bias``.

    Each tap has whole blocks of rows in ``weights``. ``bias`` has no rows if it isn't wanted.
    """
    sources, frame_rows, tile_rows = plan
    depth, width = x.shape[1], grad.shape[1]
    tap_rows = len(weights) // sources.shape[1]
    for unit in range(lo, hi):
        frame, first = unit % len(sources), unit // len(sources) * tile_rows
        rows = min(tile_rows, frame_rows - first)
        copy_columns(
            tile, np.int64(0), grad[frame * frame_rows + first :], np.int64(0), rows, width
        )
        for r in range(rows if len(bias) else 0):
            node = np.uint64((first + r) % len(bias))
            for j in range(width):
                bias[node, j] += tile[r, j]
        for j in range(0, width, PANEL):
            shape = rows, min(BLOCK_VECTORS, (width - j + LANES - 1) // LANES)
            tile_at = j, tile.shape[1]
            for k in range(sources.shape[1]):
                start = sources[frame, k] * frame_rows + first
                for i in range(0, depth if sources[frame, k] >= 0 else 0, BLOCK_ROWS):
                    weights_at = (k * tap_rows + i) * weights.shape[1] + j, weights.shape[1]
                    x_at = start * depth + i, np.int64(1), depth
                    multiply_block(weights, weights_at, x, x_at, tile, tile_at, shape, True)


@kernel
def aggregate(
    lo: int, hi: int, matrix: Sparse, x: Array, base: Array, base_row: int, out: Array
) -> None:
    """``out[i] = base[i] + matrix @ x[i]``. With a ``base_row`` of 0, the base is one row."""
    for i in range(lo, hi):
        start, rows, no_order = np.int64(0), out.shape[1], matrix[1][:0]
        gather(
            out[i], matrix, start, rows, start, no_order, x[i], base[i if base_row else 0], base_row
        )


@kernel
def edge_dot(
    lo: int, hi: int, starts: Array, columns: Array, left: Array, right: Array, totals: Array
) -> None:
    """Add ``left[i, row] · right[i, column]`` to each entry's total."""
    for i in range(lo, hi):
        rows, others = left[i], right[i]
        for r in range(len(rows)):
            for entry in range(starts[r], starts[r + 1]):
                totals[entry] += dot(rows, r, others, columns[entry])


@kernel
def activate_rows(lo: int, hi: int, z: Array, act: Act, residual: Array, out: Array) -> None:
    """``out = act(z)``, or ``relu(act(z) + residual)`` where the residual has rows."""
    for first in range(lo, hi, TILE):
        end = min(first + TILE, hi)
        activate(out[first:end], z[first:end], first, act)
        for r in range(np.uint64(first), np.uint64(end if len(residual) else first)):
            for j in range(z.shape[1]):
                value = out[r, j] + residual[r, j]
                out[r, j] = ZERO if value <= 0 else value


@kernel
def deactivate_rows(
    lo: int,
    hi: int,
    grad: Array,
    z: Array,
    out: Array,
    act: Act,
    grad_residual: Array,
    grad_z: Array,
    sums: Array,
) -> None:
    """Back through `activate_rows`, as far as the norm; ``sums`` get what its gradient needs."""
    for first in range(lo, hi, TILE):
        end = min(first + TILE, hi)
        for r in range(np.uint64(first), np.uint64(end if len(grad_residual) else first)):
            for j in range(z.shape[1]):
                value = grad[r, j]
                grad_residual[r, j] = ZERO if out[r, j] <= 0 else value
        upstream = grad_residual if len(grad_residual) else grad
        deactivate(grad_z[first:end], upstream[first:end], out[first:end], first, act)
        add_sums(sums, grad_z[first:end], z[first:end], act[0])
