"""The sparse product and the dot product along edges. Each one's gradients are made of the two."""

from typing import Any

import torch
from torch import Tensor

from gcnkit.errors import InputError
from gcnkit.kernels import reference
from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.kernels.halo import HaloCsr
from gcnkit.ops.dispatch import fused_kernels, kernels_for, untraced


def aggregate(matrix: Csr, x: Tensor, bias: Tensor | None = None, narrow: bool = False) -> Tensor:
    """``matrix @ x + bias``, for x of shape (..., nodes, width).

    Under autocast the result is float32, unless ``narrow`` asks for the type of x.
    """
    check_rows(matrix, x)
    if bias is not None and bias.shape != x.shape[-1:]:
        raise InputError(f"The bias has shape {tuple(bias.shape)}, for a width of {x.shape[-1]}.")
    is_direct = narrow and not matrix.learned and fused_kernels(x, bias, narrow=True)
    if x.dtype in (torch.float16, torch.bfloat16) and not is_direct:
        # A hub's sum would stall in half precision.
        out = aggregate(matrix, x.float(), None if bias is None else bias.float())
        return out if torch.is_autocast_enabled(x.device.type) and not narrow else out.to(x.dtype)
    if x.dim() == 2:
        return _Aggregate.apply(matrix, matrix.values, x, bias)
    nodes_first = x.movedim(-2, 0)
    out = aggregate(matrix, nodes_first.flatten(1))
    out = out.view(matrix.shape[0], *nodes_first.shape[1:]).movedim(0, -2).contiguous()
    return out if bias is None else out + bias


def edge_dot(pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
    """``left[row] · right[column]`` for each entry."""
    if (
        (len(left), len(right)) != pattern.shape
        or not left.dim() == 2
        or left.shape[1:] != right.shape[1:]
    ):
        raise ValueError(f"{left.shape} and {right.shape} don't fit a pattern of {pattern.shape}")
    return _EdgeDot.apply(pattern, left, right)


def check_rows(matrix: Csr, x: Tensor) -> None:
    if x.dim() < 2 or x.shape[-2] != matrix.shape[1]:
        raise InputError(
            f"The features have shape {tuple(x.shape)}, but ({matrix.shape[1]}, width) is needed: "
            "one row for each node of the graph."
        )


def _product(matrix: Csr, x: Tensor, bias: Tensor | None = None) -> Tensor:
    kernels = kernels_for(x, bias)
    if not isinstance(matrix, HaloCsr):
        return kernels.aggregate(matrix, x, bias)
    counts = matrix.sent, matrix.received
    boundary = matrix.processes.exchange(kernels.aggregate(matrix.before, x, None), *counts)
    return kernels.aggregate(matrix.after, boundary, kernels.aggregate(matrix, x, bias))


class _Aggregate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, matrix: Csr, values: Tensor, x: Tensor, bias: Tensor | None) -> Tensor:
        ctx.matrix = matrix
        ctx.save_for_backward(values, x if ctx.needs_input_grad[1] else None)
        return _product(matrix, x, bias)

    @staticmethod
    @untraced
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        values, x = ctx.saved_tensors
        _, to_values, to_x, to_bias = ctx.needs_input_grad
        recorded = torch.is_grad_enabled()
        product = aggregate if recorded else _product
        kernels = reference if recorded else kernels_for(grad)
        return (
            None,
            _EdgeDot.apply(ctx.matrix.pattern, grad, x).to(values) if to_values else None,
            product(ctx.matrix.transposed, grad) if to_x else None,
            kernels.column_sums(grad) if to_bias else None,
        )


class _EdgeDot(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, pattern: Pattern, left: Tensor, right: Tensor) -> Tensor:
        ctx.pattern = pattern
        ctx.save_for_backward(left, right)
        return kernels_for(left, right).edge_dot(pattern, left, right)

    @staticmethod
    @untraced
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        left, right = ctx.saved_tensors
        matrix = Csr(ctx.pattern, grad)
        return None, aggregate(matrix, right), aggregate(matrix.transposed, left)
