"""Graph convolutions as PyTorch modules."""

from gcnkit.nn.edge_importance import EdgeImportance
from gcnkit.nn.gcn import GCN
from gcnkit.nn.gcn_conv import GCNConv
from gcnkit.nn.graph_conv import GraphConv, PartitionedConv

__all__ = ["GCN", "EdgeImportance", "GCNConv", "GraphConv", "PartitionedConv"]
