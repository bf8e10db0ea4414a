"""The Numba kernels for sequences: allocate, launch, and add up partial sums."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from gcnkit.kernels.activation import Activation
from gcnkit.kernels.cpu import buffers
from gcnkit.kernels.cpu.codegen.arguments import as_act, as_array, as_tensor, in_order_sum
from gcnkit.kernels.cpu.codegen.simd import BLOCK_ROWS
from gcnkit.kernels.cpu.conv.calls import MEMORY_WORK, norm_backward
from gcnkit.kernels.cpu.conv.tiles import TILE, Array
from gcnkit.kernels.cpu.temporal import frame_kernels, winograd_calls
from gcnkit.kernels.cpu.temporal.frame_kernels import Plan
from gcnkit.kernels.cpu.temporal.frame_units import even_tiles, summing_chunks
from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.kernels.launch import chunks, launch


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, stride: int) -> Tensor:
    sources = _sources(len(x), len(weight), stride)
    if bias is None and winograd_calls.is_quicker(len(x), weight.shape, stride):
        result, _ = _result(len(sources), *x.shape[1:-1], weight.shape[2])
        winograd_calls.convolve(_frames(x), as_array(weight), stride, _frames(result))
        return result
    return _convolve(sources, x, as_array(weight), None if bias is None else as_array(bias))


def convolve_transposed(grad: Tensor, weight: Tensor, frames: int, stride: int) -> Tensor:
    """The gradient of `convolve`'s input, which had ``frames`` frames."""
    if winograd_calls.is_quicker(frames, weight.shape, stride):
        result, _ = _result(frames, *grad.shape[1:-1], weight.shape[1])
        winograd_calls.convolve_transposed(_frames(grad), as_array(weight), stride, _frames(result))
        return result
    readers = _readers(frames, len(weight), stride)
    return _convolve(readers, grad, as_array(weight).transpose(0, 2, 1), None)


