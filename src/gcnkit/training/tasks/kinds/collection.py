"""What learning from graphs, signals and clips has in common."""

from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp

from gcnkit.data.datasets import Collection
from gcnkit.data.matrices import Matrix, dense
from gcnkit.inference.kinds.collection import CollectionInference
from gcnkit.inference.trees.blend import View
from gcnkit.metrics.scores import Predictions
from gcnkit.training.loop import TrainState
from gcnkit.training.recipe import Recipe, Settings
from gcnkit.training.strategies.mini_batch import MiniBatch
from gcnkit.training.tasks.base import Task
from gcnkit.training.tasks.baselines import constant
from gcnkit.training.tasks.kinds.nodes import NodeTask

DENSE_UP_TO = 512  # Columns of the summaries.

Kind = TypeVar("Kind", bound=Collection, covariant=True)


class CollectionTask(Task[Kind]):
    inference: CollectionInference[Kind]

    scores_training_in_steps = True

    @property
    def usual_batch_size(self) -> int:
        return 32 if len(self.objective.rows["train"]) < 5000 else 128

    def adapt_recipe(self, recipe: Recipe, overrides: Settings) -> Recipe:
        batch_size = recipe.optimization.batch_size or self.usual_batch_size
        return super().adapt_recipe(recipe.replace(batch_size=batch_size), overrides)

    def make_strategy(self, network: Any, recipe: Recipe, train_state: TrainState) -> MiniBatch:
        loader = self.inference.loader(recipe.architecture)
        return MiniBatch(network, recipe, loader, self.objective, self.inference.setting, self.seed)

    @cached_property
    def without_edges(self) -> Task | None:
        x = self._summaries
        train = self.objective.rows["train"]
        if isinstance(x, np.ndarray) or x.shape[1] <= DENSE_UP_TO:
            x = dense(x)
            x = (x - x[train].mean(axis=0)) / np.maximum(x[train].std(axis=0), 1e-3)
        else:
            x = sp.csr_array(x * (1 / abs(x[train]).max(axis=0).toarray().clip(1)))
        return NodeTask.of_vectors(self, x.astype(np.float32), self.objective)

    @property
    def own_view(self) -> View:
        return self._choose_view(self._summaries)

    def baselines(self, rows: np.ndarray) -> dict[str, Predictions]:
        return constant(self.objective, len(rows))

    @cached_property
    def _summaries(self) -> Matrix:
        return self.inference.summarise(np.arange(len(self.dataset.ids)))

    def _count_steps(self, recipe: Recipe) -> float:
        return len(self.objective.rows["train"]) / (recipe.optimization.batch_size or 1)

    def _members_in_batch(self, recipe: Recipe) -> int:
        return min(recipe.optimization.batch_size or 1, len(self.dataset.ids))
