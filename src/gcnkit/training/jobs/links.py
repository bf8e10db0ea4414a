"""Predicting which pairs of nodes are linked."""

from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gcnkit.data.graph import Edges
from gcnkit.data.links import NonEdges, joins_same_pair
from gcnkit.data.split import TRAIN
from gcnkit.errors import InputError
from gcnkit.graph import Adjacency
from gcnkit.nn.pairs import PairNetwork
from gcnkit.training.baselines import common_neighbours
from gcnkit.training.cost import stack_bytes, stack_seconds
from gcnkit.training.inputs import network_graphs, network_input
from gcnkit.training.loop import Course
from gcnkit.training.pairs import LinkSteps, Pairs
from gcnkit.training.predictor import Predictor
from gcnkit.training.problem import Move, Problem
from gcnkit.training.recipes import Recipe, recipe_stack
from gcnkit.training.scores import Answers

ENTRY_SECONDS = 5e-7  # For drawing a step's pairs, and normalising what is left of the graph.


class LinkProblem(Problem):
    """With a split, only the training edges carry messages. Without one, all edges do."""

    moves = (
        Move(lambda r: {"layers": 1}),
        Move(lambda r: {"dropout": 0.5 if r.dropout < 0.5 else 0.2}),
        Move(lambda r: {"hidden": min(2 * r.hidden, 256)}, larger=True),
        Move(lambda r: {"layers": min(r.layers + 1, 4)}, larger=True),
    )
    tunable = (*Problem.tunable, "normalization", "batch_norm", "skip", "drop_input", "unit_rows")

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
        entries = len(self.adjacency._matrix.pattern.columns)
        layers = stack_seconds(recipe, self.adjacency, self.features, recipe.hidden)
        return layers + ENTRY_SECONDS * entries

    def memory(self, recipe: Recipe) -> int:
        return stack_bytes(recipe, self.graph.num_nodes, self.features.shape[1], recipe.hidden)

    def _network(self, recipe: Recipe) -> nn.Module:
        width = recipe.hidden + recipe.hidden % 2 * recipe.directed
        return PairNetwork(recipe_stack(recipe, self.features.shape[1], width), recipe.directed)

    def steps(self, network: Any, recipe: Recipe, course: Course) -> LinkSteps:
        # Held-out edges and their twins are avoided alike, so avoiding them tells nothing.
        held = self.pairs.select(self.task.split != TRAIN)
        non_edges = NonEdges.of(self.graph.edges, self.graph.num_nodes, held)
        trained = self.pairs.select(
            (self.task.split == TRAIN) & (self.task.labels.values[:, 0] == 0)
        )
        listed = self.graph.non_links or trained.select(slice(0))
        listed = trained.select(joins_same_pair(trained, listed))
        data = self.adjacency, self.features, self.pairs, non_edges, listed
        return LinkSteps(network, recipe, *data, self.task, self.seed)

    def vectors(self, predictor: Predictor) -> tuple[PairNetwork, Tensor]:
        network: Any = deepcopy(predictor.network).to(self.device).eval().requires_grad_(False)
        x = network_input(self.features, predictor.recipe, self.device)
        return network, network.embed(x, network_graphs(self.adjacency, predictor.recipe))

    def logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        pairs = Pairs(self.pairs.select(rows), self.graph.num_nodes, self.device)
        return pairs.logits(*self.vectors(predictor)).cpu().numpy()

    def embeddings(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        return self.vectors(predictor)[1][torch.from_numpy(rows).to(self.device)].cpu().numpy()

    def rivals(self, rows: np.ndarray) -> dict[str, Answers]:
        return {"common_neighbours": common_neighbours(self.adjacency, self.pairs.select(rows))}
