"""Learning which pairs of nodes are linked."""

from typing import Any

import numpy as np

from gcnkit.data.datasets import LinkDataset
from gcnkit.errors import InputError
from gcnkit.metrics.scores import Predictions
from gcnkit.training.cost import network_bytes, network_seconds
from gcnkit.training.loop import TrainState
from gcnkit.training.recipe import Recipe, Settings
from gcnkit.training.strategies.edge_masking import EdgeMasking
from gcnkit.training.tasks.base import Task
from gcnkit.training.tasks.baselines import common_neighbours
from gcnkit.training.tasks.mutations import LINK_MUTATIONS

ENTRY_SECONDS = 5e-7  # For drawing a step's pairs, and normalising what is left of the graph.


class LinkTask(Task[LinkDataset]):
    mutations = LINK_MUTATIONS
    tunable = (*Task.tunable, "normalization", "batch_norm", "skip", "drop_input", "unit_rows")

    def starting_recipes(self) -> list[Recipe]:
        is_wide = self.features.shape[1] > self.dataset.num_nodes / 10
        plain = Recipe.of(layers=2, hidden=64, epochs=3000, patience=100)
        plain = plain.replace(dropout=0.5 if is_wide else 0.1, drop_input=is_wide)
        return [plain, plain.replace(batch_norm=True, skip=True)]

    def adapt_recipe(self, recipe: Recipe, overrides: Settings) -> Recipe:
        if overrides.get("batch_size"):
            raise InputError("Links are learned on the whole graph.\nLeave out --batch-size.")
        return super().adapt_recipe(recipe, overrides)

    def epoch_cost(self, recipe: Recipe) -> float:
        architecture = recipe.architecture
        layers = network_seconds(architecture, self.adjacency, self.features, architecture.hidden)
        return layers + ENTRY_SECONDS * len(self.adjacency.matrix.pattern.columns)

    def memory(self, recipe: Recipe) -> int:
        nodes, features = self.features.shape
        return network_bytes(recipe, nodes, features, recipe.architecture.hidden)

    def make_strategy(self, network: Any, recipe: Recipe, train_state: TrainState) -> EdgeMasking:
        return EdgeMasking(network, recipe.architecture, self.dataset, self.objective, self.seed)

    def baselines(self, rows: np.ndarray) -> dict[str, Predictions]:
        pairs = self.dataset.pairs.select(rows)
        return {"common_neighbours": common_neighbours(self.adjacency, pairs)}
