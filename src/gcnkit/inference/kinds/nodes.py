"""Predicting for the nodes of one graph."""

import numpy as np
from torch import nn

from gcnkit.data.datasets import NodeDataset
from gcnkit.graph.causal import CausalAdjacency
from gcnkit.graph.k_hop import k_hop_subgraph
from gcnkit.inference.base import Inference
from gcnkit.inference.passes import KHopPass, Region, WholePass
from gcnkit.inference.predictor import Predictor
from gcnkit.nn.models.architecture import Architecture

FEW = 0.05  # Up to this share of the nodes are scored from their k-hop neighbourhood alone.


class NodeInference(Inference[NodeDataset]):
    def build_network(self, architecture: Architecture) -> nn.Module:
        return architecture.build_network(self.inputs(architecture).shape[1], self.objective.width)

    def logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        if self._is_local(predictor, rows):
            return self.k_hop_pass(predictor, rows).logits().cpu().numpy()
        whole, wanted = self._pass_for(predictor, rows)
        return whole.logits(wanted).cpu().numpy()

    def embeddings(self, predictor: Predictor, entities: np.ndarray) -> np.ndarray:
        if self._is_local(predictor, entities):
            return self.k_hop_pass(predictor, entities).embeddings().cpu().numpy()
        whole, wanted = self._pass_for(predictor, entities)
        return whole.embeddings(wanted).cpu().numpy()

    def whole_pass(self, predictor: Predictor) -> WholePass:
        graph = self.dataset.message_graph
        features = self.inputs(predictor.architecture)
        return WholePass(predictor, self.objective, graph, features, self.device)

    def k_hop_pass(self, predictor: Predictor, rows: np.ndarray) -> KHopPass:
        """A pass over all that bears on the predictions for ``rows``."""
        times = self.dataset.examples.time
        # With times, an outer node's degree depends on its own neighbours' times: one more hop.
        hops = predictor.reach if times is None else predictor.reach + 1
        nodes, sizes, adjacency = k_hop_subgraph(self.dataset.adjacency_parts, rows, hops)
        if times is not None:
            adjacency = CausalAdjacency(adjacency, np.append(times.take(nodes).order, np.inf))
        if predictor.architecture.edge_features:
            features = self.inputs(predictor.architecture)[nodes]
        else:
            features = self.dataset.features_of(nodes)
        region = Region(adjacency, features, nodes, sizes)
        return KHopPass(predictor, self.objective, region, self.device)

    def _is_local(self, predictor: Predictor, rows: np.ndarray) -> bool:
        is_joined = self.dataset.base is not None
        are_few = len(rows) <= FEW * self.dataset.num_nodes
        return predictor.architecture.edges and is_joined and are_few

    def _pass_for(
        self, predictor: Predictor, rows: np.ndarray
    ) -> tuple[WholePass, np.ndarray | None]:
        """A whole pass, and which of its rows are the ones that are asked for."""
        if not predictor.architecture.edges:
            alone = NodeDataset.without_edges(self.dataset.name, self.dataset.features_of(rows))
            return NodeInference(alone, self.objective, self.device).whole_pass(predictor), None
        are_all = np.array_equal(rows, np.arange(self.dataset.num_nodes))
        return self.whole_pass(predictor), None if are_all else rows
