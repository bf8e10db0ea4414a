"""Steps that learn links: each hides some training edges, and tells them from non-edges."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gcnkit.data.datasets import LinkDataset
from gcnkit.data.records.edges import Edges
from gcnkit.data.splits.pairs import NonEdges, joins_same_pair
from gcnkit.data.splits.parts import TRAIN, sample
from gcnkit.graph import Adjacency
from gcnkit.inference.inputs import dropout_keys, network_graphs, network_input
from gcnkit.inference.kinds.links import Pairs
from gcnkit.kernels.launch import taking_the_threads
from gcnkit.nn.models.architecture import Architecture
from gcnkit.nn.models.pairs import PairNetwork
from gcnkit.objectives import Objective

# A held-out edge is never in the graph, so a step must not see the edges that it is asked about.
HIDDEN = 0.3
NEGATIVES = 3  # For each hidden edge.
SCORED = 50_000  # Pairs of each part, in an epoch's scores.


class EdgeMasking:
    is_captured = False

    def __init__(
        self,
        network: PairNetwork,
        architecture: Architecture,
        dataset: LinkDataset,
        objective: Objective,
        seed: int,
    ) -> None:
        self.device = device = network.offset.device
        self._network = network
        self._architecture = architecture
        self.seed = seed
        self._adjacency = adjacency = dataset.message_graph
        self._graphs = network_graphs(adjacency, architecture)
        self._x = network_input(dataset.feature_matrix, architecture, device)

        scored = np.concatenate([sample(rows, SCORED) for rows in objective.rows.values()])
        self.objective = objective.take(scored)
        self._scored = Pairs(dataset.pairs.select(scored), dataset.num_nodes, device)

        # Held-out edges and their twins are avoided alike, so avoiding them tells nothing.
        held_out = dataset.pairs.select(objective.split != TRAIN)
        self._non_edges = NonEdges.of(dataset.edges, dataset.num_nodes, held_out)
        self._listed_non_links = _listed_for_training(dataset, objective)

        pattern = adjacency.matrix.pattern
        self._entries = entries = Edges(pattern.columns, pattern.rows())
        self._is_loop = entries.source == entries.target
        self._is_asked = ~self._is_loop if adjacency.directed else entries.source < entries.target
        self._pair_of_entry = np.unique(entries.keys(ordered=False), return_inverse=True)[1]

    def setting(self) -> AbstractContextManager[Any]:
        return taking_the_threads()

    def prepare(self, epoch: int) -> None:
        self._rng = np.random.default_rng([self.seed, epoch])

    def losses(self) -> Iterator[Tensor]:
        is_hidden = self._draw_hidden_entries()
        graphs = network_graphs(self._without(is_hidden), self._architecture)
        keys = dropout_keys(self._rng, self._architecture.layers, self.device)
        z = self._network.train().embed(self._x, graphs, keys)

        links = self._entries.select(is_hidden & self._is_asked)
        count = len(links.source)
        asked = links + self._draw_non_links(NEGATIVES * count)
        logits = Pairs(asked, len(z), self.device).logits(self._network, z)
        misses = F.softplus(-logits[:count])
        false_alarms = F.softplus(logits[count:])
        yield (misses.mean() + false_alarms.sum() / max(len(false_alarms), 1)) / 2

    @torch.no_grad()
    def logits(self) -> Tensor:
        return self._scored.logits(self._network, self._network.eval().embed(self._x, self._graphs))

    def _draw_hidden_entries(self) -> np.ndarray:
        """Both directions of a pair go together, and at least one pair does."""
        chances = self._rng.random(self._pair_of_entry.max() + 1)[self._pair_of_entry]
        return (chances <= max(HIDDEN, chances[self._is_asked].min())) & ~self._is_loop

    def _without(self, is_hidden: np.ndarray) -> Adjacency:
        matrix = self._adjacency.matrix
        shown = replace(matrix.select(~is_hidden), symmetric=matrix.symmetric)
        return self._adjacency.with_matrix(shown)

    def _draw_non_links(self, count: int) -> Edges:
        """This many random pairs, and as many again of those that the data lists, if it does."""
        drawn = self._non_edges.draw(count, self._rng)
        if listed := len(self._listed_non_links.source):
            drawn += self._listed_non_links.select(self._rng.integers(listed, size=count))
        return drawn


def _listed_for_training(dataset: LinkDataset, objective: Objective) -> Edges:
    """The training examples that the data itself says are no links."""
    is_unlinked = objective.labels.values[:, 0] == 0
    unlinked = dataset.pairs.select((objective.split == TRAIN) & is_unlinked)
    if dataset.non_links is None:
        return unlinked.select(slice(0))
    return unlinked.select(joins_same_pair(unlinked, dataset.non_links))
