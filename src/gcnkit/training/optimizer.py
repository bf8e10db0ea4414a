"""The recipe's optimizer."""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.adamw import adamw

from gcnkit.runtime.process_group import SINGLE_PROCESS, ProcessGroup
from gcnkit.training.recipe import Optimization

# For each parameter: the means of its gradient and of its square, and the steps so far.
Moments = dict[str, tuple[Tensor, Tensor, Tensor]]


class Adam:
    """PyTorch's fused Adam, with its default settings.

    It is called as a function because ``torch.optim.Adam`` imports PyTorch's compiler, which
    takes longer than training a small graph does.
    """

    def __init__(self, optimization: Optimization, network: nn.Module, moments: Moments) -> None:
        """``moments`` is filled where it is empty, and then changed in place."""
        self.lr = optimization.lr
        self._update = adamw if optimization.decoupled else adam
        learned = [(name, p) for name, p in network.named_parameters() if p.requires_grad]
        self._groups: dict[float, list[Tensor]] = {}
        for name, parameter in learned:
            decay = _choose_decay(optimization, name, parameter)
            self._groups.setdefault(decay, []).append(parameter)
        self._state: dict[Tensor, tuple[Tensor, Tensor, Tensor]] = {}
        for name, p in learned:
            found = moments.get(name) or (torch.zeros_like(p), torch.zeros_like(p), p.new_zeros(()))
            mean, square, steps = (moment.to(p.device) for moment in found)
            self._state[p] = moments[name] = mean, square, steps

    @torch.no_grad()
    def step(self, processes: ProcessGroup) -> None:
        """Apply the sum of all processes' gradients, and clear them.

        As in ``torch.optim.Adam``, a parameter without a gradient is left as it is.
        """
        if processes is not SINGLE_PROCESS:
            self._add_up_gradients(processes)
        for decay, group in self._groups.items():
            parameters = [p for p in group if p.grad is not None]
            if not parameters:
                continue
            means, squares, steps = map(list, zip(*map(self._state.get, parameters), strict=True))
            gradients = [p.grad.contiguous() for p in parameters if p.grad is not None]
            self._update(
                parameters,
                gradients,
                means,
                squares,
                [],
                steps,
                fused=True,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=self.lr,
                weight_decay=decay,
                eps=1e-8,
                maximize=False,
            )
            for parameter in parameters:
                parameter.grad = None

    def _add_up_gradients(self, processes: ProcessGroup) -> None:
        """Every process runs the same operators, so the same parameters have gradients in each."""
        own = {p: p.grad.flatten() for p in self._state if p.grad is not None}
        totals = processes.total(torch.cat(list(own.values()))).split([p.numel() for p in own])
        for parameter, total in zip(own, totals, strict=True):
            parameter.grad = total.view_as(parameter)


def _choose_decay(optimization: Optimization, name: str, parameter: Tensor) -> float:
    # The first number in a name is the layer's. A later one counts a convolution's own modules.
    numbers = [part for part in name.split(".") if part.isdigit()]
    if optimization.decay_first_only and numbers[:1] != ["0"]:
        return 0.0
    if optimization.decoupled and (parameter.dim() < 2 or name.endswith("bias")):
        return 0.0
    return optimization.weight_decay
