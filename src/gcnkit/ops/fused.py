"""A pair of kernels as an autograd function, with plain PyTorch for second derivatives."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gcnkit.ops.dispatch import untraced

Gradients = tuple[Tensor | None, ...]


class Operator(NamedTuple):
    forward: Callable[..., Tensor]
    backward: Callable[..., Gradients]  # Of the gradient, the result if it is kept, and the inputs.
    plain: Callable[..., Tensor]
    keeps_result: bool = False

    def apply(self, *inputs: Tensor | None) -> Tensor:
        return _Fused.apply(self, *inputs) if torch.is_grad_enabled() else self.forward(*inputs)


def record_gradients(
    plain: Callable[..., Tensor], inputs: Sequence[Any], needed: Sequence[bool], grad: Tensor
) -> Gradients:
    """The gradients of ``plain(*inputs)``, in a form that can be differentiated again."""
    # Through views, `grad` below stops here: it fires no hook and follows no tied weight.
    inputs = [None if tensor is None else tensor.view_as(tensor) for tensor in inputs]
    wanted = [tensor for tensor, need in zip(inputs, needed, strict=True) if need]
    found = iter(torch.autograd.grad(plain(*inputs), wanted, grad, create_graph=True))
    return tuple(next(found) if need else None for need in needed)


def keep_needed(gradients: Sequence[Tensor | None], needed: Sequence[bool]) -> Gradients:
    return tuple(each if need else None for each, need in zip(gradients, needed, strict=True))


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, operator: Operator, *inputs: Tensor | None) -> Tensor:
        out = operator.forward(*inputs)
        ctx.operator = operator
        ctx.save_for_backward(out if operator.keeps_result else None, *inputs)
        return out

    @staticmethod
    @untraced
    def backward(ctx: Any, grad: Tensor) -> Gradients:
        out, *inputs = ctx.saved_tensors
        needed = ctx.needs_input_grad[1:]
        if torch.is_grad_enabled():
            return None, *record_gradients(ctx.operator.plain, inputs, needed, grad)
        return None, *keep_needed(ctx.operator.backward(grad, out, *inputs), needed)
