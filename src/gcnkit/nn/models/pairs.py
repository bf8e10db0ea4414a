"""The network for links: a vector for each node, and a dot product for each pair."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gcnkit.graph import Adjacency
from gcnkit.kernels.csr import Csr
from gcnkit.nn.models.network import Network
from gcnkit.nn.models.propagation import InMemory


class PairNetwork(nn.Module):
    """A link's logit is ``sending[source] · receiving[target] + offset``."""

    def __init__(self, network: Network, directed: bool) -> None:
        super().__init__()
        self.stack = network  # The name is part of the stored weights' keys.
        self.directed = directed
        self.offset = nn.Parameter(torch.tensor(-2.0))

    def embed(
        self, x: Tensor | Csr, graphs: Sequence[Adjacency], keys: Tensor | None = None
    ) -> Tensor:
        return self.stack(x, InMemory([graphs] * self.stack.depth, keys))

    def roles(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """The sending and the receiving vectors: with direction, the halves of each node's."""
        half = z.shape[1] // 2
        return (z[:, :half].contiguous(), z[:, half:].contiguous()) if self.directed else (z, z)
