"""Predicting for pairs of nodes."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor, nn

from gcnkit.data.datasets import LinkDataset
from gcnkit.data.matrices import dense
from gcnkit.data.records.edges import Edges
from gcnkit.data.splits.parts import PARTS
from gcnkit.graph import Adjacency
from gcnkit.graph.paths import Structure, undirected_links
from gcnkit.inference.base import Inference
from gcnkit.inference.inputs import network_graphs, network_input
from gcnkit.inference.layerwise import Layerwise
from gcnkit.inference.predictor import Predictor
from gcnkit.inference.ranking import Candidates, rank_links
from gcnkit.inference.scorers import Products, Ranked, Scorer
from gcnkit.inference.trees.blend import View
from gcnkit.kernels.resident import resident
from gcnkit.metrics.scores import RANKS, Predictions
from gcnkit.nn.models.architecture import Architecture
from gcnkit.nn.models.pairs import PairNetwork


class LinkInference(Inference[LinkDataset]):
    def build_network(self, architecture: Architecture) -> nn.Module:
        width = architecture.hidden
        if architecture.directed:  # One half of a vector sends, and the other receives.
            width += width % 2
        network = architecture.build_network(self.dataset.feature_matrix.shape[1], width)
        return PairNetwork(network, architecture.directed)

    def network_logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        return self.make_scorer(predictor).score_pairs(self.dataset.pairs.select(rows))[:, None]

    def tree_inputs(self, view: View, rows: np.ndarray) -> np.ndarray:
        """Both ends' columns, how far apart they are, and the cosine of all the features."""
        pairs, x = self.dataset.pairs.select(rows), self.dataset.feature_matrix
        first, second = x[pairs.source], x[pairs.target]
        products = [
            (a * b).sum(axis=1) for a, b in ((first, second), (first, first), (second, second))
        ]
        cosines = products[0] / np.sqrt(products[1] * products[2]).clip(1e-12)
        first, second = dense(first[:, view.columns]), dense(second[:, view.columns])
        return np.hstack([first, second, np.abs(first - second), cosines[:, None]])

    def embeddings(self, predictor: Predictor, entities: np.ndarray) -> np.ndarray:
        _, vectors = self._embed_nodes(predictor)
        return vectors[torch.from_numpy(entities).to(self.device)].cpu().numpy()

    def make_products(self, predictor: Predictor) -> Products:
        network, z = self._embed_nodes(predictor)
        return Products(*network.roles(z), network.offset.item())

    def make_scorer(self, predictor: Predictor) -> Scorer:
        products, ranker = self.make_products(predictor), predictor.postprocessing.ranker
        if ranker is None:
            return products
        return Ranked(products, ranker, self.structure, ranker.mix.tolist())

    @property
    def structure(self) -> Structure:
        known = _structures(self.dataset.message_graph)
        if not known:
            sides = self.dataset.side_masks
            known.append(
                Structure.of(self.links, sides and sides[0], self.dataset.measure_activity())
            )
        return known[0]

    @cached_property
    def links(self) -> sp.csr_array:
        return undirected_links(self.dataset.message_graph)

    @cached_property
    def new_candidates(self) -> Candidates:
        """For suggestions, among which is the reverse of a directed edge."""
        pattern = self.dataset.message_graph.matrix.transposed.pattern
        entries = np.ones(len(pattern.columns), bool), pattern.columns, pattern.starts
        known = sp.csr_array(entries, pattern.shape)
        return Candidates(known, self.dataset.side_masks, self.dataset.edges.directed)

    def find_candidates(self, also_known: Edges | None = None) -> Candidates:
        """For a held-out link, whose reverse is never in the graph."""
        known = self.links
        if also_known is not None:
            known = known + undirected_links(also_known.adjacency(self.dataset.num_nodes))
        return Candidates(known, self.dataset.side_masks, self.dataset.edges.directed)

    def list_links(self, part: str) -> np.ndarray:
        rows = self.objective.rows[part]
        return rows[self.objective.labels.values[rows, 0] == 1]

    def rank_part(self, scorer: Scorer, part: str) -> np.ndarray:
        """The `RANKS` of all examples, of which only that part's links have any."""
        pairs, rows = self.dataset.pairs, self.list_links(part)
        ranks = np.zeros(len(pairs.source), RANKS)
        if len(rows):
            earlier = pairs.select(self.list_links("valid")) if part == "test" else None
            ranks[rows] = rank_links(scorer, self.find_candidates(earlier), pairs.select(rows))
        return ranks

    def add_ranks(self, predictor: Predictor, predictions: Predictions) -> Predictions:
        scorer = self.make_scorer(predictor)
        valid, test = (self.rank_part(scorer, part) for part in PARTS[1:])
        return replace(predictions, ranks=np.where(test["weight"] > 0, test, valid))

    def _embed_nodes(self, predictor: Predictor) -> tuple[PairNetwork, Tensor]:
        """The network on the device, and every node's vector."""
        network, architecture = predictor.frozen_network(self.device), predictor.architecture
        features = self.dataset.feature_matrix
        graphs = network_graphs(self.dataset.message_graph, architecture)
        if predictor.out_of_core:
            layerwise = Layerwise(network.stack, architecture, graphs, features, out_of_core=True)
            return network, layerwise.run().to(self.device)
        return network, network.embed(network_input(features, architecture, self.device), graphs)


@resident
def _structures(graph: Adjacency) -> list[Structure]:
    """Holds a graph's structure, once that is made."""
    return []
