"""A problem: one split of a data set, with all that is particular to its kind of row."""

from __future__ import annotations

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn

from gcnkit.data.datasets.base import Graph
from gcnkit.data.matrices import Matrix
from gcnkit.data.records.labels import Classes
from gcnkit.data.splits.parts import TEST
from gcnkit.graph import Adjacency
from gcnkit.graph.selection import usual_weight
from gcnkit.inference.predictor import Predictor
from gcnkit.metrics.calibration import Calibration
from gcnkit.metrics.scores import Predictions, Scores, scores, squared_errors
from gcnkit.objectives import Objective
from gcnkit.runtime import resources, scratch
from gcnkit.training.context import RunContext
from gcnkit.training.loop import Strategy, TrainState
from gcnkit.training.recipe import Recipe, seeded


@dataclass(frozen=True, eq=False)
class Judged:
    calibration: Calibration
    scores: Scores
    errors: np.ndarray  # Of each validation row.

    def beats(self, other: Judged, deviations: float = 0.0) -> bool:
        """Whether the error is lower, by more than this many standard errors of the difference."""
        gains = other.errors - self.errors
        return bool(gains.mean() > deviations * gains.std() / np.sqrt(len(gains)))


@dataclass(frozen=True, eq=False)
class Trial:
    predictor: Predictor
    train_state: TrainState
    valid: Judged

    @property
    def recipe(self) -> Recipe:
        return self.predictor.recipe


@dataclass(frozen=True)
class Mutation:
    """A change to a recipe, for `auto` to try."""

    change: Callable[[Recipe], dict[str, Any]]
    larger: bool = False  # It must win clearly, and is then tried again.
    suits: Callable[[Objective], bool] = lambda objective: True


@dataclass(frozen=True, eq=False)
class Task(ABC):
    """``graph`` has encoded features. For predicting, it may be another than the task's."""

    graph: Graph
    objective: Objective
    seed: int
    device: torch.device
    featureless: bool = False  # The features only tell the nodes apart.
    favour_rare: bool = False
    context: RunContext = field(default_factory=RunContext)

    mutations: ClassVar[tuple[Mutation, ...]] = ()  # The likeliest to matter come first.
    tunable: ClassVar[tuple[str, ...]] = ("layers", "hidden", "dropout", "lr", "weight_decay")

    @property
    def adjacency(self) -> Adjacency:
        """The edges that carry messages."""
        return self.graph.message_graph

    @cached_property
    def weight_unit(self) -> float:
        return 1.0 if self.graph.edges.weight is None else usual_weight(self.adjacency)

    @property
    def features(self) -> Matrix:
        return self.graph.feature_matrix

    @abstractmethod
    def starts(self) -> list[Recipe]:
        """Two recipes for `auto` to search from, the likelier first; or one to use as it is."""

    def adapted(self, recipe: Recipe, overrides: dict[str, Any]) -> Recipe:
        return recipe.adapted(overrides, self.adjacency.directed)

    @abstractmethod
    def epoch_cost(self, recipe: Recipe) -> float:
        """About the seconds on two cores. It is never timed, so that a run repeats."""

    @abstractmethod
    def memory(self, recipe: Recipe) -> int:
        """About the bytes that training takes, beside the graph and its features."""

    def affordable(self, recipe: Recipe) -> Recipe:
        """The recipe as it is run on this data. It is refused if there is no memory for it."""
        if self.device.type == "cpu":
            remedy = "Use a smaller --hidden, fewer --layers"
            remedy += ", a smaller --batch-size" * bool(recipe.batch_size)
            resources.check_memory("Training", self.memory(recipe), remedy)
        return replace(recipe, weight_unit=self.weight_unit)

    @cached_property
    def _fingerprint(self) -> str:
        """Of all that training sees, which leaves out the test labels."""
        objective, x, graph = self.objective, self.features, self.graph
        seen = np.flatnonzero((objective.split >= 0) & (objective.split != TEST))
        y = (
            objective.labels.codes
            if isinstance(objective.labels, Classes)
            else objective.labels.values
        )
        arrays = [x] if isinstance(x, np.ndarray) else [x.indptr, x.indices, x.data]
        arrays += [*vars(graph.edges).values(), objective.split, y[seen], self.seed]
        arrays += [graph.members.starts, graph.members.times] if graph.members else []
        arrays += [graph.times.values] if graph.times else []
        digest = hashlib.sha256(repr(graph.members and graph.members.motion).encode())
        for array in arrays:
            digest.update(b"" if array is None else np.ascontiguousarray(array).data)
        scratch.page_out(x)
        return digest.hexdigest()

    def network(self, recipe: Recipe) -> nn.Module:
        """With seeded weights, on the CPU."""
        with seeded(self.seed):
            return self._network(recipe).float()

    @abstractmethod
    def _network(self, recipe: Recipe) -> nn.Module: ...

    @abstractmethod
    def steps(self, network: Any, recipe: Recipe, train_state: TrainState) -> Strategy: ...

    @abstractmethod
    def logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def embeddings(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        """Of the things that have ids."""

    def identity(self, settings: dict[str, Any]) -> str:
        """Tells a run on this data with these settings from any other."""
        described = json.dumps([self._fingerprint, settings], sort_keys=True)
        return hashlib.sha256(described.encode()).hexdigest()

    def judge(self, logits: np.ndarray) -> Judged:
        """Calibrate the logits of the validation rows, and score them."""
        calibration, truth = (
            self.objective.fit_calibration(logits, self.favour_rare),
            self.objective.truth("valid"),
        )
        predictions = self.objective.predictions(logits, calibration)
        return Judged(calibration, scores(truth, predictions), squared_errors(truth, predictions))

    @property
    def flat(self) -> Task | None:
        """The same task with a vector for each row, for a model that uses no edges."""
        return None

    @abstractmethod
    def baselines(self, rows: np.ndarray) -> dict[str, Predictions]:
        """The answers of the baselines that need no training. The simplest comes first."""

    def polished(self, trial: Trial, alone: Trial | None) -> Trial:
        """What `auto` keeps. ``alone`` is a trial on `flat` that it may keep instead."""
        return trial
