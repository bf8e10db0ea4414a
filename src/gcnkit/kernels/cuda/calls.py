"""The Triton kernels as `FusedKernels`: allocate, launch, and add up partial sums.

Nothing here waits for the device or copies from it, so all of it can be captured in a CUDA graph.
"""

from math import prod
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from triton import cdiv, next_power_of_2

from gcnkit.kernels import reference
from gcnkit.kernels.activation import Activation, Dropout
from gcnkit.kernels.backend import ConvGradients
from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.kernels.cuda import dense, sparse
from gcnkit.kernels.cuda.plan import passes

GATHERED = 2048  # Numbers in the tile of a kernel that waits for memory, not for arithmetic.
TALL = WIDE = 64  # A product's tile.
STEP = 16  # The terms that it adds at a time.
PROGRAMS = 1024  # Enough to fill a large GPU several times.
FIRST_WITH_TF32 = 8, 0  # A compute capability.

column_sums = reference.column_sums
moments = reference.moments


def aggregate(matrix: Csr, x: Tensor, bias: Tensor | None) -> Tensor:
    if bias is not None and bias.dim() == 2:
        bias = bias.contiguous()
        return _aggregate(matrix, x, bias, bias)
    out = x.new_empty(matrix.shape[0], x.shape[1])
    return _aggregate(matrix, x, bias, out)


def conv(
    matrix: Csr | None,
    z: Tensor,
    activation: Activation,
    weight: Tensor | None,
    skip: Tensor | None,
    bias: Tensor | None,
    dtype: torch.dtype,
) -> Tensor:
    z = z.contiguous()
    act = _act(activation, z)
    own = None if skip is None else _project(z, act, skip, bias)
    if matrix is None or weight is None:
        assert own is not None
        return own
    sent = _project(z, act, weight, None)
    return aggregate(matrix, sent, bias) if own is None else _aggregate(matrix, sent, own, own)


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
    z = z.contiguous()
    grad = grad.contiguous()
    act = _act(activation, z)
    factors = []
    grad_z = grad_weight = grad_skip = norm_weight = norm_bias = None
    if matrix is not None and weight is not None:
        sent = aggregate(matrix.transposed, grad, None)
        grad_weight = _weight_gradient(z, act, sent)
        factors = [sent, weight]
    if skip is not None:
        grad_skip = _weight_gradient(z, act, grad)
        factors = [*factors, grad, skip]
    if to_input:
        grad_z, sums = _input_gradient(z, act, factors)
        if activation.norm is not None:
            terms, norm_weight, norm_bias = activation.norm.backward(sums, len(z))
            tall, wide = _strip(z.shape[1])
            grid = cdiv(len(z), tall) * cdiv(z.shape[1], wide)
            _launch(dense.norm_backward, grid, grad_z, z, terms, len(z), z.shape[1], tall, wide)
    bias = grad.sum(0) if to_bias else None
    return ConvGradients(grad_z, grad_weight, grad_skip, bias, norm_weight, norm_bias)


