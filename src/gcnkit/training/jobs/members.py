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
from gcnkit.data.members import Members
from gcnkit.training.baselines import constant
from gcnkit.training.batches import Batches, Feed
from gcnkit.training.jobs.nodes import NodeProblem
from gcnkit.training.loop import Course
from gcnkit.training.predictor import Predictor
from gcnkit.training.problem import Problem
from gcnkit.training.recipes import Recipe
from gcnkit.training.scores import Answers

PASS_FLOATS = 2**21  # In one layer's output, when predicting.


class MemberProblem(Problem):
    """Its network has `embed`, which takes what `forward` takes."""

    @property
    def members(self) -> Members:
        assert self.graph.members is not None
        return self.graph.members

    @property
    def usual_batch(self) -> int:
        return 32 if len(self.task.rows["train"]) < 5000 else 128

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

    def steps(self, network: Any, recipe: Recipe, course: Course) -> Batches:
        return Batches(network, recipe, self.feed(recipe), self.task, self.seed, self.setting)

    def logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        return self._computed("forward", predictor, rows)

    def embeddings(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        return self._computed("embed", predictor, rows)

    @cached_property
    def flat(self) -> Problem | None:
        x, train = self._summaries(), self.task.rows["train"]
        if isinstance(x, np.ndarray):
            x = (x - x[train].mean(axis=0)) / np.maximum(x[train].std(axis=0), 1e-3)
        return NodeProblem.without_edges(self, x.astype(np.float32), self.task)

    def rivals(self, rows: np.ndarray) -> dict[str, Answers]:
        return constant(self.task, len(rows))

    def _computed(self, method: str, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        network = deepcopy(predictor.network).to(self.device).eval()
        with self.setting():
            return self.feed(predictor.recipe).outputs(getattr(network, method), rows).cpu().numpy()
