"""Mini-batches over several processes, of which each holds only its shard of the graph."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from gcnkit.graph.sampling import Sampler
from gcnkit.inference.inputs import network_input
from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.kernels.owners import Owners
from gcnkit.nn.models.network import Network
from gcnkit.nn.models.propagation import InMemory
from gcnkit.runtime.process_group import ProcessGroup
from gcnkit.training.recipe import Recipe
from gcnkit.training.strategies.neighbour_sampling import Inputs, SampledSteps
from gcnkit.training.strategies.shards import Shard

_HOST = torch.device("cpu")


class SharedSampling(SampledSteps):
    """Each process learns from its part of a batch, and fetches the rows that it samples.

    BatchNorm goes by that part alone, and its running figures are averaged after the epoch.
    """

    def __init__(
        self, network: Network, recipe: Recipe, shard: Shard, processes: ProcessGroup, seed: int
    ) -> None:
        assert shard.cuts is not None and shard.examples is not None
        super().__init__(network, recipe, int(shard.cuts[-1]), seed)
        self._seeds_of_rows, self._examples = shard.examples
        self._owners = Owners(processes, shard.cuts)
        size, count = recipe.optimization.batch_size or 1, len(self._seeds_of_rows)
        total = processes.count(count)
        self._steps = min(-(-total // size), total // processes.size)  # No part may be empty.

        joined = shard.among(processes)
        self.objective = joined.objective
        self._evaluation = InMemory([joined.graphs] * network.depth)
        self._own = network_input(shard.features, recipe.architecture, _HOST)
        self._is_first_exact = isinstance(self._own, Tensor) and network.has_constant_aggregate
        if self._is_first_exact:
            assert isinstance(self._own, Tensor)
            self._own = network.layer(0).aggregate(joined.graphs, self._own)
        room = self._choose_room(-(-size // processes.size))
        self._sampler = Sampler(shard.graphs, room, self._owners.fetch_sparse)

    def losses(self) -> Iterator[Tensor]:
        self._network.train()
        order = self._rng.permutation(len(self._seeds_of_rows))
        for rows in np.array_split(order, self._steps):
            logits = self.batch_logits(self._seeds_of_rows[rows])
            yield self._examples.take(rows).loss(logits, "train") / self._owners.processes.size

    @torch.no_grad()
    def logits(self) -> Tensor:
        processes = self._owners.processes
        for running in self._network.buffers():
            if running.is_floating_point():
                running.copy_(processes.total(running) / processes.size)
        return self._network.eval()(self._move(self._own), self._evaluation)

    def _inputs_of(self, nodes: np.ndarray) -> Inputs:
        if isinstance(self._own, Tensor):
            return self._move(self._owners.fetch_dense(self._own, nodes))
        arrived, rows = self._owners.fetch_sparse(self._own, nodes)
        starts, slots = arrived.pattern.slots_of(rows)
        pattern = Pattern(starts, arrived.pattern.columns[slots], arrived.shape)
        return self._move(Csr(pattern, arrived.values[torch.from_numpy(slots)]))

    def _move(self, x: Tensor | Csr) -> Inputs:
        if isinstance(x, Csr):
            return Csr(x.pattern, x.values.to(self.device))
        return self._wrap_aggregated(x) if self._is_first_exact else x.to(self.device)
