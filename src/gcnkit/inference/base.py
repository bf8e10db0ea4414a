"""What predicting needs to know of a kind of data set."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import nn

from gcnkit.data.datasets import Dataset
from gcnkit.data.features.encoder import Encoder
from gcnkit.data.matrices import Matrix
from gcnkit.inference.edge_inputs import add_edge_inputs, name_edge_inputs
from gcnkit.inference.predictor import Predictor
from gcnkit.inference.trees.blend import Blend, View
from gcnkit.metrics.scores import Predictions
from gcnkit.nn.models.architecture import Architecture
from gcnkit.objectives import Objective

TREE_CELLS = 2**24  # That go through the trees at once.

Kind = TypeVar("Kind", bound=Dataset, covariant=True)


@dataclass(frozen=True, eq=False)
class Inference(ABC, Generic[Kind]):
    """``dataset`` is encoded. It may hold new rows, of which ``objective`` knows nothing."""

    dataset: Kind
    objective: Objective
    device: torch.device

    @property
    def node_inputs(self) -> Matrix:
        """What the network takes of each node, but for what comes of edge features."""
        return self.dataset.feature_matrix

    def inputs(self, architecture: Architecture) -> Matrix:
        return self._inputs_with_edges if architecture.edge_features else self.node_inputs

    def name_node_inputs(self, encoder: Encoder) -> tuple[list[str], np.ndarray]:
        return encoder.meanings()

    def name_inputs(self, encoder: Encoder) -> tuple[list[str], np.ndarray]:
        """As `Encoder.meanings`, for a model's inputs."""
        meanings = self.name_node_inputs(encoder)
        if not encoder.edge_columns:
            return meanings
        return name_edge_inputs(encoder, *meanings, self.dataset.edges.directed)

    @cached_property
    def _inputs_with_edges(self) -> Matrix:
        return add_edge_inputs(self.dataset, self.node_inputs)

    @abstractmethod
    def build_network(self, architecture: Architecture) -> nn.Module:
        """With fresh weights, from PyTorch's generator."""

    def logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        """Of these examples, before calibration."""
        blend = predictor.postprocessing.blend
        if blend is None:
            return self.network_logits(predictor, rows)
        of_network = self.network_logits(predictor, rows) if blend.network_weight else 0.0
        return blend.mix(of_network, self.ask_trees(blend, rows))

    def ask_trees(self, blend: Blend, rows: np.ndarray) -> np.ndarray:
        # Means over neighbours are made for all nodes at once.
        count = 1 if blend.view.hops else len(rows) * len(blend.view.columns) // TREE_CELLS + 1
        blocks = np.array_split(rows, count)
        return np.concatenate([blend.forest(self.tree_inputs(blend.view, b)) for b in blocks])

    def add_ranks(self, predictor: Predictor, predictions: Predictions) -> Predictions:
        """The stored examples' predictions, with all that their scores need."""
        return predictions

    @abstractmethod
    def network_logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        """Those of the network, with any smoothing."""

    @abstractmethod
    def tree_inputs(self, view: View, rows: np.ndarray) -> np.ndarray:
        """A row for each of these examples, with NaN for a blank."""

    @abstractmethod
    def embeddings(self, predictor: Predictor, entities: np.ndarray) -> np.ndarray:
        """Of the things that have ids."""
