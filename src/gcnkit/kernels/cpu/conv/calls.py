"""The Numba kernels as `FusedKernels`: allocate, launch, and add up partial sums."""

import numpy as np
import torch
from torch import Tensor

from gcnkit.kernels.activation import Activation, Dropout, Norm
from gcnkit.kernels.backend import ConvGradients
from gcnkit.kernels.cpu import buffers
from gcnkit.kernels.cpu.codegen.arguments import (
    as_act,
    as_array,
    as_halves,
    as_mask,
    as_pairs,
    as_tensor,
    as_woven,
    in_order_sum,
)
from gcnkit.kernels.cpu.codegen.vectors import MULTIPLIES_PAIRS
from gcnkit.kernels.cpu.conv import kernels, loss_kernels, matrix_units
from gcnkit.kernels.cpu.conv.bf16_gemm import HALVES
from gcnkit.kernels.cpu.conv.tiles import TILE, Array, Sparse
from gcnkit.kernels.cpu.graph.visits import has_plan, visit_matrix
from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.kernels.launch import chunks, launch

# What a number costs when it comes from memory, in multiply-adds of a dense product.
MEMORY_WORK = 12
EXP_WORK = 80
CHUNK_ROWS = 4 * TILE  # A chunk clears partial sums of its own, so it should add several tiles.

_STORED = {torch.float32: np.float32, torch.bfloat16: np.uint16}
_NO_MATRIX = np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32)
_NO_ROWS = np.zeros((0, 0), np.float32)


def aggregate(matrix: Csr, x: Tensor, bias: Tensor | None) -> Tensor:
    source, base = as_array(x), _bias(bias, x.shape[1])
    out = base if base.ndim == 2 else buffers.matrix(matrix.shape[0], x.shape[1], source.dtype)
    _aggregate(matrix, source, base if base is out else base[None], out)
    return as_tensor(out)


def conv(
    matrix: Csr | None,
    z: Tensor,
    activation: Activation,
    weight: Tensor | None,
    skip: Tensor | None,
    bias: Tensor | None,
    dtype: torch.dtype,
) -> Tensor:
    (rows, depth), (sent_width, own_width) = z.shape, _widths(weight, skip)
    source, act, width = as_array(z), as_act(activation, z), sent_width + own_width
    shift, kind = _bias(bias, max(sent_width, own_width)), _STORED[dtype]
    own = buffers.matrix(rows, own_width, kind)
    sent = buffers.matrix(rows, sent_width, kind, brief=True)
    stacked = _stacked(weight, skip).T
    if _takes_matrix_units(z):
        weights, halves = as_halves(stacked), None
    elif _takes_pairs(z):
        weights, halves = None, (as_woven(stacked), as_pairs(stacked))
    else:
        weights, halves = buffers.padded_copy(stacked), None

    def project(lo: int, hi: int) -> None:
        if weights is not None and _takes_matrix_units(z):
            matrix_units.project(lo, hi, source, act, weights, shift, sent, own)
            return
        if halves is None:
            h, product = buffers.tiles(TILE, depth, width)
        else:
            product, h = buffers.tiles(TILE, _whole_vectors(width), halves=(depth,))
        kernels.project(lo, hi, source, act, weights, shift, sent, own, (h, product), halves)

    launch(
        project, chunks(rows, depth * width + MEMORY_WORK * (depth + width), least_rows=CHUNK_ROWS)
    )
    if matrix is None:
        return as_tensor(own)
    out = buffers.matrix(rows, sent_width, kind) if skip is None else own
    _aggregate(matrix, sent, shift[None] if skip is None else own, out)
    return as_tensor(out)


def conv_backward(
    matrix: Csr | None,
    z: Tensor,
    activation: Activation,
    weight: Tensor | None,
    skip: Tensor | None,
    grad: Tensor,
    to_input: bool,
    to_bias: bool,
) -> ConvGradients:
    z = z.contiguous()  # Or each pass below would copy a strided one.
    source = as_array(z)
    grad_z = buffers.matrix(len(z) * to_input, z.shape[1], source.dtype)
    found, norm_sums, _ = _pass_back(matrix, z, activation, weight, skip, grad, to_bias, grad_z)
    if to_input and activation.norm is not None:
        to_weight, to_shift = norm_backward(activation.norm, source, grad_z, norm_sums)
        found = found._replace(norm_weight=to_weight, norm_bias=to_shift)
    return found._replace(z=as_tensor(grad_z)) if to_input else found


