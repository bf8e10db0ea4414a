"""Predicting which pairs of nodes are linked."""

from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gcnkit.data.datasets.base import Edges
from gcnkit.data.splits.pairs import NonEdges, joins_same_pair
from gcnkit.data.splits.parts import TRAIN
from gcnkit.errors import InputError
from gcnkit.graph import Adjacency
from gcnkit.inference.inputs import network_graphs, network_input
from gcnkit.inference.predictor import Predictor
from gcnkit.metrics.scores import Predictions
from gcnkit.nn.models.pairs import PairNetwork
from gcnkit.training.baselines import common_neighbours
from gcnkit.training.cost import stack_bytes, stack_seconds
from gcnkit.training.loop import TrainState
from gcnkit.training.recipe import Recipe, recipe_stack
from gcnkit.training.strategies.edge_masking import EdgeMasking, Pairs
from gcnkit.training.tasks.base import Mutation, Task

ENTRY_SECONDS = 5e-7  # For drawing a step's pairs, and normalising what is left of the graph.


class LinkTask(Task):
    """With a split, only the training edges carry messages. Without one, all edges do."""

    mutations = (
        Mutation(lambda r: {"layers": 1}),
        Mutation(lambda r: {"dropout": 0.5 if r.dropout < 0.5 else 0.2}),
        Mutation(lambda r: {"hidden": min(2 * r.hidden, 256)}, larger=True),
        Mutation(lambda r: {"layers": min(r.layers + 1, 4)}, larger=True),
    )
    tunable = (*Task.tunable, "normalization", "batch_norm", "skip", "drop_input", "unit_rows")

    @property
    def pairs(self) -> Edges:
        assert self.graph.pairs is not None
        return self.graph.pairs

    @cached_property
    def adjacency(self) -> Adjacency:
        if self.graph.split is None:
            return self.graph.adjacency
        edges, trained = self.graph.edges, self.pairs.select(self.graph.split == TRAIN)
        known = joins_same_pair(edges, trained)
        return edges.select(known | (edges.source == edges.target)).adjacency(self.graph.num_nodes)

    def starts(self) -> list[Recipe]:
        wide = self.features.shape[1] > self.graph.num_nodes / 10
        plain = Recipe(2, 64, 3000, dropout=0.5 if wide else 0.1, drop_input=wide, patience=100)
        return [plain, replace(plain, batch_norm=True, skip=True)]

    def adapted(self, recipe: Recipe, overrides: dict[str, Any]) -> Recipe:
        if overrides.get("batch_size"):
            raise InputError("Links are learned on the whole graph.\nLeave out --batch-size.")
        return super().adapted(recipe, overrides)

    def epoch_cost(self, recipe: Recipe) -> float:
        entries = len(self.adjacency.matrix.pattern.columns)
        layers = stack_seconds(recipe, self.adjacency, self.features, recipe.hidden)
        return layers + ENTRY_SECONDS * entries

    def memory(self, recipe: Recipe) -> int:
        return stack_bytes(recipe, self.graph.num_nodes, self.features.shape[1], recipe.hidden)

    def _network(self, recipe: Recipe) -> nn.Module:
        width = recipe.hidden + recipe.hidden % 2 * recipe.directed
        return PairNetwork(recipe_stack(recipe, self.features.shape[1], width), recipe.directed)

    def steps(self, network: Any, recipe: Recipe, train_state: TrainState) -> EdgeMasking:
        # Held-out edges and their twins are avoided alike, so avoiding them tells nothing.
        held = self.pairs.select(self.objective.split != TRAIN)
        non_edges = NonEdges.of(self.graph.edges, self.graph.num_nodes, held)
        trained = self.pairs.select(
            (self.objective.split == TRAIN) & (self.objective.labels.values[:, 0] == 0)
        )
        listed = self.graph.non_links or trained.select(slice(0))
        listed = trained.select(joins_same_pair(trained, listed))
        data = self.adjacency, self.features, self.pairs, non_edges, listed
        return EdgeMasking(network, recipe, *data, self.objective, self.seed)

    def vectors(self, predictor: Predictor) -> tuple[PairNetwork, Tensor]:
        network: Any = deepcopy(predictor.network).to(self.device).eval().requires_grad_(False)
        x = network_input(self.features, predictor.recipe, self.device)
        return network, network.embed(x, network_graphs(self.adjacency, predictor.recipe))

    def logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        pairs = Pairs(self.pairs.select(rows), self.graph.num_nodes, self.device)
        return pairs.logits(*self.vectors(predictor)).cpu().numpy()

    def embeddings(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        return self.vectors(predictor)[1][torch.from_numpy(rows).to(self.device)].cpu().numpy()

    def baselines(self, rows: np.ndarray) -> dict[str, Predictions]:
        return {"common_neighbours": common_neighbours(self.adjacency, self.pairs.select(rows))}
