"""A whole network for node classification."""

from typing import Any

from torch import Tensor

from gcnkit.errors import InputError
from gcnkit.nn.models.network import Network
from gcnkit.nn.models.propagation import InMemory


class GCN(Network):
    """``num_layers`` of `GCNConv`: conv, BatchNorm, ReLU and dropout, then conv and log-softmax.

    ``convs`` and ``bns`` hold the sub-modules. With ``return_embeds``, the result is the last
    convolution's output, without the log-softmax.

    Shapes:
        x (nodes, input_dim), dense or sparse, and a graph in any form that `GCNConv` takes;
        returns (nodes, output_dim).
    """

    def __init__(
        self,
        input_dim: int,
        hidden_dim: int,
        output_dim: int,
        num_layers: int,
        dropout: float,
        return_embeds: bool = False,
    ) -> None:
        if num_layers < 1:
            raise InputError(f"num_layers must be at least 1, not {num_layers}.")
        super().__init__([input_dim, *[hidden_dim] * (num_layers - 1), output_dim], dropout)
        self.return_embeds = return_embeds

    def forward(self, x: Tensor, adj_t: Any) -> Tensor:  # type: ignore[override]
        out = super().forward(x, InMemory([[adj_t]] * self.depth))
        return out if self.return_embeds else out.log_softmax(dim=-1)
