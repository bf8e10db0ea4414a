"""The part of a link's logit that comes from the graph's structure."""

import torch
from torch import Tensor, nn

from gcnkit.graph.paths import NODE_WIDTH, PATH_WIDTH

WIDTH = 32


class Ranker(nn.Module):
    """A term for each end, and one for the paths between them that is 0 where there are none.

    So only the pairs that paths join cost more than a dot product.
    """

    mix: Tensor  # The weights of the network's logit, of the paths' term and of the ends'.
    centre: Tensor  # Of the logarithms of the paths' sums.

    def __init__(self) -> None:
        super().__init__()
        self.nodes = nn.Sequential(
            nn.Linear(NODE_WIDTH, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH + 1)
        )
        self.paths = nn.Linear(PATH_WIDTH, WIDTH)
        self.out = nn.Linear(WIDTH, 1)
        self.register_buffer("mix", torch.ones(3))
        self.register_buffer("centre", torch.zeros(PATH_WIDTH))

    def encode_nodes(self, figures: Tensor) -> tuple[Tensor, Tensor]:
        """Each node's own term, and its vector for `weigh_paths`."""
        encoded = self.nodes(figures)
        return encoded[:, 0], encoded[:, 1:].contiguous()

    def weigh_paths(
        self, sums: Tensor, vectors: Tensor, sources: Tensor, targets: Tensor
    ) -> Tensor:
        """For pairs that paths join."""
        hidden = self.paths(sums.log() - self.centre)
        hidden += vectors.index_select(0, sources)
        hidden += vectors.index_select(0, targets)
        return self.out(hidden.relu_())[:, 0]
