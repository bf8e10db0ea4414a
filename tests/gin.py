"""A convolution with all that GCN's lacks: a node's own input, BatchNorm and dropout."""

import torch.nn.functional as F
from torch import nn

from gcnkit.nn.conv.protocol import Convolution
from gcnkit.nn.conv.registry import register_convolution


@register_convolution("test-gin")
class Gin(Convolution):
    """``MLP(A x W + x U)``. Tests set ``rate`` for dropout."""

    rate = 0.0

    def __init__(self, in_channels, out_channels, bias=True):
        super().__init__()
        self.others = nn.Linear(in_channels, 6, bias=False)
        self.own = nn.Linear(in_channels, 6, bias=False)
        self.mlp = nn.Sequential(nn.BatchNorm1d(6), nn.Tanh(), nn.Linear(6, out_channels, bias))

    def send(self, senders):
        return senders.project(self.others.weight)

    def keep(self, receivers):
        return self.own(receivers.compute())

    def receive(self, graph, messages, kept):
        assert messages.dtype == kept.dtype
        return self.mlp(F.dropout(graph @ messages + kept, self.rate, self.training))

    def dense(self, a, h):
        return self.mlp(a @ self.others(h) + self.own(h))
