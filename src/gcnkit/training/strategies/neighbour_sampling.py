"""Steps on a few nodes at a time, with a sample of their neighbours."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from gcnkit.data.matrices import Matrix
from gcnkit.graph import Adjacency
from gcnkit.graph.sampling import Sampler
from gcnkit.inference.inputs import dropout_keys, network_graphs, network_input
from gcnkit.inference.layerwise import Layerwise
from gcnkit.kernels.cpu.buffers import reusing_buffers
from gcnkit.kernels.csr import Csr
from gcnkit.kernels.launch import taking_the_threads
from gcnkit.nn.conv.protocol import has_inner_batch_norm
from gcnkit.nn.models.network import Network
from gcnkit.nn.models.propagation import AggregatedFeatures, InMemory
from gcnkit.objectives import Objective
from gcnkit.training.recipe import Recipe
from gcnkit.training.strategies.mini_batch import shuffle_into_batches

GROWTH = 32
LEAST_ROOM = 2**15
# Over one node's neighbours, BatchNorm would remove just what they have in common. So a batch
# with fewer nodes than this gets company.
FEWEST = 32
ENOUGH_STEPS = 3000


def batch_room(batch_size: int) -> int:
    """The most nodes in a step, neighbours included."""
    return max(GROWTH * batch_size, LEAST_ROOM)


def shorten_for_batches(recipe: Recipe, steps: int) -> Recipe:
    """Its patience and its epochs were meant for epochs of one step, unless the user set them."""
    optimization = recipe.optimization
    if not optimization.patience:
        return recipe
    epochs = min(optimization.epochs, max(ENOUGH_STEPS // steps, 10))
    return recipe.replace(epochs=epochs, patience=max(optimization.patience // steps, 5))


class NeighbourSampling:
    """Evaluation is exact. So is the first layer, where its aggregation can be kept on disk."""

    is_captured = False

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        adjacency: Adjacency,
        features: Matrix,
        objective: Objective,
        seed: int,
    ) -> None:
        self.objective = objective
        self.device = next(network.parameters()).device
        self._network = network
        self._architecture = recipe.architecture
        self._optimization = recipe.optimization
        self._has_batch_norm = recipe.architecture.batch_norm or has_inner_batch_norm(network)
        self._features = features
        self.seed = seed
        graphs = network_graphs(adjacency, recipe.architecture)
        self._sampler = Sampler(graphs, batch_room(recipe.optimization.batch_size or 1))
        self._layerwise = Layerwise(
            network, recipe.architecture, graphs, features, out_of_core=True
        )
        self._aggregated = self._layerwise.aggregate_features()

    @contextmanager
    def setting(self) -> Iterator[None]:
        with reusing_buffers(), taking_the_threads():
            yield

    def prepare(self, epoch: int) -> None:
        self._rng = np.random.default_rng([self.seed, epoch])

    def losses(self) -> Iterator[Tensor]:
        self._network.train()
        rows = self.objective.rows["train"]
        size = self._optimization.batch_size
        for batch in shuffle_into_batches(rows, size, self._rng):
            yield self.objective.take(batch).loss(self.batch_logits(batch), "train")

    def batch_logits(self, batch: np.ndarray) -> Tensor:
        depth = self._network.depth
        exact_layers = 0 if self._aggregated is None else 1
        nodes, sampled = self._sampler.draw(self._seeds(batch), depth - exact_layers, self._rng)
        propagation = InMemory(
            blocks=[*[[]] * exact_layers, *sampled],
            keys=dropout_keys(self._rng, depth, self.device),
            nodes=torch.tensor(nodes).to(self.device),
        )
        return self._network(self._inputs_of(nodes), propagation)[: len(batch)]

    def logits(self) -> Tensor:
        return self._layerwise.run().to(self.device)

    def _seeds(self, batch: np.ndarray) -> np.ndarray:
        if not self._has_batch_norm or len(batch) >= FEWEST:
            return batch
        count = len(self.objective.split)
        company = self._rng.choice(count, min(FEWEST, count), replace=False)
        return np.append(batch, np.setdiff1d(company, batch))

    def _inputs_of(self, nodes: np.ndarray) -> Tensor | Csr | AggregatedFeatures:
        if self._aggregated is None:
            return network_input(self._features[nodes], self._architecture, self.device)
        rows = torch.from_numpy(self._aggregated.take(nodes, 0))
        return AggregatedFeatures(
            rows.to(self.device, getattr(torch, self._optimization.precision))
        )
