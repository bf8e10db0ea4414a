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
from gcnkit.kernels.launch import taking_the_threads
from gcnkit.nn.models.network import Network
from gcnkit.objectives import Objective
from gcnkit.training.recipe import Recipe
from gcnkit.training.strategies.mini_batch import shuffled_batches

GROWTH, LEAST_ROOM = 32, 2**15
# Over one node's neighbours, BatchNorm would remove just what they have in common. So a batch
# with fewer nodes than this gets company.
FEWEST = 32


def batch_room(batch_size: int) -> int:
    """The most nodes in a step, neighbours included."""
    return max(GROWTH * batch_size, LEAST_ROOM)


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
        self.objective, self.device = objective, next(network.parameters()).device
        self._network, self._recipe, self._x, self._seed = network, recipe, features, seed
        graphs = network_graphs(adjacency, recipe)
        self._sampler = Sampler(graphs, batch_room(recipe.batch_size or 1))
        self._whole = Layerwise(network, recipe, graphs, features)
        self._aggregated = self._whole.aggregated()

    @contextmanager
    def setting(self) -> Iterator[None]:
        with reusing_buffers(), taking_the_threads():
            yield

    def prepare(self, epoch: int) -> None:
        self._rng = np.random.default_rng([self._seed, epoch])

    def losses(self) -> Iterator[Tensor]:
        self._network.train()
        for batch in shuffled_batches(self.objective.rows["train"], self._recipe, self._rng):
            yield self.objective.take(batch).loss(self.batch_logits(batch), "train")

    def batch_logits(self, batch: np.ndarray) -> Tensor:
        network, recipe, device = self._network, self._recipe, self.device
        first = int(self._aggregated is not None)
        seeds, count = batch, len(self.objective.split)
        if recipe.batch_norm and len(batch) < FEWEST:
            others = self._rng.choice(count, min(FEWEST, count), replace=False)
            seeds = np.append(batch, np.setdiff1d(others, batch))
        nodes, layers = self._sampler.draw(seeds, recipe.layers - first, self._rng)
        keys, names = dropout_keys(self._rng, recipe.layers, device), torch.tensor(nodes).to(device)
        assert keys is not None
        if self._aggregated is None:
            z = network_input(self._x[nodes], recipe, device)
        else:
            rows = torch.from_numpy(self._aggregated.take(nodes, 0))
            z = network._first_layer(rows.to(device, getattr(torch, recipe.precision)))
        for index, graphs in enumerate(layers, first):
            z = network._layer(index, z, graphs, keys[index], names[: z.shape[0]])
        assert isinstance(z, Tensor)
        return z[: len(batch)]

    def logits(self) -> Tensor:
        return self._whole(self._recipe.layers).to(self.device)
