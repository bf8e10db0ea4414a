"""Learning something of each of many graphs."""

import numpy as np

from gcnkit.data.datasets import GraphDataset
from gcnkit.inference.kinds.graphs import GraphInference
from gcnkit.nn.models.architecture import Architecture
from gcnkit.training.cost import LAYER, network_bytes, network_seconds
from gcnkit.training.recipe import Optimization, Recipe
from gcnkit.training.tasks.kinds.collection import CollectionTask
from gcnkit.training.tasks.mutations import GRAPH_MUTATIONS


class GraphTask(CollectionTask[GraphDataset]):
    inference: GraphInference

    mutations = GRAPH_MUTATIONS
    tunable = (*CollectionTask.tunable, "normalization", "batch_norm", "skip")

    def starting_recipes(self) -> list[Recipe]:
        rows = len(self.objective.rows["train"])
        hidden = 64 if rows < 5000 else 128
        epochs = int(np.clip(60_000 // rows, 30, 200))
        architecture = Architecture(
            layers=3, hidden=hidden, dropout=0.1, batch_norm=True, skip=True, self_loops=False
        )
        return [Recipe(architecture, Optimization(epochs, lr=0.003, cosine=True, by_loss=True))]

    def epoch_cost(self, recipe: Recipe) -> float:
        architecture = recipe.architecture
        inputs = self.inference.inputs(architecture)
        whole = network_seconds(architecture, self.adjacency, inputs, architecture.hidden)
        return whole + self._count_steps(recipe) * LAYER * (architecture.layers + 1)

    def memory(self, recipe: Recipe) -> int:
        sizes = self.dataset.sizes
        features = self.inference.inputs(recipe.architecture).shape[1]
        nodes = int(sizes.max() + self._members_in_batch(recipe) * sizes.mean())
        return network_bytes(recipe, nodes, features, recipe.architecture.hidden)
