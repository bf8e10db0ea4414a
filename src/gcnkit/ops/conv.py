"""The fused operator: normalise, ReLU, drop, multiply by the weights and aggregate.

It saves only its input. The backward pass computes the activations again, tile by tile.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from gcnkit.errors import InputError
from gcnkit.kernels import reference
from gcnkit.kernels.activation import IDENTITY, Activation
from gcnkit.kernels.backend import FusedKernels
from gcnkit.kernels.cpu.conv import calls as cpu
from gcnkit.kernels.csr import Csr
from gcnkit.kernels.halo import HaloCsr
from gcnkit.ops.aggregate import aggregate, check_rows
from gcnkit.ops.dispatch import fused_kernels, kernels_for, untraced
from gcnkit.ops.fused import Gradients, keep_needed, record_gradients
from gcnkit.ops.origin import Origin, find_origin
from gcnkit.ops.postponed import Postponed, compute_again, strip, with_affine


def graph_conv(
    matrix: Csr,
    z: Tensor | Csr,
    weight: Tensor,
    bias: Tensor | None = None,
    skip: Tensor | None = None,
    activation: Activation = IDENTITY,
    fused: bool = True,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """``matrix @ (h @ weight.T) + h @ skip.T + bias``, where ``h = activation(z)``.

    A matrix with fewer rows than z gives the first nodes' results. Without ``fused``, dense
    products are left to PyTorch. ``dtype`` is for bfloat16 autocast: the type to store the result
    in, whichever of the two z has.
    """
    _check_widths(z, weight, bias, skip, activation)
    if isinstance(z, Csr):
        h = _activate_sparse(z, activation)
        out = aggregate(matrix, aggregate(h, weight.T), bias)
        out = out if skip is None else out + _first(aggregate(h, skip.T), out)
        return out.to(dtype or out.dtype)
    check_rows(matrix, z)
    if not fused or (dtype is None and torch.is_autocast_enabled(z.device.type)):
        return _plain_conv(matrix, activation, z, weight, skip, bias)
    if activation.is_identity and skip is None and weight.shape[1] < weight.shape[0]:
        # Aggregate on the narrower side.
        return project(
            aggregate(matrix, z.to(dtype or z.dtype), narrow=True), weight, bias, dtype=dtype
        )
    return _conv(matrix, z, weight, skip, bias, activation, dtype)


def project(
    z: Tensor | Csr,
    weight: Tensor,
    bias: Tensor | None = None,
    activation: Activation = IDENTITY,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """``activation(z) @ weight.T + bias``."""
    _check_widths(z, weight, bias, None, activation)
    if isinstance(z, Csr):
        return aggregate(_activate_sparse(z, activation), weight.T, bias).to(dtype or weight.dtype)
    return _conv(None, z, None, weight, bias, activation, dtype)


def batch_moments(z: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's mean and biased variance, for a `Norm`. They carry no gradient."""
    origin = find_origin(z)
    return origin.moments() if origin else kernels_for(z).moments(z)


def _conv(
    matrix: Csr | None,
    z: Tensor,
    weight: Tensor | None,
    skip: Tensor | None,
    bias: Tensor | None,
    activation: Activation,
    dtype: torch.dtype | None,
) -> Tensor:
    norm = activation.norm
    affine = (None, None) if norm is None else (norm.weight, norm.bias)
    stored = () if norm is None else (norm.mean, norm.variance)
    narrow = dtype is not None and z.is_cpu
    kernels = fused_kernels(z, weight, skip, bias, *affine, *stored, narrow=narrow)
    is_cast = not narrow and torch.is_autocast_enabled("cpu" if z.is_cpu else "cuda")
    if not kernels or z.dim() != 2 or is_cast:
        out = _plain_conv(matrix, activation, z, weight, skip, bias)
        return out.to(dtype or out.dtype)
    if matrix is None or _is_fusable(matrix):
        given = kernels, matrix, activation, dtype or torch.float32
        if dtype is None and (origin := find_origin(z)):
            return _ConvOfOrigin.apply(
                matrix, activation, z.detach(), weight, skip, bias, *affine, *origin
            )
        placeholder = activation.result if isinstance(activation, Postponed) else None
        return _FusedConv.apply(*given, z, weight, skip, bias, *affine, placeholder)
    out = aggregate(matrix, _conv(None, z, None, weight, None, activation, dtype), bias, narrow)
    if skip is None:
        return out
    return out + _first(_conv(None, z, None, skip, None, activation, dtype), out)


def _is_fusable(matrix: Csr) -> bool:
    square = matrix.shape[0] == matrix.shape[1]
    return square and not matrix.learned and not isinstance(matrix, HaloCsr)


def _first(rows: Tensor, like: Tensor) -> Tensor:
    return rows if rows.shape[-2] == like.shape[-2] else rows[..., : like.shape[-2], :]


