"""An activation by itself, for where no product follows that could take it in."""

import numpy as np
from torch import Tensor

from gcnkit.kernels.activation import Activation
from gcnkit.kernels.cpu import buffers
from gcnkit.kernels.cpu.codegen.arguments import as_act, as_array, as_tensor, in_order_sum
from gcnkit.kernels.cpu.codegen.jit import kernel
from gcnkit.kernels.cpu.conv.calls import MEMORY_WORK, norm_backward
from gcnkit.kernels.cpu.conv.tiles import TILE, Act, Array, activate, add_sums, deactivate
from gcnkit.kernels.launch import chunks, launch


def compute(z: Tensor, activation: Activation, residual: Tensor | None = None) -> Tensor:
    """``activation(z) + residual``."""
    source, act, out = as_array(z), as_act(activation, z), buffers.matrix(*z.shape)
    added = source[:0] if residual is None else as_array(residual)
    launch(lambda lo, hi: _activate_and_add(lo, hi, source, act, added, out), _cut(z))
    return as_tensor(out)


def differentiate(z: Tensor, activation: Activation, grad: Tensor) -> tuple[Tensor | None, ...]:
    """The gradients of z, and of the norm's weight and bias."""
    source, act, to_z = as_array(z), as_act(activation, z), buffers.matrix(*z.shape)
    upstream = as_array(grad)

    def run(lo: int, hi: int) -> Array:
        sums = np.zeros((2, z.shape[1]))
        _deactivate(lo, hi, upstream, source, act, to_z, sums, *buffers.tiles(TILE, z.shape[1]))
        return sums

    sums, norm = in_order_sum(launch(run, _cut(z))), activation.norm
    to_norm = (None, None) if norm is None else norm_backward(norm, source, to_z, sums)
    return as_tensor(to_z), *to_norm


def _cut(z: Tensor) -> list[int]:
    return chunks(len(z), 4 * MEMORY_WORK * z.shape[1])


@kernel
def _activate_and_add(lo: int, hi: int, z: Array, act: Act, residual: Array, out: Array) -> None:
    for first in range(lo, hi, TILE):
        end = min(first + TILE, hi)
        activate(out[first:end], z[first:end], first, act)
        for r in range(np.uint64(first), np.uint64(end if len(residual) else first)):
            for j in range(z.shape[1]):
                out[r, j] += residual[r, j]


@kernel
def _deactivate(
    lo: int, hi: int, grad: Array, z: Array, act: Act, to_z: Array, sums: Array, h: Array
) -> None:
    for first in range(lo, hi, TILE):
        end = min(first + TILE, hi)
        activate(h, z[first:end], first, act)
        deactivate(to_z[first:end], grad[first:end], h, first, act)
        add_sums(sums, to_z[first:end], z[first:end], act[0])
