"""When a sub-module's work may be done inside the fused operator instead of by calling it."""

import torch
from torch import Tensor, nn
from torch.nn.modules import module as torch_module

from gcnkit import ops
from gcnkit.kernels.activation import Norm
from gcnkit.runtime.process_group import SINGLE_PROCESS, ProcessGroup

_HOOKS = [
    (f"_{kind}_hooks", f"_global_{kind}_hooks")
    for kind in ("forward", "forward_pre", "backward", "backward_pre")
]


def is_plain(module: nn.Module, kind: type) -> bool:
    """Whether the module is exactly a ``kind``, and nobody would notice that it isn't called."""
    return type(module) is kind and "forward" not in vars(module) and not has_hooks(module)


def has_hooks(module: nn.Module) -> bool:
    for own, everywhere in _HOOKS:
        if getattr(module, own) or getattr(torch_module, everywhere):
            return True
    return False


def defer_norm(
    bn: nn.Module, z: Tensor, processes: ProcessGroup = SINGLE_PROCESS
) -> tuple[Tensor, Norm | None]:
    """Either ``z`` and the `Norm` that stands for ``bn(z)``, or ``bn(z)`` and None."""
    if not (
        isinstance(bn, nn.BatchNorm1d)
        and is_plain(bn, nn.BatchNorm1d)
        and bn.weight is not None
        and bn.bias is not None
        and bn.track_running_stats
        and bn.momentum is not None
        and z.shape[1:] == bn.weight.shape
    ):
        return bn(z), None
    mean = bn.running_mean
    variance = bn.running_var
    steps = bn.num_batches_tracked
    assert mean is not None and variance is not None and steps is not None
    count = processes.count(len(z)) if bn.training else len(z)
    if not bn.training or count < 2:  # One row has no variance: the running figures serve.
        return z, Norm(mean.clone(), variance.clone(), bn.weight, bn.bias, bn.eps, of_batch=False)
    if processes is SINGLE_PROCESS and not ops.fused_kernels(z, mean, variance, narrow=True):
        return bn(z), None
    steps.add_(1)
    return z, take_batch_norm(
        z, bn.weight, bn.bias, bn.eps, (mean, variance, bn.momentum), processes
    )


def take_batch_norm(
    z: Tensor,
    weight: Tensor,
    bias: Tensor,
    eps: float,
    running: tuple[Tensor | None, Tensor | None, float],
    processes: ProcessGroup = SINGLE_PROCESS,
) -> Norm:
    """By z's own statistics. Any running mean and variance move towards them, by the momentum."""
    count = processes.count(len(z))
    moments = ops.batch_moments(z)
    if processes is not SINGLE_PROCESS:
        centre, spread = (moment.double() for moment in moments)
        centre, square = processes.total(
            torch.stack([centre, spread + centre**2]) * (len(z) / count)
        )
        moments = centre.float(), (square - centre**2).clamp(min=0).float()
    norm = Norm(*moments, weight, bias, eps, True, processes)
    mean, variance, momentum = running
    if mean is not None and variance is not None:
        with torch.no_grad():
            mean.lerp_(norm.mean, momentum)
            variance.lerp_(norm.variance * (count / (count - 1)), momentum)
    return norm
