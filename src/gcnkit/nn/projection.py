"""The weight matrix inside `GCNConv`."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.lazy import LazyModuleMixin


class Projection(nn.Module):
    """``x @ weight.T``, with Glorot's initial weights.

    As in PyG it is no ``nn.Linear``, so code that initialises every ``nn.Linear`` passes it by.
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.weight = (
            nn.Parameter(torch.empty(out_channels, in_channels))
            if in_channels > 0
            else nn.UninitializedParameter()
        )
        self.register_parameter("bias", None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if not nn.parameter.is_lazy(self.weight):
            nn.init.xavier_uniform_(self.weight)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)  # type: ignore[arg-type]


class LazyProjection(LazyModuleMixin, Projection):
    """Takes its width from its first input or a state dict, and then becomes a `Projection`."""

    cls_to_become = Projection

    def initialize_parameters(self, x: Tensor) -> None:
        if isinstance(self.weight, nn.UninitializedParameter):
            self.weight.materialize((self.out_channels, x.shape[-1]))
            self.reset_parameters()
        self.in_channels = self.weight.shape[1]
