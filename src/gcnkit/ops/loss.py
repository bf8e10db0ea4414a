"""The loss and the predictions of a classifier, without copying any rows of its logits."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import once_differentiable

from gcnkit.kernels.cpu.conv import calls as cpu
from gcnkit.ops.dispatch import fused_kernels


def cross_entropy(logits: Tensor, targets: Tensor) -> Tensor:
    """The mean loss of the rows whose target isn't -1."""
    if logits.is_cpu and fused_kernels(logits):
        if targets.shape != logits.shape[:1] or targets.numpy().max() >= logits.shape[1]:
            raise ValueError(f"the targets don't fit logits of shape {tuple(logits.shape)}")
        return _CrossEntropy.apply(logits, targets)
    # On CUDA, PyTorch's own mean is taken by one block of threads.
    losses = F.cross_entropy(logits, targets, ignore_index=-1, reduction="none")
    return losses.sum() / (targets >= 0).sum().clamp(min=1)


def best_columns(logits: Tensor) -> Tensor:
    """Each row's argmax."""
    return cpu.best_columns(logits) if logits.is_cpu and fused_kernels(logits) else logits.argmax(1)


class _CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor) -> Tensor:
        loss, grad = cpu.cross_entropy(logits, targets.numpy(), ctx.needs_input_grad[0])
        ctx.save_for_backward(grad)
        return loss

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, None]:
        (grad,) = ctx.saved_tensors
        return cpu.scaled(grad, scale), None