def conv_backward_to_origin(
    matrix: Csr | None,
    z: Tensor,
    activation: Activation,
    weight: Tensor | None,
    skip: Tensor | None,
    grad: Tensor,
    to_bias: bool,
    origin: Tensor,
) -> tuple[ConvGradients, Tensor, Tensor]:
    """The weights' and the bias's gradients; the sums for `Norm.backward`; and ``g.T @ origin``.

    Here g, which is never stored, is the gradient of the norm's output. All are in float32.
    """
    nowhere = buffers.matrix(0, z.shape[1])
    found, sums, products = _pass_back(
        matrix, z, activation, weight, skip, grad, to_bias, nowhere, as_array(origin)
    )
    return found, torch.from_numpy(sums), as_tensor(products[: z.shape[1], : origin.shape[1]])


def _pass_back(
    matrix: Csr | None,
    z: Tensor,
    activation: Activation,
    weight: Tensor | None,
    skip: Tensor | None,
    grad: Tensor,
    to_bias: bool,
    grad_z: Array,
    origin: Array = _NO_ROWS,
) -> tuple[ConvGradients, Array, Array]:
    (rows, depth), widths, stacked = z.shape, _widths(weight, skip), _stacked(weight, skip)
    source, act, width, given = as_array(z), as_act(activation, z), sum(widths), as_array(grad)
    to_input, features = bool(len(grad_z) or len(origin)), origin.shape[1]
    zeros = np.zeros((1, width), np.float32)
    upstream = *_prepare_gather(matrix, given, grad_z), given, widths, zeros
    room = _whole_vectors(width) if _takes_pairs(z) else width
    forms: tuple[Array, ...]
    if _takes_matrix_units(z):
        forms = (as_halves(stacked),)
    elif _takes_pairs(z):
        forms = as_woven(stacked.T), as_pairs(stacked)
    else:
        forms = buffers.padded_copy(stacked.T), buffers.padded_copy(stacked)

    def backward(lo: int, hi: int) -> tuple[Array, ...]:
        bias = np.zeros(given.shape[1] * to_bias)
        origin_sums = buffers.padded(depth, features) if len(origin) else _NO_ROWS
        sums = buffers.padded(depth, room), bias, np.zeros((2, depth)), origin_sums
        if _takes_matrix_units(z):
            matrix_units.conv_backward(lo, hi, upstream, source, act, forms[0], grad_z, sums)
            return sums
        widths_of_dh = (depth * to_input,) * 2
        if _takes_pairs(z):
            dh, spare, h_pairs, dt_pairs, h, dt, woven = buffers.tiles(
                TILE, *widths_of_dh, depth, width, halves=(depth, width, width)
            )
            halves = *forms, woven, h_pairs.view(np.uint32), dt_pairs.view(np.uint32)
            plain = origins = None
        else:
            dh, spare, h, dt, x = buffers.tiles(TILE, *widths_of_dh, depth, width, features)
            plain, origins, halves = forms, (origin, x), None
        tiles = h, dt, (dh, spare), np.empty(depth, np.uint64)
        kernels.conv_backward(
            lo, hi, upstream, source, act, plain, grad_z, origins, sums, tiles, halves
        )
        return sums

    row_work = depth * ((1 + to_input) * width + features) + MEMORY_WORK * (depth + width)
    starts = None if matrix is None else matrix.transposed.pattern.starts
    partial_size = depth * (width + features)
    cuts = chunks(rows, row_work, starts, MEMORY_WORK * widths[0], partial_size, CHUNK_ROWS)
    weights, bias, *others = map(in_order_sum, zip(*launch(backward, cuts), strict=True))
    found = ConvGradients(
        z=None,
        weight=None if weight is None else as_tensor(weights[:depth, : widths[0]].T),
        skip=None if skip is None else as_tensor(weights[:depth, widths[0] : width].T),
        bias=as_tensor(bias) if to_bias else None,
        norm_weight=None,
        norm_bias=None,
    )
    return found, others[0], others[1]


