"""The network for whole graphs: convolutions, pooling, and a small classifier."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gcnkit import ops
from gcnkit.graph import Adjacency
from gcnkit.kernels import reference
from gcnkit.kernels.activation import Activation, Dropout
from gcnkit.kernels.csr import Csr
from gcnkit.nn.models.network import Network
from gcnkit.nn.models.propagation import InMemory


class Pooled(nn.Module):
    """A graph's vector holds the mean of its nodes' vectors, and their sum, which can count.

    Shapes:
        x (nodes, features), block-diagonal ``graphs``, and ``pool`` (graphs, nodes) of ones.
        ``keys`` fix the dropout masks: one for each layer, and one more. Returns (graphs, outputs).
    """

    usual_size: Tensor

    def __init__(self, network: Network, width: int, outputs: int, usual_size: float) -> None:
        super().__init__()
        self.stack = network  # The name is part of the stored weights' keys.
        self.hidden = nn.Linear(2 * width, width)
        self.out = nn.Linear(width, outputs)
        self.register_buffer("usual_size", torch.tensor(usual_size))

    def embed(
        self, x: Tensor | Csr, graphs: Sequence[Adjacency], pool: Csr, keys: Tensor | None = None
    ) -> Tensor:
        z = self.stack(x, InMemory([graphs] * self.stack.depth, keys))
        sums = ops.aggregate(pool, z.relu())
        sizes = torch.from_numpy(pool.pattern.starts).diff().to(sums)[:, None]
        return self.hidden(torch.cat([sums / sizes, sums / self.usual_size], dim=1)).relu()

    def forward(
        self, x: Tensor | Csr, graphs: Sequence[Adjacency], pool: Csr, keys: Tensor | None = None
    ) -> Tensor:
        h = self.embed(x, graphs, pool, keys)
        if keys is not None and self.stack.dropout:
            h = reference.activate(h, Activation(dropout=Dropout(self.stack.dropout, keys[-1])))
        return self.out(h)
