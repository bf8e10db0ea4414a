"""Predicting for each of many signals on one graph."""

from typing import Any

import numpy as np
import torch
from torch import nn

from gcnkit.data.datasets import SignalDataset
from gcnkit.graph.selection import in_units
from gcnkit.inference.inputs import dropout_keys
from gcnkit.inference.kinds.collection import CollectionInference, Loader
from gcnkit.nn.models.architecture import Architecture
from gcnkit.nn.models.signals import SignalNetwork


class SignalInference(CollectionInference[SignalDataset]):
    def build_network(self, architecture: Architecture) -> nn.Module:
        channels = self.dataset.feature_matrix.shape[1]
        widths = [channels, *[architecture.hidden] * architecture.layers]
        nodes = self.dataset.num_nodes
        outputs = self.objective.width
        return SignalNetwork(widths, nodes, outputs, architecture.dropout)

    def summarise(self, members: np.ndarray) -> np.ndarray:
        return self.dataset.signals[members].reshape(len(members), -1)

    def loader(self, architecture: Architecture) -> Loader:
        signals = self.dataset.signals
        graph = in_units(self.dataset.adjacency, architecture.weight_unit)
        graph = graph.normalized(architecture.normalization)

        def collate(members: np.ndarray, rng: np.random.Generator | None) -> tuple[Any, ...]:
            batch = torch.from_numpy(signals[members]).to(self.device)
            return batch, graph, dropout_keys(rng, architecture.layers, self.device)

        return Loader(collate, self.dataset.sizes, architecture.hidden)
