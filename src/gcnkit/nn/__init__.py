"""Graph convolutions as PyTorch modules."""

from gcnkit.nn.conv.gat import GATConv, GATv2Conv
from gcnkit.nn.conv.gin import GINConv, GINEConv
from gcnkit.nn.conv.sage import SAGEConv
from gcnkit.nn.edge_importance import EdgeImportance
from gcnkit.nn.gcn import GCN
from gcnkit.nn.gcn_conv import GCNConv
from gcnkit.nn.graph_conv import GraphConv, PartitionedConv
from gcnkit.nn.stgcn import STGCN

__all__ = [
    "GCN",
    "STGCN",
    "EdgeImportance",
    "GATConv",
    "GATv2Conv",
    "GCNConv",
    "GINConv",
    "GINEConv",
    "GraphConv",
    "PartitionedConv",
    "SAGEConv",
]
