"""Predicting for pairs of nodes."""

import numpy as np
import torch
from torch import Tensor, nn

from gcnkit import ops
from gcnkit.data.datasets import LinkDataset
from gcnkit.data.records.edges import Edges
from gcnkit.inference.base import Inference
from gcnkit.inference.inputs import network_graphs, network_input
from gcnkit.inference.predictor import Predictor
from gcnkit.kernels.csr import Pattern
from gcnkit.nn.models.architecture import Architecture
from gcnkit.nn.models.pairs import PairNetwork


class Pairs:
    """Some pairs, sorted once so that they can be scored often."""

    def __init__(self, pairs: Edges, nodes: int, device: torch.device) -> None:
        self._pattern, slots = Pattern.of_entries(pairs.source, pairs.target, (nodes, nodes))
        self._slots = torch.from_numpy(slots).long().to(device)

    def logits(self, network: PairNetwork, z: Tensor) -> Tensor:
        products = ops.edge_dot(self._pattern, *network.roles(z))
        return (products[self._slots] + network.offset)[:, None]


class LinkInference(Inference[LinkDataset]):
    def build_network(self, architecture: Architecture) -> nn.Module:
        width = architecture.hidden
        if architecture.directed:  # One half of a vector sends, and the other receives.
            width += width % 2
        network = architecture.build_network(self.dataset.feature_matrix.shape[1], width)
        return PairNetwork(network, architecture.directed)

    def logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        pairs = Pairs(self.dataset.pairs.select(rows), self.dataset.num_nodes, self.device)
        return pairs.logits(*self.embed_nodes(predictor)).cpu().numpy()

    def embeddings(self, predictor: Predictor, entities: np.ndarray) -> np.ndarray:
        _, vectors = self.embed_nodes(predictor)
        return vectors[torch.from_numpy(entities).to(self.device)].cpu().numpy()

    def embed_nodes(self, predictor: Predictor) -> tuple[PairNetwork, Tensor]:
        """The network on the device, and every node's vector."""
        network = predictor.frozen_network(self.device)
        x = network_input(self.dataset.feature_matrix, predictor.architecture, self.device)
        graphs = network_graphs(self.dataset.message_graph, predictor.architecture)
        return network, network.embed(x, graphs)
