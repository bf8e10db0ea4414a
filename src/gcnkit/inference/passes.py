"""A predictor's run over a graph of nodes: over all of it, or around a few."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gcnkit.data.matrices import Matrix
from gcnkit.graph import Adjacency
from gcnkit.graph.selection import among_first, row_range
from gcnkit.inference.inputs import network_graphs, network_input
from gcnkit.inference.layerwise import Layerwise
from gcnkit.inference.predictor import Predictor
from gcnkit.kernels.csr import Csr
from gcnkit.kernels.resident import resident
from gcnkit.nn.models.network import Network
from gcnkit.nn.models.propagation import InMemory
from gcnkit.objectives import Objective

EMBEDDED_ROWS = 2**14  # At a time.

# A copy for each pass around a few nodes would take as long as the pass.
_resident_network = resident(Predictor.frozen_network)


class _Pass:
    def __init__(
        self,
        network: Network,
        predictor: Predictor,
        objective: Objective,
        adjacency: Adjacency,
        nodes: np.ndarray,
        device: torch.device,
    ) -> None:
        self._network = network
        self._objective = objective
        self._smoothing = predictor.postprocessing.smoothing
        self._takes_labels = predictor.architecture.label_features
        self._embedding_depth = max(network.depth - 1, 1)
        self.graphs = network_graphs(adjacency, predictor.architecture)
        self.label_features: Tensor | None = None
        if self._takes_labels or self._smoothing:
            self.label_features = torch.from_numpy(objective.label_features(nodes)).to(device)

    def _to_embedding(self, z: Tensor) -> Tensor:
        """What the last layer takes in; or, if it is the only one, what it gives out."""
        if self._network.depth == 1:
            return z
        return self._network.layer(self._embedding_depth).activate(z).compute()


class WholePass(_Pass):
    """Its methods take some rows, or None for all."""

    def __init__(
        self,
        predictor: Predictor,
        objective: Objective,
        adjacency: Adjacency,
        features: Matrix,
        device: torch.device,
    ) -> None:
        network = predictor.frozen_network(device)
        nodes = np.arange(adjacency.num_nodes)
        super().__init__(network, predictor, objective, adjacency, nodes, device)
        self._device = device
        self._labels_as_input = self.label_features if self._takes_labels else None
        self._layerwise = Layerwise(
            network, predictor.architecture, self.graphs, features, predictor.out_of_core
        )

    def logits(self, rows: np.ndarray | None) -> Tensor:
        if self._smoothing is None or self.label_features is None:
            return self._layerwise.run(rows, self._labels_as_input)
        z = self._layerwise.run(None, self._labels_as_input)
        z = self._smoothing(self._objective, z, self.label_features.to(z.device), self.graphs)
        return z if rows is None else z[torch.tensor(rows)]

    def embeddings(self, rows: np.ndarray | None) -> Tensor:
        z = self._layerwise.run(rows, self._labels_as_input, self._embedding_depth)
        for block in z.split(EMBEDDED_ROWS):
            block.copy_(self._to_embedding(block.to(self._device)))
        return z


@dataclass(frozen=True, eq=False)
class Region:
    """The result of `k_hop_subgraph`."""

    adjacency: Adjacency
    nodes: np.ndarray
    sizes: list[int]


class KHopPass(_Pass):
    """Predicts for a region's centre. Each layer computes only the rings that the next needs."""

    def __init__(
        self,
        predictor: Predictor,
        objective: Objective,
        region: Region,
        features: Matrix,
        device: torch.device,
    ) -> None:
        network = _resident_network(predictor, device)
        super().__init__(network, predictor, objective, region.adjacency, region.nodes, device)
        self.region = region
        self.x = network_input(features, predictor.architecture, device)
        blocks = []
        senders = len(region.nodes)
        for index in range(network.depth):
            receivers = region.sizes[max(predictor.reach - index - 1, 0)]
            blocks.append([row_range(graph, 0, receivers, senders) for graph in self.graphs])
            senders = receivers
        self._propagation = InMemory(blocks)

    def logits(self, x: Tensor | Csr | None = None, label_features: Tensor | None = None) -> Tensor:
        """Before calibration. Other inputs may stand in for the region's own."""
        labels = self.label_features if label_features is None else label_features
        z = self._forward(self.x if x is None else x, labels, None)
        if self._smoothing and labels is not None:
            graphs = [among_first(graph, len(z)) for graph in self.graphs]
            z = self._smoothing(self._objective, z, labels[: len(z)], graphs)
        return z[: self.region.sizes[0]]

    def embeddings(self) -> Tensor:
        z = self._forward(self.x, self.label_features, self._embedding_depth)
        return self._to_embedding(z[: self.region.sizes[0]])

    def _forward(self, x: Tensor | Csr, labels: Tensor | None, depth: int | None) -> Tensor:
        return self._network(x, self._propagation, labels if self._takes_labels else None, depth)
