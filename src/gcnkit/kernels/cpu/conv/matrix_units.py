"""bfloat16 products on Intel's matrix units (AMX), which PyTorch reaches through oneDNN.

A tile is activated by a kernel, multiplied by PyTorch and finished by a kernel, all on one thread.
It is large enough to repay those calls, and small enough for the second cache.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
import torch

from gcnkit.kernels.cpu import buffers
from gcnkit.kernels.cpu.codegen.arguments import as_tensor
from gcnkit.kernels.cpu.codegen.jit import kernel
from gcnkit.kernels.cpu.codegen.vectors import HAS_MATRIX_UNITS
from gcnkit.kernels.cpu.conv.tiles import (
    Act,
    Array,
    Upstream,
    activate,
    add_sums,
    collect_gradient,
    deactivate,
    store_parts,
)
from gcnkit.kernels.launch import taking_the_threads

ROWS = 768


@cache
def are_usable() -> bool:
    """The system must also grant them to this process."""
    return HAS_MATRIX_UNITS and torch.backends.mkldnn.is_available() and torch.cpu._init_amx()


@taking_the_threads()
def project(
    lo: int, hi: int, z: Array, act: Act, weights: Array, bias: Array, sent: Array, own: Array
) -> None:
    """As `kernels.project`. The weights are in bfloat16."""
    for first, end, (h, product) in _each_tile(lo, hi, *weights.shape):
        _activate(h, z[first:end], first, act)
        torch.mm(as_tensor(h), as_tensor(weights), out=as_tensor(product))
        _store(sent[first:end], own[first:end], product, bias)


@taking_the_threads()
def conv_backward(
    lo: int,
    hi: int,
    upstream: Upstream,
    z: Array,
    act: Act,
    weights: Array,
    grad_z: Array,
    sums: tuple[Array, ...],
) -> None:
    """As `kernels.conv_backward`. A tile's part of the weights' gradient is rounded once."""
    (width, depth), (grad_weights, grad_bias, norm_sums, _) = weights.shape, sums
    total = torch.from_numpy(grad_weights)[:depth, :width]
    for first, end, (h, dh, dt) in _each_tile(lo, hi, depth, depth, width):
        _collect(dt, first, end, upstream, grad_bias)
        _activate(h, z[first:end], first, act)
        total += torch.mm(as_tensor(h).T, as_tensor(dt))
        if len(grad_z):
            torch.mm(as_tensor(dt), as_tensor(weights), out=as_tensor(dh))
            _deactivate(grad_z[first:end], dh, h, z[first:end], first, act, norm_sums)


def _each_tile(lo: int, hi: int, *widths: int) -> Iterator[tuple[int, int, list[Array]]]:
    tiles = [buffers.matrix(min(ROWS, hi - lo), width, np.uint16) for width in widths]
    for first in range(lo, hi, ROWS):
        end = min(first + ROWS, hi)
        yield first, end, [tile[: end - first] for tile in tiles]


@kernel
def _activate(h: Array, z: Array, first: int, act: Act) -> None:
    activate(h, z, first, act)


@kernel
def _store(sent: Array, own: Array, product: Array, bias: Array) -> None:
    store_parts(sent, own, product, bias)


@kernel
def _collect(dt: Array, first: int, end: int, upstream: Upstream, grad_bias: Array) -> None:
    collect_gradient(dt, first, end, upstream, grad_bias)


@kernel
def _deactivate(
    out: Array, dh: Array, h: Array, z: Array, first: int, act: Act, sums: Array
) -> None:
    deactivate(out, dh, h, first, act)
    add_sums(sums, out, z, act[0])
