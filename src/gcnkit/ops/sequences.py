"""The operators of an ST-GCN block, on sequences of shape (frames, clips, nodes, width).

Each has a plain PyTorch form, for other devices and types and for second derivatives.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gcnkit.errors import InputError
from gcnkit.kernels import reference
from gcnkit.kernels.activation import Activation
from gcnkit.kernels.cpu.temporal import frame_calls as cpu
from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.ops.aggregate import check_rows
from gcnkit.ops.dispatch import fused_kernels, untraced
from gcnkit.ops.fused import Gradients, record_gradients
from gcnkit.ops.postponed import with_affine


def aggregate_frames(matrix: Csr, x: Tensor) -> tuple[Tensor, Tensor]:
    """``matrix @ x`` in each frame, and x again.

    A residual that starts from that second result has its gradient added in the same pass.
    """
    check_rows(matrix, x)
    if _is_compiled(x, matrix.values):
        return _Aggregate.apply(matrix.pattern, matrix.values, x)
    return matrix.to_dense(x.dtype) @ x, x


def frame_conv(x: Tensor, weight: Tensor, bias: Tensor | None = None, stride: int = 1) -> Tensor:
    """``out[t] = Σ x[t * stride + k - taps // 2] @ weight[k] + bias``, with zeros past the ends.

    Shapes:
        weight (taps, width, outputs) with an odd number of taps, and bias (nodes, outputs).
    """
    fits = x.dim() == 4 and weight.dim() == 3 and weight.shape[1] == x.shape[3]
    if not (fits and len(weight) % 2 and stride > 0):
        raise InputError(
            f"A weight of shape {tuple(weight.shape)} with a stride of {stride} doesn't fit "
            f"sequences of shape {tuple(x.shape)}."
        )
    _check_shape(bias, (x.shape[2], weight.shape[2]))
    if _is_compiled(x, weight, bias):
        return _Conv.apply(stride, x, weight, bias)
    return _plain_conv(stride, x, weight, bias)


def activate(z: Tensor, activation: Activation, residual: Tensor | None = None) -> Tensor:
    """``activation(z)``, or ``relu(activation(z) + residual)``, for a matrix z."""
    norm = activation.norm
    affine = (None, None) if norm is None else (norm.weight, norm.bias)
    stored = () if norm is None else (norm.mean, norm.variance)
    if z.dim() != 2 or (activation.relu and residual is not None):
        raise ValueError("z must be a matrix, and ReLU comes after a residual, not before")
    _check_shape(residual, z.shape)
    for vector in (*affine, *stored):
        _check_shape(vector, z.shape[1:])
    if _is_compiled(z, residual, *affine, *stored):
        return _Activate.apply(activation, z, residual, *affine)
    return _plain_activate(activation, z, residual, *affine)


def _is_compiled(x: Tensor, *others: Tensor | None) -> bool:
    return (
        x.is_cpu
        and all(tensor is None or tensor.numel() for tensor in (x, *others))
        and not torch.is_autocast_enabled("cpu")
        and fused_kernels(x, *others) is not None
    )


def _check_shape(tensor: Tensor | None, shape: tuple[int, ...]) -> None:
    if tensor is not None and tensor.shape != shape:
        raise InputError(f"A tensor has shape {tuple(tensor.shape)}, but {tuple(shape)} is needed.")


def _plain_conv(stride: int, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    if len(weight) == 1 or not x.numel():  # conv2d refuses an empty image.
        out = x[::stride] @ weight[0]
    else:
        image = x.flatten(1, 2)[None].permute(0, 3, 1, 2)  # One image, with its channels last.
        filters = weight.permute(2, 1, 0)[..., None]
        out = F.conv2d(image, filters, None, (stride, 1), (len(weight) // 2, 0))
        out = out[0].permute(1, 2, 0).unflatten(1, x.shape[1:3])
    return out if bias is None else out + bias.to(out.dtype)


def _plain_activate(
    activation: Activation, z: Tensor, residual: Tensor | None, weight: Any, bias: Any
) -> Tensor:
    out = reference.activate(z, with_affine(activation, weight, bias))
    return out if residual is None else (out + residual).relu()


class _Aggregate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, values: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
        ctx.pattern = pattern
        ctx.save_for_backward(values, x)
        ctx.set_materialize_grads(False)
        return cpu.aggregate(Csr(pattern, values), x, None), x

    @staticmethod
    @untraced
    def backward(ctx: Any, grad: Tensor | None, passed: Tensor | None) -> Gradients:
        values, x = ctx.saved_tensors
        _, to_values, to_x = ctx.needs_input_grad
        if grad is None:
            return None, None, passed
        if torch.is_grad_enabled():
            grad_values, grad_x = record_gradients(
                lambda values, x: Csr(ctx.pattern, values).to_dense(x.dtype) @ x,
                (values, x),
                (to_values, to_x),
                grad,
            )
            return (
                None,
                grad_values,
                grad_x if passed is None or grad_x is None else grad_x + passed,
            )
        return (
            None,
            cpu.edge_dot(ctx.pattern, grad, x) if to_values else None,
            cpu.aggregate(Csr(ctx.pattern, values).transposed, grad, passed) if to_x else None,
        )


class _Conv(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, stride: int, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.stride = stride
        ctx.save_for_backward(x, weight, bias)
        return cpu.convolve(x, weight, bias, stride)

    @staticmethod
    @untraced
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        inputs = ctx.saved_tensors
        needed = ctx.needs_input_grad[1:]
        stride = ctx.stride
        if torch.is_grad_enabled():
            return None, *record_gradients(
                lambda *given: _plain_conv(stride, *given), inputs, needed, grad
            )
        x, weight, _ = inputs
        to_x, to_weight, to_bias = needed
        grad_x = cpu.convolve_transposed(grad, weight, len(x), stride) if to_x else None
        if not (to_weight or to_bias):
            return None, grad_x, None, None
        bias_rows = x.shape[2] if to_bias else 0
        found = cpu.convolve_backward(x, grad, len(weight), stride, bias_rows)
        return None, grad_x, found[0], found[1] if to_bias else None


class _Activate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, activation: Activation, *inputs: Any) -> Tensor:
        out = cpu.activate(inputs[0], activation, inputs[1])
        ctx.activation = activation
        ctx.save_for_backward(out, *inputs)
        return out

    @staticmethod
    @untraced
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        out, *inputs = ctx.saved_tensors
        needed = ctx.needs_input_grad[1:]
        act = ctx.activation
        if torch.is_grad_enabled():
            return None, *record_gradients(
                lambda *given: _plain_activate(act, *given), inputs, needed, grad
            )
        return None, *cpu.activate_backward(grad, inputs[0], out, act, inputs[1] is not None)