def edge_dot(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    out, work = np.empty(len(pattern.columns), np.float32), MEMORY_WORK * left.shape[1]
    arrays = pattern.starts, pattern.columns, as_array(left), as_array(right), out
    launch(
        lambda lo, hi: kernels.edge_dot(lo, hi, *arrays), chunks(len(left), work, arrays[0], work)
    )
    return torch.from_numpy(out)


def column_sums(z: Tensor) -> Tensor:
    return as_tensor(_column_sums(z)[0])


def moments(z: Tensor) -> tuple[Tensor, Tensor]:
    mean, square = _column_sums(z) / len(z)
    return as_tensor(mean), as_tensor(np.maximum(square - mean**2, 0))


def drop_entries(matrix: Csr, dropout: Dropout) -> Tensor:
    arrays, rows = matrix.arrays, matrix.shape[0]
    out, mask = np.empty_like(arrays[2]), as_mask(dropout, rows)
    cuts = chunks(rows, MEMORY_WORK, arrays[0], MEMORY_WORK)
    launch(lambda lo, hi: kernels.drop_entries(lo, hi, arrays, mask, out), cuts)
    return torch.from_numpy(out)


def cross_entropy(logits: Tensor, targets: Array, with_grad: bool) -> tuple[Tensor, Tensor]:
    """The mean loss of the rows whose target isn't negative, and its gradient if that is wanted."""
    source, (rows, classes) = as_array(logits), logits.shape
    count = max(int(np.count_nonzero(targets >= 0)), 1)
    grad, share = buffers.matrix(rows * with_grad, classes, brief=True), np.float32(1 / count)
    cuts = chunks(rows, EXP_WORK * classes * count // rows)
    sums = launch(
        lambda lo, hi: loss_kernels.cross_entropy(lo, hi, source, targets, share, grad), cuts
    )
    loss = torch.tensor(sum(sums) / count, dtype=torch.float32, device="cpu")
    return loss, torch.from_numpy(grad)


def scaled(grad: Tensor, scale: Tensor) -> Tensor:
    """`cross_entropy`'s gradient times ``scale``, moved to the room that the logits have left."""
    source, factor, out = as_array(grad), as_array(scale), buffers.matrix(*grad.shape)
    cuts = chunks(len(out), MEMORY_WORK * out.shape[1])
    launch(lambda lo, hi: np.multiply(source[lo:hi], factor, out[lo:hi]), cuts)
    return torch.from_numpy(out)


def best_columns(logits: Tensor) -> Tensor:
    source, out = as_array(logits), np.empty(len(logits), np.int64)
    cuts = chunks(len(out), 2 * MEMORY_WORK * source.shape[1])
    launch(lambda lo, hi: loss_kernels.best_columns(lo, hi, source, out), cuts)
    return torch.from_numpy(out)


def _aggregate(matrix: Csr, x: Array, base: Array, out: Array) -> None:
    visits, work = visit_matrix(matrix), MEMORY_WORK * x.shape[1]
    arrays = visits[1:], visits.rows, x, base, x.shape[1] if base is out else 0, out
    cuts = chunks(len(out), work, visits.starts, work)
    launch(lambda lo, hi: kernels.aggregate(lo, hi, *arrays), cuts)


def _prepare_gather(matrix: Csr | None, grad: Array, room: Array) -> tuple[Sparse, Array]:
    """What the backward pass gathers by, and from. ``room`` is written only behind its reading."""
    if matrix is None:
        return _NO_MATRIX, grad
    transposed = matrix.transposed
    if not has_plan(transposed.pattern) or grad.dtype != np.float32:
        return transposed.arrays, grad
    # Rows are visited in another order than the tiles have, so that takes a pass of its own.
    is_alike = (room.shape, room.dtype) == (grad.shape, grad.dtype)
    sums = room if is_alike else buffers.matrix(len(grad), grad.shape[1], brief=True)
    _aggregate(transposed, grad, np.zeros((1, grad.shape[1]), np.float32), sums)
    rows = np.arange(len(grad) + 1)
    return (rows, rows[:-1].astype(np.int32), np.ones(len(grad), np.float32)), sums


def _column_sums(z: Tensor) -> Array:
    """Each column's sum and sum of squares, in float64."""
    source, (rows, width) = as_array(z), z.shape

    def add(lo: int, hi: int) -> Array:
        totals = np.zeros((2, width))
        kernels.column_sums(lo, hi, source, totals)
        return totals

    return in_order_sum(launch(add, chunks(rows, MEMORY_WORK * width)))


def norm_backward(norm: Norm, z: Array, grad: Array, sums: Array) -> tuple[Tensor, Tensor]:
    """Take ``grad`` back through the norm, in place; return the gradients of its parameters."""
    terms, grad_weight, grad_bias = norm.backward(torch.from_numpy(sums), len(z))
    cuts, rows = chunks(len(z), MEMORY_WORK * z.shape[1]), as_array(terms)
    launch(lambda lo, hi: kernels.norm_backward(lo, hi, grad, z, rows), cuts)
    return grad_weight, grad_bias


def _takes_pairs(z: Tensor) -> bool:
    return MULTIPLIES_PAIRS and z.dtype == torch.bfloat16


def _takes_matrix_units(z: Tensor) -> bool:
    return z.dtype == torch.bfloat16 and len(z) >= matrix_units.ROWS and matrix_units.are_usable()


def _whole_vectors(width: int) -> int:
    return -(-width // HALVES) * HALVES


def _widths(weight: Tensor | None, skip: Tensor | None) -> tuple[int, int]:
    return 0 if weight is None else len(weight), 0 if skip is None else len(skip)


def _stacked(weight: Tensor | None, skip: Tensor | None) -> Array:
    return np.concatenate([as_array(part) for part in (weight, skip) if part is not None])


def _bias(bias: Tensor | None, width: int) -> Array:
    return np.zeros(width, np.float32) if bias is None else as_array(bias)
