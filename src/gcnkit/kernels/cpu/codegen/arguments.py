"""Between tensors and what the compiled kernels take and give."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gcnkit.kernels.activation import Activation, Dropout
from gcnkit.kernels.cpu import buffers
from gcnkit.kernels.cpu.conv.bf16_gemm import HALVES, WOVEN
from gcnkit.kernels.cpu.conv.masks import Mask
from gcnkit.kernels.cpu.conv.tiles import Act, Array

_NO_MASK: Mask = np.zeros(0, np.int64), np.uint64(0), np.uint32(0), np.float32(1)


def as_act(activation: Activation, z: Tensor) -> Act:
    norm, (rows, width) = activation.norm, z.shape
    mask = _NO_MASK if activation.dropout is None else as_mask(activation.dropout, rows)
    if norm is None:
        zeros = np.zeros(width, np.float32)
        return zeros, np.ones(width, np.float32), zeros, activation.relu, mask
    return as_array(norm.mean), as_array(norm.scale), as_array(norm.bias), activation.relu, mask


def as_mask(dropout: Dropout, rows: int) -> Mask:
    key, cut = np.uint64(int(dropout.key) % 2**64), np.uint32(dropout.cut)
    return dropout.nodes_of(rows).numpy(), key, cut, np.float32(dropout.gain)


def as_woven(weights: Array) -> Array:
    """Padded, in bfloat16, for `bf16_gemm`'s products that skip zeros."""
    out = buffers.padded_halves(*weights.shape)
    out[: len(weights), : weights.shape[1]] = as_halves(weights)
    vectors = out.reshape(-1, HALVES)
    vectors[:] = vectors.take(WOVEN, axis=1)
    return out


def as_pairs(weights: Array) -> Array:
    """Padded, in bfloat16, with each two rows as one of pairs."""
    (rows, width), halves = weights.shape, as_halves(weights)
    out = buffers.padded(-(-rows // 2), width).view(np.uint32)
    pairs = out.view(np.uint16)[:, : 2 * width]
    pairs[: -(-rows // 2), 0::2], pairs[: rows // 2, 1::2] = halves[0::2], halves[1::2]
    return out


def as_halves(weights: Array) -> Array:
    return as_array(torch.from_numpy(weights).bfloat16())


def in_order_sum(parts: Sequence[Array]) -> Array:
    # Fixed chunks, summed in order: the result is the same for any number of threads.
    for part in parts[1:]:
        np.add(parts[0], part, out=parts[0])
    return parts[0]


def as_array(tensor: Tensor) -> Array:
    """NumPy has no bfloat16, so its bits are held as uint16."""
    tensor = tensor.contiguous()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy(
        force=True
    )


def as_tensor(array: Array) -> Tensor:
    if array.dtype == np.uint16:
        return torch.from_numpy(array).view(torch.bfloat16)
    return torch.from_numpy(np.ascontiguousarray(array, np.float32))
