"""A type for each kind of data set."""

from gcnkit.data.datasets.base import Dataset, Graph
from gcnkit.data.datasets.clips import ClipDataset, Motion
from gcnkit.data.datasets.collection import Collection
from gcnkit.data.datasets.database import DatabaseDataset
from gcnkit.data.datasets.graphs import GraphDataset
from gcnkit.data.datasets.links import LinkDataset
from gcnkit.data.datasets.nodes import NodeDataset
from gcnkit.data.datasets.signals import SignalDataset
from gcnkit.data.datasets.single_graph import SingleGraphDataset

__all__ = [
    "ClipDataset",
    "Collection",
    "DatabaseDataset",
    "Dataset",
    "Graph",
    "GraphDataset",
    "LinkDataset",
    "Motion",
    "NodeDataset",
    "SignalDataset",
    "SingleGraphDataset",
]
