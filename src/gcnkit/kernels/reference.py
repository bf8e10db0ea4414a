"""The kernels in plain PyTorch, for any device and floating-point type."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gcnkit.kernels import activation as hashing
from gcnkit.kernels.activation import Activation, Dropout
from gcnkit.kernels.csr import Csr, Pattern

BLOCK = 2**22  # Elements of the largest temporary in `edge_dot`.


def aggregate(matrix: Csr, x: Tensor, bias: Tensor | None) -> Tensor:
    """``matrix @ x + bias``."""
    values = matrix.values.detach().to(x)
    indices = entries(matrix.pattern, x.device)
    sparse = torch.sparse_coo_tensor(indices, values, matrix.shape, check_invariants=False)
    with torch.autocast(x.device.type, enabled=False):
        out = torch.sparse.mm(sparse, x)
    return out if bias is None else out + bias


def edge_dot(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    """``left[row] · right[column]`` for each entry."""
    blocks = entries(pattern, left.device).split(max(BLOCK // max(left.shape[1], 1), 1), dim=1)
    return torch.cat([(left[row] * right[column]).sum(1) for row, column in blocks])


def column_sums(z: Tensor) -> Tensor:
    return z.sum(0)


def activate(z: Tensor, activation: Activation) -> Tensor:
    if (norm := activation.norm) is not None:
        mean, variance = (None, None) if norm.of_batch else (norm.mean, norm.variance)
        z = F.batch_norm(z, mean, variance, norm.weight, norm.bias, norm.of_batch, eps=norm.eps)
    if activation.relu:
        z = z.relu()
    if (dropout := activation.dropout) is not None:
        nodes = torch.as_tensor(dropout.nodes_of(z.shape[-2]), device=z.device)
        columns = torch.arange(z.shape[-1], device=z.device)
        z = z * kept(dropout, nodes[:, None], columns) * dropout.gain
    return z


def drop_entries(matrix: Csr, dropout: Dropout) -> Tensor:
    """The values of a sparse feature matrix after dropout."""
    rows, columns = entries(matrix.pattern, matrix.values.device)
    nodes = torch.as_tensor(dropout.nodes_of(matrix.shape[0]), device=rows.device)
    return matrix.values * kept(dropout, nodes[rows], columns) * dropout.gain


def kept(dropout: Dropout, nodes: Tensor, columns: Tensor) -> Tensor:
    """The dropout mask. PyTorch has no unsigned arithmetic, so signed integers wrap instead."""
    key = nodes * _signed(hashing.ROW_STEP, 64) + _signed(dropout.key, 64)
    key = (key ^ _shift(key, 30)) * _signed(hashing.ROW_MIX_1, 64)
    key = (key ^ _shift(key, 27)) * _signed(hashing.ROW_MIX_2, 64)
    key = key ^ _shift(key, 31)
    bits = key.int() + columns.int() * _signed(hashing.COLUMN_STEP, 32)
    bits = (bits ^ _shift(bits, 16)) * _signed(hashing.COLUMN_MIX_1, 32) ^ (key >> 32).int()
    bits = (bits ^ _shift(bits, 15)) * _signed(hashing.COLUMN_MIX_2, 32)
    return _shift(bits, 1) >= dropout.cut


def entries(pattern: Pattern, device: torch.device) -> Tensor:
    """The row and the column of each entry, 2 by E."""
    pairs = np.stack([pattern.rows(), pattern.columns], dtype=np.int64)
    return torch.from_numpy(pairs).to(device)


def _signed(value: int, bits: int) -> int:
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def _shift(value: Tensor, by: int) -> Tensor:
    return (value >> by) & (2 ** (8 * value.element_size() - by) - 1)
