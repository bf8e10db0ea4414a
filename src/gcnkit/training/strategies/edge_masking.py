"""Steps that learn links: each hides some training edges, and tells them from non-edges."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gcnkit import ops
from gcnkit.data.datasets.base import Edges
from gcnkit.data.matrices import Matrix
from gcnkit.data.splits.pairs import NonEdges
from gcnkit.data.splits.parts import sample
from gcnkit.graph import Adjacency
from gcnkit.inference.inputs import dropout_keys, network_graphs, network_input
from gcnkit.kernels.csr import Pattern
from gcnkit.kernels.launch import taking_the_threads
from gcnkit.nn.models.pairs import PairNetwork
from gcnkit.objectives import Objective
from gcnkit.training.recipe import Recipe

# A held-out edge is never in the graph, so a step must not see the edges that it is asked about.
HIDDEN = 0.3
NEGATIVES = 3  # For each hidden edge.
SCORED = 50_000  # Pairs of each part, in an epoch's scores.


class Pairs:
    """Some pairs, sorted once so that they can be scored often."""

    def __init__(self, pairs: Edges, nodes: int, device: torch.device) -> None:
        self._pattern, slots = Pattern.of_entries(pairs.source, pairs.target, (nodes, nodes))
        self._slots = torch.from_numpy(slots).long().to(device)

    def logits(self, network: PairNetwork, z: Tensor) -> Tensor:
        products = ops.edge_dot(self._pattern, *network.roles(z))
        return (products[self._slots] + network.offset)[:, None]


class EdgeMasking:
    is_captured = False

    def __init__(
        self,
        network: PairNetwork,
        recipe: Recipe,
        adjacency: Adjacency,
        features: Matrix,
        pairs: Edges,
        non_edges: NonEdges,
        listed_non_links: Edges,
        objective: Objective,
        seed: int,
    ) -> None:
        self.device = device = network.offset.device
        rows = np.concatenate([sample(part, SCORED) for part in objective.rows.values()])
        self.objective, self._scored = (
            objective.take(rows),
            Pairs(pairs.select(rows), adjacency.num_nodes, device),
        )
        self._network, self._recipe, self._seed, self._non_edges = network, recipe, seed, non_edges
        self._listed_non_links = listed_non_links
        self._adjacency, self._graphs = adjacency, network_graphs(adjacency, recipe)
        self._x = network_input(features, recipe, device)
        pattern = adjacency.matrix.pattern
        self._entries = entries = Edges(pattern.columns, pattern.rows())
        self._loops = entries.source == entries.target
        self._asked = ~self._loops if adjacency.directed else entries.source < entries.target
        self._pair = np.unique(entries.keys(ordered=False), return_inverse=True)[1]

    def setting(self) -> AbstractContextManager[Any]:
        return taking_the_threads()

    def prepare(self, epoch: int) -> None:
        self._rng = np.random.default_rng([self._seed, epoch])

    def losses(self) -> Iterator[Tensor]:
        rng, matrix, recipe = self._rng, self._adjacency.matrix, self._recipe
        chances = rng.random(self._pair.max() + 1)[self._pair]
        hidden = (chances <= max(HIDDEN, chances[self._asked].min())) & ~self._loops
        shown = self._adjacency.with_matrix(
            replace(matrix.select(~hidden), symmetric=matrix.symmetric)
        )
        keys = dropout_keys(rng, recipe.layers, self.device)
        z = self._network.train().embed(self._x, network_graphs(shown, recipe), keys)

        links = self._entries.select(hidden & self._asked)
        count = len(links.source)
        asked = links + self._non_edges.draw(NEGATIVES * count, rng)
        if listed := len(self._listed_non_links.source):
            asked += self._listed_non_links.select(rng.integers(listed, size=NEGATIVES * count))
        logits = Pairs(asked, len(z), self.device).logits(self._network, z)
        misses, false_alarms = F.softplus(-logits[:count]), F.softplus(logits[count:])
        yield (misses.mean() + false_alarms.sum() / max(len(false_alarms), 1)) / 2

    @torch.no_grad()
    def logits(self) -> Tensor:
        return self._scored.logits(self._network, self._network.eval().embed(self._x, self._graphs))
