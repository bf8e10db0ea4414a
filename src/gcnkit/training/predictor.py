"""A trained network with what follows it: features and edges in, answers out."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from gcnkit.data.matrices import Matrix
from gcnkit.graph import Adjacency
from gcnkit.graph.selection import among_first
from gcnkit.kernels.csr import Csr
from gcnkit.nn.stack import Stack
from gcnkit.training.inputs import network_graphs, network_input
from gcnkit.training.readout import Readout
from gcnkit.training.recipes import Recipe
from gcnkit.training.smoothing import Smoothing
from gcnkit.training.tasks import Task


@dataclass(frozen=True, eq=False)
class Region:
    """A whole graph, or the nodes around a few, in order of their distance from those.

    ``sizes`` counts the nodes within 0, 1, 2, ... hops. ``adjacency`` has every edge of those,
    and so a further ring of nodes, which keeps their degrees right.
    """

    adjacency: Adjacency
    features: Matrix
    nodes: np.ndarray  # Their rows in the whole graph.
    sizes: list[int] | None = None

    @staticmethod
    def whole(adjacency: Adjacency, features: Matrix) -> Region:
        return Region(adjacency, features, np.arange(adjacency.num_nodes))

    def within(self, hops: int) -> int:
        return len(self.nodes) if self.sizes is None else self.sizes[hops]


@dataclass(frozen=True, eq=False)
class Predictor:
    network: nn.Module  # On the CPU, between passes.
    recipe: Recipe
    smoothing: Smoothing | None = None
    readout: Readout = field(default_factory=Readout)

    @property
    def reach(self) -> int:
        """How many hops away a node can bear on an answer."""
        return self.recipe.layers * self.recipe.edges + self.steps

    @property
    def steps(self) -> int:
        return self.smoothing.steps if self.smoothing else 0

    def __str__(self) -> str:
        return f"{self.recipe}, {self.smoothing}" if self.smoothing else str(self.recipe)


class Pass:
    """A predictor's run over a region. Each layer computes only the rings that the next needs."""

    def __init__(
        self, predictor: Predictor, task: Task, region: Region, device: torch.device
    ) -> None:
        self._predictor, self._task, self._region = predictor, task, region
        assert isinstance(predictor.network, Stack)
        self._network = deepcopy(predictor.network).to(device).eval().requires_grad_(False)
        self._graphs = {
            region.adjacency.num_nodes: network_graphs(region.adjacency, predictor.recipe)
        }
        self.x = network_input(region.features, predictor.recipe, device)
        needed = predictor.recipe.hints or predictor.smoothing
        self.hints = torch.from_numpy(task.hints(region.nodes)).to(device) if needed else None

    def logits(self, x: Tensor | Csr | None = None, hints: Tensor | None = None) -> Tensor:
        """Of the region's centre, before the readout. Other inputs may stand in for its own."""
        smoothing, hints = self._predictor.smoothing, self.hints if hints is None else hints
        z = self._layers(self._predictor.recipe.layers, self.x if x is None else x, hints)
        if smoothing and hints is not None:
            count = self._region.within(smoothing.steps)
            z = smoothing(self._task, z[:count], hints[:count], self.graphs(count))
        return z[: self._region.within(0)]

    def embeddings(self) -> Tensor:
        """The last hidden layer of the region's centre; or the only layer."""
        last = self._predictor.recipe.layers - 1
        z = self._layers(max(last, 1), self.x, self.hints)[: self._region.within(0)]
        return self._network._hidden(last, z) if last else z

    def graphs(self, count: int) -> list[Adjacency]:
        """The network's matrices, among the first ``count`` nodes."""
        if count not in self._graphs:
            self._graphs[count] = [among_first(g, count) for g in next(iter(self._graphs.values()))]
        return self._graphs[count]

    def _layers(self, layers: int, x: Tensor | Csr, hints: Tensor | None) -> Tensor:
        predictor, graphs = self._predictor, self.graphs(x.shape[0])
        z = self._network._layer(0, x, graphs)
        if predictor.recipe.hints and hints is not None:
            z = self._network._hinted(z, hints, graphs)
        for index in range(1, layers):
            count = self._region.within(max(predictor.reach - index, 0))
            z = self._network._layer(index, z[:count], self.graphs(count))
        return z