def convolve_backward(
    x: Tensor, grad: Tensor, taps: int, stride: int, bias_rows: int
) -> tuple[Tensor, Tensor]:
    """The gradients of `convolve`'s weight and bias."""
    depth, width = x.shape[-1], grad.shape[-1]
    if not bias_rows and winograd_calls.is_quicker(len(x), (taps, depth, width), stride):
        found = winograd_calls.convolve_backward(_frames(x), _frames(grad), taps, stride)
        return as_tensor(found), torch.empty(0, width, device="cpu")
    plan, units = _plan(_sources(len(x), taps, stride), x)
    source, upstream = _with_slack(x), _rows(grad)
    tap_rows = -(-depth // BLOCK_ROWS) * BLOCK_ROWS

    def backward(lo: int, hi: int) -> tuple[Array, Array]:
        sums = buffers.padded(taps * tap_rows, width), np.zeros((bias_rows, width))
        frame_kernels.convolve_backward(
            lo, hi, plan, source, upstream, *sums, *buffers.tiles(TILE, width)
        )
        return sums

    cuts = summing_chunks(units, plan[2], taps * depth * width)
    weights, bias = map(in_order_sum, zip(*launch(backward, cuts), strict=True))
    return as_tensor(weights.reshape(taps, tap_rows, -1)[:, :depth, :width]), as_tensor(bias)


def aggregate(matrix: Csr, x: Tensor, base: Tensor | None) -> Tensor:
    """``base + matrix @ x``, for x of shape (..., nodes, width)."""
    source, arrays, width = _stacks(x), matrix.arrays, x.shape[-1]
    parts = -(-matrix.shape[0] // matrix.shape[1])  # A product reads this many rows as one.
    result, rows = _result(*x.shape[:-2], matrix.shape[0], width, slack=parts * BLOCK_ROWS)
    out = rows.reshape(len(source), matrix.shape[0], width)
    start = (np.zeros((1, 1, width), np.float32), 0) if base is None else (_stacks(base), width)
    cuts = chunks(len(source), MEMORY_WORK * width * len(arrays[1]))
    launch(lambda lo, hi: frame_kernels.aggregate(lo, hi, arrays, source, *start, out), cuts)
    return result


def edge_dot(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    """``left[..., row, :] · right[..., column, :]`` for each entry, summed over the rest."""
    arrays = pattern.starts, pattern.columns, _stacks(left), _stacks(right)

    def add(lo: int, hi: int) -> Array:
        totals = np.zeros(len(pattern.columns))
        frame_kernels.edge_dot(lo, hi, *arrays, totals)
        return totals

    work = MEMORY_WORK * left.shape[-1] * len(pattern.columns)
    return as_tensor(in_order_sum(launch(add, chunks(len(arrays[2]), work))))


def activate(z: Tensor, activation: Activation, residual: Tensor | None) -> Tensor:
    source, act = as_array(z), as_act(activation, z)
    added = source[:0] if residual is None else as_array(residual)
    result, out = _result(*z.shape)
    cuts = chunks(len(z), 4 * MEMORY_WORK * z.shape[1])
    launch(lambda lo, hi: frame_kernels.activate_rows(lo, hi, source, act, added, out), cuts)
    return result


def activate_backward(
    grad: Tensor, z: Tensor, out: Tensor, activation: Activation, with_residual: bool
) -> tuple[Tensor | None, ...]:
    """The gradients of z, the residual, and the norm's weight and bias."""
    (rows, width), source = z.shape, as_array(z)
    to_z, grad_z = _result(rows, width)
    to_residual, grad_residual = _result(rows * with_residual, width)
    arrays = as_array(grad), source, as_array(out), as_act(activation, z), grad_residual, grad_z

    def backward(lo: int, hi: int) -> Array:
        sums = np.zeros((2, width))
        frame_kernels.deactivate_rows(lo, hi, *arrays, sums)
        return sums

    sums = in_order_sum(launch(backward, chunks(rows, 4 * MEMORY_WORK * width)))
    norm = activation.norm
    to_norm = (None, None) if norm is None else norm_backward(norm, source, grad_z, sums)
    return to_z, to_residual if with_residual else None, *to_norm


def _convolve(sources: Array, x: Tensor, weight: Array, bias: Array | None) -> Tensor:
    (taps, depth, width), (plan, units) = weight.shape, _plan(sources, x)
    source, weights = _with_slack(x), buffers.padded(taps * depth, width)
    weights[: taps * depth].reshape(taps, depth, -1)[..., :width] = weight
    shift = np.zeros((1, width), np.float32) if bias is None else bias
    result, out = _result(len(sources), *x.shape[1:-1], width)

    def run(lo: int, hi: int) -> None:
        frame_kernels.convolve(
            lo, hi, plan, source, weights, shift, out, *buffers.tiles(TILE, width)
        )

    launch(run, chunks(units, plan[2] * (weight.size + MEMORY_WORK * (depth + width))))
    return result


def _plan(sources: Array, x: Tensor) -> tuple[Plan, int]:
    """Cut each frame into tiles of about equal size. Also returns the number of units."""
    rows = x.shape[1:-1].numel()
    tile_rows, tiles = even_tiles(rows, TILE)
    return (sources, rows, tile_rows), len(sources) * tiles


@lru_cache(64)
def _sources(frames: int, taps: int, stride: int) -> Array:
    """The frame that each tap reads for each frame of the result, or -1."""
    read = np.arange(0, frames, stride)[:, None] + np.arange(taps) - taps // 2
    return np.where((read >= 0) & (read < frames), read, -1)


@lru_cache(64)
def _readers(frames: int, taps: int, stride: int) -> Array:
    """The frame of the result for which each tap reads each frame of the input, or -1."""
    sources, readers = _sources(frames, taps, stride), np.full((frames, taps), -1)
    frame, tap = np.nonzero(sources >= 0)
    readers[sources[frame, tap], tap] = frame
    return readers


def _result(*shape: int, slack: int = BLOCK_ROWS) -> tuple[Tensor, Array]:
    """An uninitialised tensor whose storage has the slack that a product needs, and its rows."""
    rows = torch.Size(shape[:-1]).numel()
    memory = buffers.matrix(rows + slack, shape[-1])
    memory[rows:] = 0
    return torch.from_numpy(memory).resize_(shape), memory[:rows]


def _with_slack(x: Tensor) -> Array:
    """The rows of x, in memory that goes on for `BLOCK_ROWS` more."""
    needed = (int(x.storage_offset()) + x.numel() + BLOCK_ROWS * x.shape[-1]) * x.element_size()
    if x.is_contiguous() and x.untyped_storage().nbytes() >= needed:
        return _rows(x)
    _, rows = _result(*x.shape)
    rows.reshape(x.shape)[:] = x.numpy(force=True)
    return rows


def _frames(x: Tensor) -> Array:
    return as_array(x).reshape(len(x), -1, x.shape[-1])


def _rows(x: Tensor) -> Array:
    return as_array(x).reshape(-1, x.shape[-1])


def _stacks(x: Tensor) -> Array:
    return as_array(x).reshape(-1, *x.shape[-2:])
