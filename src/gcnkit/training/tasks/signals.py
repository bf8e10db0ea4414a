"""Predicting something of each of many signals on one graph."""

from typing import Any

import numpy as np
import torch
from torch import nn

from gcnkit.data.matrices import Matrix, dense
from gcnkit.graph.selection import in_units
from gcnkit.inference.inputs import dropout_keys
from gcnkit.kernels.launch import taking_the_threads
from gcnkit.nn.models.signals import KEPT, SignalNetwork
from gcnkit.training.cost import LAYER, stack_bytes, stack_seconds
from gcnkit.training.recipe import Recipe
from gcnkit.training.strategies.mini_batch import Feed
from gcnkit.training.tasks.collection import PASS_FLOATS, CollectionTask

MOST_NODES = 2**16  # In a batch, by default.


class SignalTask(CollectionTask):
    tunable = (*CollectionTask.tunable, "normalization")

    @property
    def usual_batch(self) -> int:
        return int(np.clip(MOST_NODES // self.graph.num_nodes, 1, super().usual_batch))

    def starts(self) -> list[Recipe]:
        epochs = int(np.clip(30_000 // len(self.objective.rows["train"]), 20, 100))
        return [Recipe(2, 32, epochs, dropout=0.1, lr=0.005, skip=True, by_loss=True, cosine=True)]

    def adapted(self, recipe: Recipe, overrides: dict[str, Any]) -> Recipe:
        """The network has its own layout, whatever the preset's is."""
        layout = {"skip": True, "directed": False, "batch_norm": False}
        return super().adapted(
            recipe, overrides | layout | {"unit_rows": False, "drop_input": False}
        )

    def epoch_cost(self, recipe: Recipe) -> float:
        one = stack_seconds(recipe, self.adjacency, self._signals[0], recipe.hidden)
        rows, fixed = len(self.objective.rows["train"]), LAYER * recipe.layers
        return rows * (one - fixed + fixed / (recipe.batch_size or 1))

    def memory(self, recipe: Recipe) -> int:
        nodes, batch = self.graph.num_nodes, min(recipe.batch_size or 1, len(self.graph.ids))
        layers = stack_bytes(recipe, nodes * batch, self.features.shape[1], recipe.hidden)
        return layers + 20 * nodes * KEPT * recipe.hidden

    def _network(self, recipe: Recipe) -> nn.Module:
        widths = [self.features.shape[1], *[recipe.hidden] * recipe.layers]
        return SignalNetwork(widths, self.graph.num_nodes, self.objective.width, recipe.dropout)

    def setting(self) -> Any:
        return taking_the_threads()

    def feed(self, recipe: Recipe) -> Feed:
        x = self._signals
        graph = in_units(self.adjacency, recipe.weight_unit).normalized(recipe.normalization)

        def inputs(rows: np.ndarray, rng: np.random.Generator | None) -> tuple[Any, ...]:
            batch = torch.from_numpy(x[rows]).to(self.device)
            return batch, graph, dropout_keys(rng, recipe.layers, self.device)

        return Feed(inputs, self.members.sizes, PASS_FLOATS / recipe.hidden, self.device)

    @property
    def _signals(self) -> np.ndarray:
        return dense(self.features).reshape(len(self.graph.ids), self.graph.num_nodes, -1)

    def _summaries(self) -> Matrix:
        return self._signals.reshape(len(self.graph.ids), -1)
