"""Steps on a few nodes at a time, with a sample of their neighbours."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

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
from gcnkit.kernels.launch import map_ahead, taking_the_threads
from gcnkit.nn.conv.protocol import has_inner_batch_norm
from gcnkit.nn.models.network import Network
from gcnkit.nn.models.propagation import AggregatedFeatures, InMemory
from gcnkit.objectives import Objective
from gcnkit.training.recipe import Recipe
from gcnkit.training.strategies.mini_batch import shuffle_into_batches

GROWTH = 32
# Where the first layer is exact, each node brings all its neighbours' features, so fewer nodes do.
GROWTH_BY_HOP, LEAST_GROWTH = 6, 12
LEAST_ROOM = 2**15
# Over one node's neighbours, BatchNorm would remove just what they have in common. So a batch
# with fewer nodes than this gets company.
FEWEST = 32
ENOUGH_STEPS = 3000


def batch_room(batch_size: int, growth: int = GROWTH) -> int:
    """The most nodes in a step, neighbours included."""
    return max(growth * batch_size, LEAST_ROOM)


def shorten_for_batches(recipe: Recipe, steps: int) -> Recipe:
    """Its patience and its epochs were meant for epochs of one step, unless the user set them."""
    optimization = recipe.optimization
    if not optimization.patience:
        return recipe
    epochs = min(optimization.epochs, max(ENOUGH_STEPS // steps, 10))
    return recipe.replace(epochs=epochs, patience=max(optimization.patience // steps, 5))


Inputs = Tensor | Csr | AggregatedFeatures


class SampledSteps(ABC):
    """Evaluation is exact. So is the first layer, where its aggregation never changes."""

    is_captured = False
    objective: Objective
    _sampler: Sampler
    _is_first_exact: bool

    def __init__(self, network: Network, recipe: Recipe, nodes: int, seed: int) -> None:
        self.device = next(network.parameters()).device
        self.seed = seed
        self._network = network
        self._optimization = recipe.optimization
        self._has_batch_norm = recipe.architecture.batch_norm or has_inner_batch_norm(network)
        self._count = nodes

    @contextmanager
    def setting(self) -> Iterator[None]:
        with reusing_buffers(), taking_the_threads():
            yield

    def prepare(self, epoch: int) -> None:
        self._rng = np.random.default_rng([self.seed, epoch, self.objective.processes.rank])

    def batch_logits(self, batch: np.ndarray) -> Tensor:
        return self._network(*self._draw(batch))[: len(batch)]

    def _draw(self, batch: np.ndarray) -> tuple[Inputs, InMemory]:
        depth, exact_layers = self._network.depth, int(self._is_first_exact)
        nodes, sampled = self._sampler.draw(self._seeds(batch), depth - exact_layers, self._rng)
        for graph in chain(*sampled):
            _ = graph.matrix.transposed  # The backward pass would have to wait for it.
        propagation = InMemory(
            blocks=[*[[]] * exact_layers, *sampled],
            keys=dropout_keys(self._rng, depth, self.device),
            nodes=torch.from_numpy(nodes).to(self.device),
        )
        return self._inputs_of(nodes), propagation

    def _choose_room(self, batch_size: int) -> int:
        growth = min(max(GROWTH_BY_HOP * (self._network.depth - 1), LEAST_GROWTH), GROWTH)
        return batch_room(batch_size, growth if self._is_first_exact else GROWTH)

    def _seeds(self, batch: np.ndarray) -> np.ndarray:
        if not self._has_batch_norm or len(batch) >= FEWEST:
            return batch
        company = self._rng.choice(self._count, min(FEWEST, self._count), replace=False)
        return np.append(batch, np.setdiff1d(company, batch))

    def _wrap_aggregated(self, rows: Tensor) -> AggregatedFeatures:
        dtype = getattr(torch, self._optimization.precision)
        return AggregatedFeatures(rows.to(self.device, dtype))

    @abstractmethod
    def _inputs_of(self, nodes: np.ndarray) -> Inputs: ...


class NeighbourSampling(SampledSteps):
    """In one process. What is as large as the graph's features may be on disk."""

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        adjacency: Adjacency,
        features: Matrix,
        objective: Objective,
        seed: int,
    ) -> None:
        super().__init__(network, recipe, adjacency.num_nodes, seed)
        self.objective = objective
        self._architecture = recipe.architecture
        self._features = features
        graphs = network_graphs(adjacency, recipe.architecture)
        self._layerwise = Layerwise(
            network, recipe.architecture, graphs, features, out_of_core=True
        )
        self._aggregated = self._layerwise.aggregate_features()
        self._is_first_exact = self._aggregated is not None
        self._sampler = Sampler(graphs, self._choose_room(recipe.optimization.batch_size or 1))

    def losses(self) -> Iterator[Tensor]:
        network, rows = self._network.train(), self.objective.rows["train"]
        batches = shuffle_into_batches(rows, self._optimization.batch_size, self._rng)
        for batch, drawn in zip(batches, map_ahead(self._draw, batches), strict=True):
            yield self.objective.take(batch).loss(network(*drawn)[: len(batch)], "train")

    def logits(self) -> Tensor:
        return self._layerwise.run().to(self.device)

    def _inputs_of(self, nodes: np.ndarray) -> Inputs:
        if self._aggregated is None:
            return network_input(self._features[nodes], self._architecture, self.device)
        return self._wrap_aggregated(torch.from_numpy(self._aggregated.take(nodes, 0)))
