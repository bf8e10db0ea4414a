"""`Kernels` in plain PyTorch, for any device and floating-point type."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gcnkit.kernels import activation as hashing
from gcnkit.kernels.activation import Activation, Dropout, Norm
from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.kernels.resident import resident
from gcnkit.kernels.segments import cut_rows
from gcnkit.runtime.process_group import SINGLE_PROCESS

BLOCK = 2**22  # Elements of the largest temporary in `edge_dot`.
LONGEST = 512  # Entries that are summed in one go.


def aggregate(matrix: Csr, x: Tensor, bias: Tensor | None) -> Tensor:
    # Of PyTorch's sparse operators, `embedding_bag` adds in a fixed order on CUDA too, where
    # `sparse.mm` needn't. So a seed repeats.
    if len(matrix.values) and x.shape[1]:
        (columns, starts), *more = _bags(matrix.pattern, x.device)
        out = _bag_sums(x.detach(), columns, starts, matrix.values_on(x.device, x.dtype))
        out = _bag_sums(out, *more[0], None) if more else out
    else:
        out = x.new_zeros(matrix.shape[0], x.shape[1])
    return out if bias is None else out + bias


def edge_dot(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    size = max(BLOCK // max(left.shape[1], 1), 1)
    rows = pattern.rows_on(left.device)
    columns = pattern.columns_on(left.device)
    blocks = zip(rows.split(size), columns.split(size), strict=True)
    return torch.cat([(left[row] * right[column]).sum(1) for row, column in blocks])


def column_sums(z: Tensor) -> Tensor:
    return z.sum(0)


def moments(z: Tensor) -> tuple[Tensor, Tensor]:
    variance, mean = torch.var_mean(
        z.detach().to(torch.promote_types(z.dtype, torch.float32)), 0, correction=0
    )
    return mean, variance


def activate(z: Tensor, activation: Activation) -> Tensor:
    if (norm := activation.norm) is not None and norm.processes is not SINGLE_PROCESS:
        z = _SharedNorm.apply(norm, z, norm.weight, norm.bias)
    elif norm is not None:
        mean, variance = (None, None) if norm.of_batch else (norm.mean, norm.variance)
        z = F.batch_norm(z, mean, variance, norm.weight, norm.bias, norm.of_batch, eps=norm.eps)
    if activation.relu:
        z = z.relu()
    if (dropout := activation.dropout) is not None:
        nodes = dropout.nodes_of(z.shape[-2])
        columns = torch.arange(z.shape[-1], device=z.device)
        z = z * keep_mask(dropout, nodes[:, None], columns) * dropout.gain
    return z


def drop_entries(matrix: Csr, dropout: Dropout) -> Tensor:
    pattern = matrix.pattern
    device = matrix.values.device
    nodes = dropout.nodes_of(matrix.shape[0])[pattern.rows_on(device)]
    return matrix.values * keep_mask(dropout, nodes, pattern.columns_on(device)) * dropout.gain


def keep_mask(dropout: Dropout, nodes: Tensor, columns: Tensor) -> Tensor:
    """The dropout mask. PyTorch has no unsigned arithmetic, so signed integers wrap instead."""
    key = nodes * _wrap_to_signed(hashing.ROW_STEP, 64) + dropout.key
    key = (key ^ _shift(key, 30)) * _wrap_to_signed(hashing.ROW_MIX_1, 64)
    key = (key ^ _shift(key, 27)) * _wrap_to_signed(hashing.ROW_MIX_2, 64)
    key = key ^ _shift(key, 31)
    bits = key.int() + columns.int() * _wrap_to_signed(hashing.COLUMN_STEP, 32)
    bits = (bits ^ _shift(bits, 16)) * _wrap_to_signed(hashing.COLUMN_MIX_1, 32) ^ (key >> 32).int()
    bits = (bits ^ _shift(bits, 15)) * _wrap_to_signed(hashing.COLUMN_MIX_2, 32)
    return _shift(bits, 1) >= dropout.cut


class _SharedNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, norm: Norm, z: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.norm = norm
        ctx.save_for_backward(z)
        return torch.addcmul(bias, z - norm.mean, norm.scale)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        centred = ctx.saved_tensors[0] - ctx.norm.mean
        sums = torch.stack([grad.sum(0), (grad * centred).sum(0)]).double()
        (scale, _, slope, offset), *affine = ctx.norm.backward(sums, len(grad))
        return None, grad * scale + centred * slope + offset, *affine


@resident
def _bags(pattern: Pattern, device: torch.device) -> list[tuple[Tensor, Tensor]]:
    """Indices and offsets: of the rows, or of long rows' segments and then of those segments."""
    bounds, firsts = cut_rows(pattern.starts, LONGEST)
    levels = [(pattern.columns, bounds)]
    if len(bounds) > len(firsts):
        levels.append((np.arange(len(bounds) - 1), firsts))
    return [
        (torch.from_numpy(indices).long().to(device), torch.from_numpy(starts[:-1]).to(device))
        for indices, starts in levels
    ]


def _bag_sums(x: Tensor, indices: Tensor, starts: Tensor, weights: Tensor | None) -> Tensor:
    try:
        return F.embedding_bag(
            indices, x.contiguous(), starts, mode="sum", per_sample_weights=weights
        )
    except NotImplementedError:  # As on MPS before PyTorch 2.10.
        return _scattered_sums(x, indices, starts, weights)


def _scattered_sums(x: Tensor, indices: Tensor, starts: Tensor, weights: Tensor | None) -> Tensor:
    """`_bag_sums` from operators that every device has, a block of entries at a time."""
    sizes = np.diff(starts.numpy(force=True), append=len(indices))
    bags = torch.from_numpy(np.arange(len(starts)).repeat(sizes)).to(x.device)
    out = x.new_zeros(len(starts), x.shape[1])
    step = max(BLOCK // x.shape[1], 1)
    for first in range(0, len(indices), step):
        block = slice(first, first + step)
        terms = x.index_select(0, indices[block])
        if weights is not None:
            terms *= weights[block, None]
        out.index_add_(0, bags[block], terms)
    return out


def _wrap_to_signed(value: int, bits: int) -> int:
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def _shift(value: Tensor, by: int) -> Tensor:
    return (value >> by) & (2 ** (8 * value.element_size() - by) - 1)
