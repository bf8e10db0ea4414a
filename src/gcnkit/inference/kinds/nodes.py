"""Predicting for the nodes of one graph."""

from functools import lru_cache
from typing import Any

import numpy as np
from torch import nn

from gcnkit.data.datasets import NodeDataset
from gcnkit.data.matrices import dense
from gcnkit.graph.causal import CausalAdjacency
from gcnkit.graph.k_hop import k_hop_subgraph
from gcnkit.inference.base import Inference
from gcnkit.inference.inputs import dropout_keys, network_input, only_self_loops
from gcnkit.inference.kinds.collection import Loader
from gcnkit.inference.passes import KHopPass, Region, WholePass
from gcnkit.inference.predictor import Predictor
from gcnkit.inference.trees.blend import View
from gcnkit.inference.trees.neighbourhood import describe_nodes
from gcnkit.nn.models.architecture import Architecture
from gcnkit.nn.models.propagation import InMemory

FEW = 0.05  # Up to this share of the nodes are scored from their k-hop neighbourhood alone.


class NodeInference(Inference[NodeDataset]):
    def build_network(self, architecture: Architecture) -> nn.Module:
        return architecture.build_network(self.inputs(architecture).shape[1], self.objective.width)

    def network_logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        if self._is_local(predictor, rows):
            return self.k_hop_pass(predictor, rows).logits().cpu().numpy()
        whole, wanted = self._pass_for(predictor, rows)
        return whole.logits(wanted).cpu().numpy()

    def tree_inputs(self, view: View, rows: np.ndarray) -> np.ndarray:
        if not view.hops:
            return dense(self.dataset.features_of(rows)[:, view.columns])
        if self._are_few_and_new(rows):
            region = self.find_region(rows, view.hops)
            x = self.region_columns(region, view)
            return describe_nodes(region.adjacency, x, view.hops, np.arange(len(rows)))
        x = self.dataset.feature_matrix[:, view.columns]
        return describe_nodes(self.dataset.message_graph, x, view.hops, rows)

    def region_columns(self, region: Region, view: View) -> np.ndarray:
        """With a last row for the node that stands for all beyond the region."""
        x = dense(self.dataset.features_of(region.nodes)[:, view.columns])
        return np.pad(x, ((0, 1), (0, 0)))

    def embeddings(self, predictor: Predictor, entities: np.ndarray) -> np.ndarray:
        if self._is_local(predictor, entities):
            return self.k_hop_pass(predictor, entities).embeddings().cpu().numpy()
        whole, wanted = self._pass_for(predictor, entities)
        return whole.embeddings(wanted).cpu().numpy()

    def whole_pass(self, predictor: Predictor) -> WholePass:
        graph = self.dataset.message_graph
        features = self.inputs(predictor.architecture)
        return WholePass(predictor, self.objective, graph, features, self.device)

    def loader_without_edges(self, architecture: Architecture) -> Loader:
        features = self.inputs(architecture)
        find_graphs = lru_cache(4)(lambda count: [only_self_loops(count)])

        def collate(rows: np.ndarray, rng: np.random.Generator | None) -> tuple[Any, ...]:
            blocks = [find_graphs(len(rows))] * architecture.layers
            keys = dropout_keys(rng, architecture.layers, self.device)
            return network_input(features[rows], architecture, self.device), InMemory(blocks, keys)

        return Loader(collate, np.ones(features.shape[0], int), architecture.hidden)

    def k_hop_pass(self, predictor: Predictor, rows: np.ndarray) -> KHopPass:
        """A pass over all that bears on the predictions for ``rows``."""
        region = self.find_region(rows, predictor.reach)
        if predictor.architecture.edge_features:
            features = self.inputs(predictor.architecture)[region.nodes]
        else:
            features = self.dataset.features_of(region.nodes)
        return KHopPass(predictor, self.objective, region, features, self.device)

    def find_region(self, rows: np.ndarray, hops: int) -> Region:
        times = self.dataset.examples.time
        # With times, an outer node's degree depends on its own neighbours' times: one more hop.
        hops = hops if times is None else hops + 1
        nodes, sizes, adjacency = k_hop_subgraph(self.dataset.adjacency_parts, rows, hops)
        if times is not None:
            adjacency = CausalAdjacency(adjacency, np.append(times.take(nodes).order, np.inf))
        return Region(adjacency, nodes, sizes)

    def _is_local(self, predictor: Predictor, rows: np.ndarray) -> bool:
        return predictor.architecture.edges and self._are_few_and_new(rows)

    def _are_few_and_new(self, rows: np.ndarray) -> bool:
        return self.dataset.base is not None and len(rows) <= FEW * self.dataset.num_nodes

    def _pass_for(
        self, predictor: Predictor, rows: np.ndarray
    ) -> tuple[WholePass, np.ndarray | None]:
        """A whole pass, and which of its rows are the ones that are asked for."""
        if not predictor.architecture.edges:
            alone = NodeDataset.without_edges(self.dataset.name, self.dataset.features_of(rows))
            return NodeInference(alone, self.objective, self.device).whole_pass(predictor), None
        are_all = np.array_equal(rows, np.arange(self.dataset.num_nodes))
        return self.whole_pass(predictor), None if are_all else rows
