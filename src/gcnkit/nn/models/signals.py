"""The network for many signals on one graph."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from gcnkit.graph import Adjacency
from gcnkit.kernels import reference
from gcnkit.kernels.activation import Activation, Dropout
from gcnkit.nn.graph_conv import GraphConv

KEPT = 4  # Numbers that the classifier keeps of each node.


class SignalNetwork(nn.Module):
    """`GraphConv` layers with skips. The classifier sees what happens anywhere, and where.

    Shapes:
        x (N, V, C); returns (N, outputs). ``keys`` fix the dropout masks, one for each layer.
    """

    def __init__(self, widths: list[int], nodes: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        width = widths[-1]
        self.convs = nn.ModuleList(GraphConv(*shape) for shape in pairwise(widths))
        self.skips = nn.ModuleList(nn.Linear(*shape, bias=False) for shape in pairwise(widths))
        self.anywhere = nn.Linear(2 * width, width)
        self.narrow = nn.Linear(width, KEPT)
        self.where = nn.Linear(nodes * KEPT, width, bias=False)
        self.out = nn.Linear(width, outputs)

    def embed(self, x: Tensor, graph: Adjacency, keys: Tensor | None = None) -> Tensor:
        for index, (conv, skip) in enumerate(zip(self.convs, self.skips, strict=True)):
            x = (conv(x, graph) + skip(x)).relu()
            if keys is not None and self.dropout:
                dropout = Activation(dropout=Dropout(self.dropout, keys[index]))
                x = reference.activate(x.flatten(0, 1), dropout).view_as(x)
        pooled = torch.cat([x.mean(1), x.amax(1)], dim=1)
        return (self.anywhere(pooled) + self.where(self.narrow(x).flatten(1))).relu()

    def forward(self, x: Tensor, graph: Adjacency, keys: Tensor | None = None) -> Tensor:
        return self.out(self.embed(x, graph, keys))
