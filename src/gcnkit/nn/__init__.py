"""Graph convolutions as PyTorch modules."""

from gcnkit.nn.gcn import GCN
from gcnkit.nn.gcn_conv import GCNConv

__all__ = ["GCN", "GCNConv"]
