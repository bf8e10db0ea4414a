"""The weight matrices inside the layers that stand in for PyG's."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.modules.lazy import LazyModuleMixin


class Projection(nn.Module):
    """``x @ weight.T + bias``, with Glorot's initial weights or else those of ``nn.Linear``.

    As in PyG it is no ``nn.Linear``, so code that initialises every ``nn.Linear`` passes it by.
    """

    glorot = True
    bias: Tensor | None

    def __init__(
        self, in_channels: int, out_channels: int, bias: bool = False, glorot: bool = True
    ) -> None:
        super().__init__()
        self.glorot = glorot
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.weight = (
            nn.Parameter(torch.empty(out_channels, in_channels))
            if in_channels > 0
            else nn.UninitializedParameter()
        )
        self.register_parameter("bias", nn.Parameter(torch.empty(out_channels)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if nn.parameter.is_lazy(self.weight):
            return
        bound = 1 / math.sqrt(self.weight.shape[1])
        if self.glorot:
            nn.init.xavier_uniform_(self.weight)
        else:
            nn.init.uniform_(self.weight, -bound, bound)
        if self.bias is not None:
            nn.init.uniform_(self.bias, -bound, bound)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight, self.bias)


class LazyProjection(LazyModuleMixin, Projection):
    """Takes its width from its first input or a state dict, and then becomes a `Projection`."""

    cls_to_become = Projection

    def initialize_parameters(self, x: Tensor) -> None:
        if isinstance(self.weight, nn.UninitializedParameter):
            self.weight.materialize((self.out_channels, x.shape[-1]))
            self.reset_parameters()
        self.in_channels = self.weight.shape[1]


def make_projection(
    in_channels: int, out_channels: int, bias: bool = False, glorot: bool = False
) -> Projection:
    kind = Projection if in_channels > 0 else LazyProjection
    return kind(in_channels, out_channels, bias, glorot)