def edge_dot(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    count = len(pattern.columns)
    width = left.shape[1]
    out = left.new_empty(count)
    tile = _strip(width)
    ends = pattern.rows_on(left.device), pattern.columns_on(left.device)
    _launch(sparse.edge_dot, cdiv(count, tile[0]), *ends, left, right, out, count, width, *tile)
    return out


def drop_entries(matrix: Csr, dropout: Dropout) -> Tensor:
    values = matrix.values
    pattern = matrix.pattern
    out = values.new_empty(len(values))
    count = len(values)
    mask = _mask(dropout, matrix.shape[0])
    ends = pattern.rows_on(values.device), pattern.columns_on(values.device)
    _launch(sparse.drop_entries, cdiv(count, GATHERED), *ends, values, out, count, *mask, GATHERED)
    return out


def _aggregate(matrix: Csr, x: Tensor, base: Tensor | None, out: Tensor) -> Tensor:
    """``out = base + matrix @ x``. The base is one row, or ``out`` itself."""
    width = x.shape[1]
    tile = _strip(x.shape[1])
    entries = matrix.pattern.columns_on(x.device), matrix.values_on(x.device, x.dtype)
    for *segments, partials in passes(matrix.pattern, x.device):
        count = len(segments[0])
        partial = x.new_empty(partials, width) if partials else None
        grid = cdiv(count, tile[0]) * cdiv(width, tile[1])
        sizes = count, width, width if base is out else 0
        _launch(sparse.aggregate, grid, *segments, *entries, x, base, out, partial, *sizes, *tile)
        if partial is not None:
            numbers = torch.arange(partials, dtype=torch.int32, device=x.device)
            x, entries = partial, (numbers, x.new_ones(partials))
    return out


_Act = tuple[Any, ...]  # The kernels' arguments from ``terms`` to ``RELU``; empty for the identity.


def _project(z: Tensor, act: _Act, weight: Tensor, bias: Tensor | None) -> Tensor:
    if not act:  # With nothing to fuse, cuBLAS has the best product.
        return F.linear(z, weight, bias)
    count, depth = z.shape
    width = len(weight)
    out = z.new_empty(count, width)
    wide = _fit_side(width, WIDE)
    grid = cdiv(count, TALL) * cdiv(width, wide)
    tile = _precision(z.device), TALL, wide, STEP
    _launch(dense.project, grid, z, weight.T, bias, out, count, *act, depth, width, *tile)
    return out


def _weight_gradient(z: Tensor, act: _Act, grad: Tensor) -> Tensor:
    if not act:
        return grad.T @ z
    count, depth = z.shape
    width = grad.shape[1]
    tall = _fit_side(width, TALL)
    wide = _fit_side(depth, WIDE)
    tiles = cdiv(width, tall) * cdiv(depth, wide)
    share = max(next_power_of_2(cdiv(count * tiles, PROGRAMS)), TALL)
    share = min(share, max(next_power_of_2(count), TALL))
    partial = z.new_empty(cdiv(count, share), width, depth)
    shape = depth, width, _precision(z.device), tall, wide, STEP, share
    _launch(dense.weight_gradient, (tiles, len(partial)), z, grad, partial, count, *act, *shape)
    return partial.sum(0)


def _input_gradient(z: Tensor, act: _Act, factors: list[Tensor]) -> tuple[Tensor, Tensor]:
    """From one or two pairs of a gradient and a weight. Also the sums for `Norm.backward`."""
    if not act:
        out = factors[0] @ factors[1]
        return out.addmm_(*factors[2:]) if factors[2:] else out, out.new_empty(0)
    count, depth = z.shape
    wide = _fit_side(z.shape[1], WIDE)
    out = torch.empty_like(z)
    sums = z.new_zeros(cdiv(count, TALL), 2, depth)
    shape = depth, len(factors[1]), _precision(z.device), TALL, wide, STEP
    grid = len(sums) * cdiv(depth, wide)
    pairs = [*factors, None, None][:4]
    _launch(dense.input_gradient, grid, z, *pairs, out, sums, count, *act, *shape)
    return out, sums.sum(0, dtype=torch.float64)


def _act(activation: Activation, z: Tensor) -> _Act:
    if activation.is_identity:
        return ()
    norm = activation.norm
    dropout = activation.dropout
    terms = None if norm is None else torch.stack([norm.mean, norm.scale, norm.bias])
    mask = (None, None, None, 1.0) if dropout is None else _mask(dropout, len(z))
    return terms, *mask, activation.relu


def _mask(dropout: Dropout, rows: int) -> tuple[Tensor, Tensor | None, int, float]:
    nodes = None if dropout.nodes is None else dropout.nodes_of(rows)
    return dropout.key, nodes, dropout.cut, dropout.gain


def _strip(width: int) -> tuple[int, int]:
    """The rows and columns of a tile of `GATHERED` numbers."""
    columns = _fit_side(width, 128)
    return GATHERED // columns, columns


def _fit_side(size: int, most: int) -> int:
    return min(max(next_power_of_2(size), 16), most)  # `tl.dot` takes no side under 16.


def _precision(device: torch.device) -> str:
    """Products are as exact as the user has asked PyTorch's own to be."""
    if device.type == "cuda" and torch.cuda.get_device_capability(device) < FIRST_WITH_TF32:
        return "ieee"  # PyTorch ignores TF32 there, but Triton 3.2 fails to compile it.
    matmul = torch.backends.cuda.matmul
    named = getattr(matmul, "fp32_precision", None)  # From PyTorch 2.9.
    return "tf32" if (matmul.allow_tf32 if named is None else named == "tf32") else "ieee"


def _launch(kernel: Any, grid: int | tuple[int, int], *args: Any) -> None:
    """Results are contiguous already, so only inputs are ever copied here."""
    programs = (grid,) if isinstance(grid, int) else grid
    if prod(programs):
        ready = [arg.contiguous() if isinstance(arg, Tensor) else arg for arg in args]
        with torch.cuda.device_of(args[0]):
            kernel[programs](*ready)