def _plain_conv(
    matrix: Csr | None,
    activation: Activation,
    z: Tensor,
    weight: Tensor | None,
    skip: Tensor | None,
    bias: Tensor | None,
) -> Tensor:
    h = reference.activate(z, activation)
    if matrix is None or weight is None:
        assert skip is not None
        return F.linear(h, skip, bias)
    out = aggregate(matrix, F.linear(h, weight), bias)
    return out if skip is None else out + F.linear(_first(h, out), skip)


class _FusedConv(torch.autograd.Function):
    """Its last input is the placeholder of a `Postponed` activation."""

    @staticmethod
    def forward(
        ctx: Any,
        kernels: FusedKernels,
        matrix: Csr | None,
        activation: Activation,
        dtype: torch.dtype,
        *inputs: Any,
    ) -> Tensor:
        ctx.kernels = kernels
        ctx.matrix = matrix
        ctx.activation = strip(activation)
        ctx.is_watched = getattr(activation, "is_watched", None)
        ctx.save_for_backward(*inputs[:-1])
        z, weight, skip, bias = inputs[:4]
        return kernels.conv(matrix, z, activation, weight, skip, bias, dtype)

    @staticmethod
    @untraced
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        z, weight, skip, bias, *affine = ctx.saved_tensors
        *needed, to_placeholder = ctx.needs_input_grad[4:]
        activation = with_affine(ctx.activation, *affine)
        is_detour = to_placeholder and ctx.is_watched()
        if is_detour:
            z, activation = compute_again(z, activation), IDENTITY
            needed = [True, *needed[1:4], False, False]

        def plain(z: Tensor, weight: Any, skip: Any, bias: Any, *affine: Any) -> Tensor:
            given = with_affine(activation, *affine), z.float(), weight, skip, bias
            return _plain_conv(ctx.matrix, *given).to(grad.dtype)

        if torch.is_grad_enabled():  # A second derivative follows.
            to_z, *others = record_gradients(plain, (z, weight, skip, bias, *affine), needed, grad)
        else:
            to_input = needed[0] or needed[4] or needed[5]
            grads = ctx.kernels.conv_backward(
                ctx.matrix, z, activation, weight, skip, grad, to_input, needed[3]
            )
            to_z, *others = keep_needed(grads, needed)
        to_z, to_result = (None, to_z) if is_detour else (to_z, None)
        return None, None, None, None, to_z, *others, to_result


class _ConvOfOrigin(torch.autograd.Function):
    """Its last inputs are z's `Origin`, to which the gradient goes straight."""

    @staticmethod
    def forward(ctx: Any, matrix: Csr | None, activation: Activation, *inputs: Any) -> Tensor:
        z, weight, skip, bias, _, _, constant, *first = inputs
        ctx.matrix, ctx.activation, ctx.constant = matrix, activation, constant
        ctx.save_for_backward(z, weight, skip, *first)
        return cpu.conv(matrix, z, activation, weight, skip, bias, torch.float32)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        z, weight, skip, *first = ctx.saved_tensors
        needed, origin = ctx.needs_input_grad, Origin(ctx.constant, *first)
        found, *sums = cpu.conv_backward_to_origin(
            ctx.matrix, z, ctx.activation, weight, skip, grad, needed[5], ctx.constant.rows
        )
        to_weight, to_bias, *to_norm = origin.backward(ctx.activation.norm, *sums)
        own = found.weight, found.skip, found.bias, *to_norm
        return keep_needed((None, None, None, *own, None, to_weight, to_bias), needed)


def _activate_sparse(z: Csr, activation: Activation) -> Csr:
    if activation.norm is not None or activation.relu:
        raise ValueError("sparse features take dropout, and no other activation")
    if activation.dropout is None:
        return z
    backend = reference if z.learned else kernels_for(z.values)
    return Csr(z.pattern, backend.drop_entries(z, activation.dropout))


def _check_widths(
    z: Tensor | Csr, weight: Tensor, bias: Tensor | None, skip: Tensor | None, act: Activation
) -> None:
    """Kernels check no bounds, so every shape is checked here."""
    outputs, inputs = weight.shape
    if not z.shape or z.shape[-1] != inputs:
        raise InputError(
            f"The features have shape {tuple(z.shape)}, but the layer takes {inputs} columns."
        )
    norm = act.norm
    per_input = () if norm is None else (norm.mean, norm.variance, norm.weight, norm.bias)
    expected = [(bias, (outputs,)), (skip, (outputs, inputs)), *((t, (inputs,)) for t in per_input)]
    for tensor, shape in expected:
        if tensor is not None and tensor.shape != shape:
            raise InputError(f"A parameter has shape {tuple(tensor.shape)}, but {shape} is needed.")
