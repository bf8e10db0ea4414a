"""Predicting for each of many graphs."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import nn

from gcnkit.data.datasets import GraphDataset
from gcnkit.data.features.encoder import Encoder
from gcnkit.data.matrices import Matrix, dense, side_by_side
from gcnkit.graph.selection import blocks
from gcnkit.inference.inputs import dropout_keys, network_graphs, network_input
from gcnkit.inference.kinds.collection import CollectionInference, Loader
from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.kernels.segments import starts_of
from gcnkit.nn.models.architecture import Architecture
from gcnkit.nn.models.pooled import Pooled

DENSE_UP_TO = 256  # Columns. Preparing a sparse matrix for each batch costs more than it saves.


class GraphInference(CollectionInference[GraphDataset]):
    @cached_property
    def node_inputs(self) -> Matrix:
        """The features and each node's degree, which a normalised convolution would lose."""
        pattern = self.dataset.adjacency.matrix.pattern
        degrees = [np.diff(pattern.starts)]
        if self.dataset.edges.directed:
            degrees.append(np.bincount(pattern.columns, minlength=pattern.shape[0]))
        log_degrees = np.log1p(np.stack(degrees, axis=1), dtype=np.float32)
        x = side_by_side([self.dataset.feature_matrix, log_degrees])
        return dense(x) if x.shape[1] <= DENSE_UP_TO else x

    def build_network(self, architecture: Architecture) -> nn.Module:
        network = architecture.build_network(
            self.inputs(architecture).shape[1], architecture.hidden
        )
        sizes = self.dataset.sizes[self.objective.rows["train"]]
        usual_size = float(sizes.mean()) if len(sizes) else 1.0  # An export's weights hold it.
        return Pooled(network, architecture.hidden, self.objective.width, usual_size)

    def loader(self, architecture: Architecture) -> Loader:
        """All graphs are normalised once, as one, and a batch is some of its diagonal blocks."""
        sizes = self.dataset.sizes
        relations = network_graphs(self.dataset.adjacency, architecture)

        def collate(members: np.ndarray, rng: np.random.Generator | None) -> tuple[Any, ...]:
            nodes = self.dataset.segments.rows_of(members)
            places = np.arange(len(nodes), dtype=np.int32)
            pool = Pattern(starts_of(sizes[members]), places, (len(members), len(nodes)))
            return (
                network_input(self.inputs(architecture)[nodes], architecture, self.device),
                [blocks(relation, nodes) for relation in relations],
                Csr(pool, torch.ones(len(nodes))),
                dropout_keys(rng, architecture.layers + 1, self.device),
            )

        return Loader(collate, sizes, architecture.hidden)

    def summarise(self, members: np.ndarray) -> Matrix:
        """The means of the features, their sums, and the number of nodes."""
        sizes, nodes = self.dataset.sizes[members], self.dataset.segments.rows_of(members)
        shape = len(members), self.dataset.num_listed_rows
        pool = sp.csr_array((np.ones(len(nodes), np.float32), nodes, starts_of(sizes)), shape)
        sums = pool @ self.dataset.feature_matrix
        return side_by_side([sums * (1 / sizes[:, None]), sums, np.log(sizes[:, None])])

    def name_node_inputs(self, encoder: Encoder) -> tuple[list[str], np.ndarray]:
        names, places = encoder.meanings()
        degree_columns = 2 if self.dataset.edges.directed else 1
        return [*names, "degree"], np.append(places, [len(names)] * degree_columns)
