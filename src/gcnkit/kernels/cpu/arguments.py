"""Between tensors and what the compiled kernels take and give."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from gcnkit.kernels.activation import Activation, Dropout
from gcnkit.kernels.cpu.masks import Mask
from gcnkit.kernels.cpu.tiles import Act, Array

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
