"""A whole network for node classification."""

from typing import Any

from torch import Tensor

from gcnkit.errors import InputError
from gcnkit.nn.models.network import Network
from gcnkit.nn.models.propagation import InMemory


class GCN(Network):
    """The graph convolutional network of Kipf and Welling, with BatchNorm.

    Each hidden layer is ``dropout(relu(bn(conv(x))))``, and the last ``log_softmax(conv(x))``.
    ``convs`` and ``bns`` hold the sub-modules.

    Args:
        input_dim: The width of the features.
        hidden_dim: The width of the hidden layers.
        output_dim: The number of classes.
        num_layers: How many `GCNConv` there are.
        dropout: The share of hidden values that is dropped in training.
        return_embeds: Leave out the log-softmax.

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
        """Each node's log-probabilities, from the features and the graph."""
        out = super().forward(x, InMemory([[adj_t]] * self.depth))
        return out if self.return_embeds else out.log_softmax(dim=-1)
