"""Learning something of each of many signals on one graph."""

import numpy as np

from gcnkit.data.datasets import SignalDataset
from gcnkit.nn.models.architecture import Architecture
from gcnkit.nn.models.signals import KEPT
from gcnkit.training.cost import LAYER, network_bytes, network_seconds
from gcnkit.training.recipe import Optimization, Recipe, Settings
from gcnkit.training.tasks.kinds.collection import CollectionTask

MOST_NODES = 2**16  # In a batch, by default.
# The network has its own layout, whatever the preset's is.
LAYOUT = {
    "skip": True,
    "directed": False,
    "batch_norm": False,
    "unit_rows": False,
    "drop_input": False,
}


class SignalTask(CollectionTask[SignalDataset]):
    has_own_layers = True
    tunable = (*CollectionTask.tunable, "normalization")

    @property
    def usual_batch_size(self) -> int:
        return int(np.clip(MOST_NODES // self.dataset.num_nodes, 1, super().usual_batch_size))

    def starting_recipes(self) -> list[Recipe]:
        epochs = int(np.clip(30_000 // len(self.objective.rows["train"]), 20, 100))
        architecture = Architecture(layers=2, hidden=32, dropout=0.1, skip=True)
        return [Recipe(architecture, Optimization(epochs, lr=0.005, cosine=True, by_loss=True))]

    def adapt_recipe(self, recipe: Recipe, overrides: Settings) -> Recipe:
        return super().adapt_recipe(recipe, overrides | LAYOUT)

    def epoch_cost(self, recipe: Recipe) -> float:
        architecture = recipe.architecture
        signal = self.dataset.signals[0]
        one = network_seconds(architecture, self.adjacency, signal, architecture.hidden)
        overhead = LAYER * architecture.layers
        each = one - overhead + overhead / (recipe.optimization.batch_size or 1)
        return len(self.objective.rows["train"]) * each

    def memory(self, recipe: Recipe) -> int:
        nodes = self.dataset.num_nodes
        hidden = recipe.architecture.hidden
        rows = nodes * self._members_in_batch(recipe)
        layers = network_bytes(recipe, rows, self.features.shape[1], hidden)
        return layers + 20 * nodes * KEPT * hidden
