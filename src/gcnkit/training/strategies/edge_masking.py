"""Steps that learn links: each hides some training edges, and then looks for them."""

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
from gcnkit.graph.sampling import Sampler
from gcnkit.inference.inputs import dropout_keys, network_graphs, network_input
from gcnkit.inference.kinds.links import LinkInference
from gcnkit.inference.layerwise import Layerwise
from gcnkit.inference.scorers import Pairs
from gcnkit.kernels.launch import taking_the_threads
from gcnkit.nn.models.pairs import PairNetwork
from gcnkit.nn.models.propagation import InMemory
from gcnkit.objectives import Objective
from gcnkit.training.recipe import Recipe
from gcnkit.training.strategies.mini_batch import shuffle_into_batches
from gcnkit.training.strategies.neighbour_sampling import batch_room

# A held-out edge is never in the graph, so a step must not see the edges that it is asked about.
HIDDEN = 0.3
NEGATIVES = 3  # For each hidden edge.
RANKED, RIVALS = 2048, 512  # So many of a step's links are ranked, among so many random nodes.
RANKING = 0.5  # The weight of that loss.
SCORED = 50_000  # Pairs of each part, in an epoch's scores.


class EdgeMasking:
    is_captured = False

    def __init__(
        self, network: PairNetwork, recipe: Recipe, inference: LinkInference, seed: int
    ) -> None:
        dataset, objective = inference.dataset, inference.objective
        self.device = device = network.offset.device
        self._network = network
        self._architecture = architecture = recipe.architecture
        self._batch_size = recipe.optimization.batch_size
        self.seed = seed
        self._adjacency = adjacency = dataset.message_graph
        self._graphs = network_graphs(adjacency, architecture)
        self._features = dataset.feature_matrix
        if not self._batch_size:
            self._x = network_input(self._features, architecture, device)
        self._candidates = candidates = inference.find_candidates()
        self._targets = np.arange(dataset.num_nodes)
        if candidates.sides:
            self._targets = self._targets[candidates.sides[1]]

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
        links = self._orient(self._entries.select(is_hidden & self._is_asked))
        sampler = Sampler(graphs, batch_room(self._batch_size)) if self._batch_size else None
        self._network.train()
        for batch in shuffle_into_batches(
            np.arange(len(links.source)), self._batch_size, self._rng
        ):
            yield self._compute_loss(links.select(batch), graphs, sampler)

    @torch.no_grad()
    def logits(self) -> Tensor:
        network = self._network.eval()
        if self._batch_size:
            parts = network.stack, self._architecture, self._graphs, self._features
            z = Layerwise(*parts, out_of_core=True).run().to(self.device)
        else:
            z = network.embed(self._x, self._graphs)
        return (self._scored.multiply(*network.roles(z)) + network.offset)[:, None]

    def _compute_loss(
        self, links: Edges, graphs: list[Adjacency], sampler: Sampler | None
    ) -> Tensor:
        """Each link should pass for one, and should come first among its source's candidates."""
        count, network = len(links.source), self._network
        asked = links + self._draw_non_links(NEGATIVES * count)
        rivals = self._rng.choice(self._targets, min(RIVALS, len(self._targets)), replace=False)
        is_known = self._candidates.known[links.source[:RANKED]][:, rivals].toarray() > 0
        is_known |= links.source[:RANKED, None] == rivals
        keys = dropout_keys(self._rng, self._architecture.layers, self.device)
        if sampler is None:
            z = network.embed(self._x, graphs, keys)
        else:
            seeds = np.unique(np.concatenate([asked.source, asked.target, rivals]))
            nodes, blocks = sampler.draw(seeds, self._architecture.layers, self._rng)
            x = network_input(self._features[nodes], self._architecture, self.device)
            z = network.stack(x, InMemory(blocks, keys, torch.tensor(nodes).to(self.device)))
            asked = Edges(*seeds.searchsorted([asked.source, asked.target]).astype(np.int32))
            rivals = seeds.searchsorted(rivals)
        sending, receiving = network.roles(z)
        products = Pairs(asked, len(z), self.device).multiply(sending, receiving)
        misses = F.softplus(-products[:count] - network.offset)
        false_alarms = F.softplus(products[count:] + network.offset)
        telling = (misses.mean() + false_alarms.sum() / max(len(false_alarms), 1)) / 2

        arrays = asked.source[: len(is_known)].astype(np.int64), rivals, is_known
        sources, others, barred = (torch.from_numpy(each).to(self.device) for each in arrays)
        scores = (sending[sources] @ receiving[others].T).float().masked_fill(barred, -1e9)
        return telling + RANKING * F.softplus(scores.logsumexp(1) - products[: len(sources)]).mean()

    def _orient(self, links: Edges) -> Edges:
        """From the end that they are sought from."""
        if sides := self._candidates.sides:
            return links.flip(~sides[0][links.source])
        if self._candidates.directed:
            return links
        return links.flip(self._rng.random(len(links.source)) < 0.5)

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
