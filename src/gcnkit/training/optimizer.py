"""The recipe's optimizer."""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.adamw import adamw

from gcnkit.training.recipes import Recipe

# For each parameter: the means of its gradient and of its square, and the steps so far.
Moments = dict[str, tuple[Tensor, Tensor, Tensor]]


class Adam:
    """PyTorch's fused Adam, with its default settings.

    It is called as a function because ``torch.optim.Adam`` imports PyTorch's compiler, which
    takes longer than training a small graph does.
    """

    def __init__(self, recipe: Recipe, network: nn.Module, moments: Moments) -> None:
        """``moments`` is filled where it is empty, and then changed in place."""
        self.lr, self._update = recipe.lr, adamw if recipe.decoupled else adam
        self._groups: dict[float, list[Tensor]] = {}
        for name, parameter in network.named_parameters():
            first = ".0." in name
            decay = recipe.weight_decay if first or not recipe.decay_first_only else 0.0
            if recipe.decoupled and (parameter.dim() < 2 or name.endswith("bias")):
                decay = 0.0
            self._groups.setdefault(decay, []).append(parameter)
        self._state: dict[Tensor, tuple[Tensor, Tensor, Tensor]] = {
            p: moments.setdefault(name, (torch.zeros_like(p), torch.zeros_like(p), p.new_zeros(())))
            for name, p in network.named_parameters()
        }

    @torch.no_grad()
    def step(self) -> None:
        """Apply the gradients, and clear them."""
        for decay, parameters in self._groups.items():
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
