"""A problem: one split of a data set, with all that is particular to its kind of row."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn

from gcnkit.data.graph import Graph
from gcnkit.data.matrices import Matrix
from gcnkit.errors import InputError
from gcnkit.graph import Adjacency
from gcnkit.training.loop import Course, Steps
from gcnkit.training.predictor import Predictor
from gcnkit.training.readout import Readout
from gcnkit.training.recipes import Recipe, seeded
from gcnkit.training.scores import Answers, Scores, scores, squared_errors
from gcnkit.training.tasks import Task


@dataclass(frozen=True, eq=False)
class Judged:
    readout: Readout
    scores: Scores
    errors: np.ndarray  # Of each validation row.

    def beats(self, other: Judged, deviations: float = 0.0) -> bool:
        """Whether the error is lower, by more than this many standard errors of the difference."""
        gains = other.errors - self.errors
        return bool(gains.mean() > deviations * gains.std() / np.sqrt(len(gains)))


@dataclass(frozen=True, eq=False)
class Trial:
    predictor: Predictor
    course: Course
    valid: Judged

    @property
    def recipe(self) -> Recipe:
        return self.predictor.recipe


@dataclass(frozen=True)
class Move:
    """A change to a recipe, for `auto` to try."""

    change: Callable[[Recipe], dict[str, Any]]
    larger: bool = False  # It must win clearly, and is then tried again.
    suits: Callable[[Task], bool] = lambda task: True


@dataclass(frozen=True, eq=False)
class Problem(ABC):
    """``graph`` has encoded features. For predicting, it may be another than the task's."""

    graph: Graph
    task: Task
    seed: int
    device: torch.device
    featureless: bool = False  # The features only tell the nodes apart.
    favour_rare: bool = False

    moves: ClassVar[tuple[Move, ...]] = ()  # The likeliest to matter come first.
    tunable: ClassVar[tuple[str, ...]] = ("layers", "hidden", "dropout", "lr", "weight_decay")

    @property
    def adjacency(self) -> Adjacency:
        """The edges that carry messages."""
        return self.graph.adjacency

    @property
    def features(self) -> Matrix:
        return self.graph._matrix

    @abstractmethod
    def starts(self) -> list[Recipe]:
        """Two recipes for `auto` to search from, the likelier first; or one to use as it is."""

    def adapted(self, recipe: Recipe, overrides: dict[str, Any]) -> Recipe:
        if overrides.get("batch_size"):
            raise InputError("--batch-size counts graphs or clips.\nLeave it out for one graph.")
        return recipe.adapted(overrides, self.adjacency.directed)

    @abstractmethod
    def epoch_cost(self, recipe: Recipe) -> float:
        """About the seconds on two cores. It is never timed, so that a run repeats."""

    @abstractmethod
    def memory(self, recipe: Recipe) -> int:
        """A low estimate of the bytes that training takes."""

    def network(self, recipe: Recipe) -> nn.Module:
        """With seeded weights, on the CPU."""
        with seeded(self.seed):
            return self._network(recipe).float()

    @abstractmethod
    def _network(self, recipe: Recipe) -> nn.Module: ...

    @abstractmethod
    def steps(self, network: Any, recipe: Recipe) -> Steps: ...

    @abstractmethod
    def logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def embeddings(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        """Of the things that have ids."""

    def judge(self, logits: np.ndarray) -> Judged:
        """Calibrate the logits of the validation rows, and score them."""
        readout, truth = self.task.fit_readout(logits, self.favour_rare), self.task.truth("valid")
        answers = self.task.answers(logits, readout)
        return Judged(readout, scores(truth, answers), squared_errors(truth, answers))

    @property
    def flat(self) -> Problem | None:
        """The same task with a vector for each row, for a model that uses no edges."""
        return None

    @abstractmethod
    def rivals(self, rows: np.ndarray) -> dict[str, Answers]:
        """The answers of the baselines that need no training. The simplest comes first."""

    def polished(self, trial: Trial, alone: Trial | None) -> Trial:
        """What `auto` keeps. ``alone`` is a trial on `flat` that it may keep instead."""
        return trial
