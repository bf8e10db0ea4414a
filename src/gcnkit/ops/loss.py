"""Cross-entropy over some of a matrix's rows, without copying those rows out and back."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from gcnkit.kernels.cpu import calls as cpu
from gcnkit.ops.dispatch import compiled_for


def cross_entropy(logits: Tensor, targets: np.ndarray) -> Tensor:
    """The mean loss of the rows whose target isn't -1."""
    if targets.shape != logits.shape[:1] or targets.max() >= logits.shape[1]:
        raise ValueError(f"the targets don't fit logits of shape {tuple(logits.shape)}")
    if compiled_for(logits):
        return _CrossEntropy.apply(logits, targets)
    classes = torch.as_tensor(targets, dtype=torch.int64, device=logits.device)
    return F.cross_entropy(logits, classes, ignore_index=-1)


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: np.ndarray) -> Tensor:
        loss, grad = cpu.cross_entropy(logits, targets, with_grad=ctx.needs_input_grad[0])
        ctx.save_for_backward(grad)
        return loss

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, None]:
        (grad,) = ctx.saved_tensors
        return grad if scale == 1 else grad * scale, None
