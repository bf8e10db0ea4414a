"""Aggregation as an operator that ``torch.compile`` keeps in its graph.

At a graph break the compiler gives up on the whole loop around a layer. An operator takes only
tensors and numbers, so the matrix is looked up inside it. This module is imported while compiling,
since a registered operator would import the compiler for every user.
"""

from typing import Any

import torch
from torch import Tensor

from gcnkit import ops
from gcnkit.graph.tensors import Scheme, edge_matrix, warn_of_improved

# The lookup reads the edges on the host, which a CUDA graph can't replay. The tag is from 2.8.
_OPTIONS: dict[str, Any] = {"mutates_args": ()}
if hasattr(torch.Tag, "cudagraph_unsafe"):
    _OPTIONS["tags"] = (torch.Tag.cudagraph_unsafe,)


def aggregate(
    x: Tensor, ends: Tensor, starts: Tensor | None, weight: Tensor | None, scheme: Scheme
) -> Tensor:
    """``edge_matrix(ends, starts, weight, ...) @ x``, with the types of `ops.aggregate`."""
    if x.dtype in (torch.float16, torch.bfloat16) and torch.is_autocast_enabled(x.device.type):
        x = x.float()
    settings = scheme.normalize, float(scheme.loop_weight), scheme.reverse
    return _aggregate(x, ends, starts, weight, *settings, False)


@torch.library.custom_op("gcnkit::aggregate", **_OPTIONS)
def _aggregate(
    x: Tensor,
    ends: Tensor,
    starts: Tensor | None,
    weight: Tensor | None,
    normalize: bool,
    loop_weight: float,
    reverse: bool,
    transposed: bool,
) -> Tensor:
    if loop_weight == 2 and weight is None:  # In the layer, a warning would break the graph.
        warn_of_improved()
    with torch.no_grad():
        scheme = Scheme(normalize, loop_weight, reverse)
        matrix = edge_matrix(ends, starts, weight, x.shape[-2], scheme)
        out = ops.aggregate(matrix.transposed if transposed else matrix, x)
    return out.to(x.dtype).contiguous()


@torch.library.custom_op("gcnkit::weight_gradient", **_OPTIONS)
def _weight_gradient(
    grad: Tensor,
    x: Tensor,
    ends: Tensor,
    starts: Tensor | None,
    weight: Tensor,
    normalize: bool,
    loop_weight: float,
    reverse: bool,
) -> Tensor:
    # Autograd is off within an operator. Leaving inference mode turns it on again.
    with torch.inference_mode(False), torch.enable_grad():
        learned = weight.detach().requires_grad_()
        scheme = Scheme(normalize, loop_weight, reverse)
        matrix = edge_matrix(ends, starts, learned, x.shape[-2], scheme)
        (gradient,) = torch.autograd.grad(ops.aggregate(matrix, x.detach()), learned, grad)
    return gradient.contiguous()


@_aggregate.register_fake
def _shape_output(x: Tensor, *others: Any) -> Tensor:
    return x.new_empty(x.shape)


@_weight_gradient.register_fake
def _shape_gradient(
    grad: Tensor, x: Tensor, ends: Tensor, starts: Any, weight: Tensor, *settings: Any
) -> Tensor:
    return weight.new_empty(weight.shape)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    x, ends, starts, weight, *ctx.settings, ctx.transposed = inputs
    is_learned = weight is not None and weight.requires_grad
    ctx.save_for_backward(x if is_learned else None, ends, starts, weight)


def _differentiate(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    x, *graph = ctx.saved_tensors
    to_x = to_weight = None
    if ctx.needs_input_grad[0]:
        to_x = _aggregate(grad, *graph, *ctx.settings, not ctx.transposed)
    if x is not None:
        sides = (x, grad) if ctx.transposed else (grad, x)
        to_weight = _weight_gradient(*sides, *graph, *ctx.settings)
    return to_x, None, None, to_weight, None, None, None, None


_aggregate.register_autograd(_differentiate, setup_context=_save)
