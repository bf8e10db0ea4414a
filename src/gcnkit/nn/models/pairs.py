"""The network for links: a vector for each node, and a dot product for each pair."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gcnkit.graph import Adjacency
from gcnkit.kernels.csr import Csr
from gcnkit.nn.models.network import Network


class PairNetwork(nn.Module):
    """A link's logit is ``sending[source] · receiving[target] + offset``."""

    def __init__(self, stack: Network, directed: bool) -> None:
        super().__init__()
        self.stack, self.directed = stack, directed
        self.offset = nn.Parameter(torch.tensor(-2.0))

    def embed(
        self, x: Tensor | Csr, graphs: Sequence[Adjacency], keys: Tensor | None = None
    ) -> Tensor:
        z = x
        for index in range(len(self.stack.convs)):
            z = self.stack._layer(index, z, graphs, None if keys is None else keys[index])
        assert isinstance(z, Tensor)
        return z

    def roles(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """The sending and the receiving vectors: with direction, the halves of each node's."""
        half = z.shape[1] // 2
        return (z[:, :half].contiguous(), z[:, half:].contiguous()) if self.directed else (z, z)
