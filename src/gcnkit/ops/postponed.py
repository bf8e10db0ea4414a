"""An activation's result that has its place in the autograd graph, but no values yet.

The operator that takes the activation in sends its gradient straight to z, past that place.
Only where someone could look at the result's gradient does it go through.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from gcnkit.kernels import reference
from gcnkit.kernels.activation import Activation
from gcnkit.kernels.cpu.conv import activating
from gcnkit.ops.dispatch import untraced
from gcnkit.ops.fused import Gradients, keep_needed, record_gradients


@dataclass(frozen=True, eq=False)
class Postponed(Activation):
    """An activation, with its result's placeholder. ``is_watched`` is asked going backward."""

    result: Tensor = field(kw_only=True)
    is_watched: Callable[[], bool] = field(kw_only=True)


def strip(activation: Activation) -> Activation:
    """Without a placeholder, whose values an autograd node would keep alive."""
    if not isinstance(activation, Postponed):
        return activation
    return Activation(activation.norm, activation.relu, activation.dropout)


def make_placeholder(
    z: Tensor, whole: Activation, step: Activation, before: Postponed | None
) -> Tensor:
    """For ``whole(z)``, which is ``step`` applied to the result of ``before``."""
    if not torch.is_grad_enabled():
        return _make_empty(z)
    affine = (None, None) if whole.norm is None else (whole.norm.weight, whole.norm.bias)
    if before is None:
        return _Placeholder.apply(whole, None, z, *affine, None)
    detour = before.is_watched, strip(before), step
    return _Placeholder.apply(whole, detour, z, *affine, before.result)


def compute_again(z: Tensor, activation: Activation) -> Tensor:
    """Within a backward pass."""
    if activation.is_identity:
        return z
    compute = reference.activate if torch.is_grad_enabled() else activating.compute
    return compute(z, activation)


def with_affine(activation: Activation, weight: Any, bias: Any) -> Activation:
    if activation.norm is None:
        return activation
    return replace(activation, norm=replace(activation.norm, weight=weight, bias=bias))


def _make_empty(like: Tensor) -> Tensor:
    return torch.empty_strided(like.shape, (0, 0), dtype=like.dtype, device=like.device)


class _Placeholder(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, activation: Activation, detour: Any, *inputs: Any) -> Tensor:
        ctx.set_materialize_grads(False)
        ctx.activation = activation
        ctx.detour = detour
        if not activation.is_identity:
            ctx.save_for_backward(*inputs[:3])
        return _make_empty(inputs[0])

    @staticmethod
    @untraced
    def backward(ctx: Any, grad: Tensor | None) -> Gradients:
        if grad is None or ctx.activation.is_identity:
            return None, None, grad, None, None, None
        z, *affine = ctx.saved_tensors
        needed, activation = ctx.needs_input_grad[2:5], ctx.activation
        is_detour = ctx.needs_input_grad[5] and ctx.detour[0]()
        if is_detour:
            _, before, activation = ctx.detour
            z = compute_again(z, with_affine(before, *affine))
            needed = True, *(need and activation.norm is not None for need in needed[1:])

        def plain(z: Tensor, *affine: Tensor) -> Tensor:
            return reference.activate(z, with_affine(activation, *affine))

        if torch.is_grad_enabled():
            to_z, *to_affine = record_gradients(plain, (z, *affine), needed, grad)
        else:
            to_z, *to_affine = keep_needed(activating.differentiate(z, activation, grad), needed)
        return None, None, None if is_detour else to_z, *to_affine, to_z if is_detour else None
