"""A predictor's run over a graph of nodes: over all of it, or around a few."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gcnkit.data.matrices import Matrix
from gcnkit.graph import Adjacency
from gcnkit.graph.selection import among_first, row_range
from gcnkit.inference.inputs import network_graphs, network_input
from gcnkit.inference.layerwise import Layerwise
from gcnkit.inference.predictor import Predictor
from gcnkit.kernels.csr import Csr
from gcnkit.kernels.resident import resident
from gcnkit.nn.models.network import Network
from gcnkit.objectives import Objective


def _frozen(predictor: Predictor, device: torch.device) -> Network:
    assert isinstance(predictor.network, Network)
    return deepcopy(predictor.network).to(device).eval().requires_grad_(False)


class _Pass:
    _copy = staticmethod(_frozen)

    def __init__(
        self,
        predictor: Predictor,
        objective: Objective,
        adjacency: Adjacency,
        nodes: np.ndarray,
        device: torch.device,
    ) -> None:
        self._predictor, self._task, self._layers = predictor, objective, predictor.recipe.layers
        self._network = self._copy(predictor, device)
        self.graphs = network_graphs(adjacency, predictor.recipe)
        needed = predictor.recipe.hints or predictor.smoothing
        self.hints = torch.from_numpy(objective.hints(nodes)).to(device) if needed else None

    def _embedded(self, z: Tensor) -> Tensor:
        """The last hidden layer, from its convolution's output; or the only layer."""
        return self._network._hidden(self._layers - 1, z) if self._layers > 1 else z


class WholePass(_Pass):
    """Its methods answer for some rows, or with None for all."""

    def __init__(
        self,
        predictor: Predictor,
        objective: Objective,
        adjacency: Adjacency,
        features: Matrix,
        device: torch.device,
    ) -> None:
        super().__init__(predictor, objective, adjacency, np.arange(adjacency.num_nodes), device)
        self._run = Layerwise(self._network, predictor.recipe, self.graphs, features)
        self._device, self._shown = device, self.hints if predictor.recipe.hints else None

    def logits(self, rows: np.ndarray | None) -> Tensor:
        smoothing = self._predictor.smoothing
        if not smoothing or self.hints is None:
            return self._run(self._layers, rows, self._shown)
        z = self._run(self._layers, None, self._shown)
        z = smoothing(self._task, z, self.hints.to(z.device), self.graphs)
        return z if rows is None else z[torch.tensor(rows)]

    def embeddings(self, rows: np.ndarray | None) -> Tensor:
        z = self._run(max(self._layers - 1, 1), rows, self._shown)
        for block in z.split(2**14):
            block.copy_(self._embedded(block.to(self._device)))
        return z


@dataclass(frozen=True, eq=False)
class Region:
    """The result of `k_hop_subgraph`, with the nodes' features."""

    adjacency: Adjacency
    features: Matrix
    nodes: np.ndarray
    sizes: list[int]


class LocalPass(_Pass):
    """Answers for a region's centre. Each layer computes only the rings that the next needs."""

    _copy = staticmethod(resident(_frozen))  # A copy would take as long as the pass.

    def __init__(
        self, predictor: Predictor, objective: Objective, region: Region, device: torch.device
    ) -> None:
        super().__init__(predictor, objective, region.adjacency, region.nodes, device)
        self.region, self.x = region, network_input(region.features, predictor.recipe, device)

    def logits(self, x: Tensor | Csr | None = None, hints: Tensor | None = None) -> Tensor:
        """Before the readout. Other inputs may stand in for the region's own."""
        smoothing, hints = self._predictor.smoothing, self.hints if hints is None else hints
        z = self._through(self._layers, self.x if x is None else x, hints)
        if smoothing and hints is not None:
            graphs = [among_first(graph, len(z)) for graph in self.graphs]
            z = smoothing(self._task, z, hints[: len(z)], graphs)
        return z[: self.region.sizes[0]]

    def embeddings(self) -> Tensor:
        z = self._through(max(self._layers - 1, 1), self.x, self.hints)
        return self._embedded(z[: self.region.sizes[0]])

    def _through(self, layers: int, z: Tensor | Csr, hints: Tensor | None) -> Tensor:
        for index in range(layers):
            count = self.region.sizes[max(self._predictor.reach - index - 1, 0)]
            graphs = [row_range(graph, 0, count, z.shape[0]) for graph in self.graphs]
            z = self._network._layer(index, z, graphs)
            if not index and self._predictor.recipe.hints and hints is not None:
                z = self._network._hinted(z, hints, graphs)
        assert isinstance(z, Tensor)
        return z
