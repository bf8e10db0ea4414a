"""What graphs, signals and clips have in common: each is a row, and they come in batches."""

from abc import abstractmethod
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from gcnkit.data.features.encoder import Encoder
from gcnkit.data.matrices import Matrix
from gcnkit.data.records.segments import Members
from gcnkit.inference.predictor import Predictor
from gcnkit.metrics.scores import Predictions
from gcnkit.training.baselines import constant
from gcnkit.training.loop import TrainState
from gcnkit.training.recipe import Recipe
from gcnkit.training.strategies.mini_batch import Feed, MiniBatch
from gcnkit.training.tasks.base import Task
from gcnkit.training.tasks.nodes import NodeTask

PASS_FLOATS = 2**21  # In one layer's output, when predicting.


class CollectionTask(Task):
    """Its network has `embed`, which takes what `forward` takes."""

    @property
    def members(self) -> Members:
        assert self.graph.members is not None
        return self.graph.members

    @property
    def usual_batch(self) -> int:
        return 32 if len(self.objective.rows["train"]) < 5000 else 128

    @abstractmethod
    def feed(self, recipe: Recipe) -> Feed: ...

    @abstractmethod
    def _summaries(self) -> Matrix:
        """A vector for each member, that owes nothing to the edges."""

    def by_node(self, values: Any) -> Any:
        """Values in the shape of one member's input, as a row for each node."""
        return values.reshape(-1, values.shape[-1])

    def input_names(self, encoder: Encoder) -> tuple[list[str], np.ndarray]:
        """As `Encoder.meanings`, for the columns of `by_node`."""
        return encoder.meanings()

    def setting(self) -> AbstractContextManager[Any]:
        """What the network runs within."""
        return nullcontext()

    def adapted(self, recipe: Recipe, overrides: dict[str, Any]) -> Recipe:
        recipe = replace(recipe, batch_size=recipe.batch_size or self.usual_batch)
        return recipe.adapted(overrides, self.adjacency.directed)

    def steps(self, network: Any, recipe: Recipe, train_state: TrainState) -> MiniBatch:
        return MiniBatch(
            network, recipe, self.feed(recipe), self.objective, self.seed, self.setting
        )

    def logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        return self._computed("forward", predictor, rows)

    def embeddings(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        return self._computed("embed", predictor, rows)

    @cached_property
    def flat(self) -> Task | None:
        x, train = self._summaries(), self.objective.rows["train"]
        if isinstance(x, np.ndarray):
            x = (x - x[train].mean(axis=0)) / np.maximum(x[train].std(axis=0), 1e-3)
        return NodeTask.without_edges(self, x.astype(np.float32), self.objective)

    def baselines(self, rows: np.ndarray) -> dict[str, Predictions]:
        return constant(self.objective, len(rows))

    def _computed(self, method: str, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        network = deepcopy(predictor.network).to(self.device).eval()
        with self.setting():
            return self.feed(predictor.recipe).outputs(getattr(network, method), rows).cpu().numpy()
