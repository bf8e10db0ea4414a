"""A task: one split of a data set, and how its kind of example is learned."""

from __future__ import annotations

import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import torch
from torch import nn

from gcnkit.data.datasets import Dataset
from gcnkit.data.matrices import Matrix
from gcnkit.data.records.labels import Classes
from gcnkit.data.splits.parts import TEST, sample
from gcnkit.errors import InputError
from gcnkit.graph import Adjacency
from gcnkit.graph.selection import usual_weight
from gcnkit.inference import Inference, inference_for
from gcnkit.inference.predictor import Postprocessing, Predictor
from gcnkit.inference.trees.blend import Blend, View
from gcnkit.metrics.calibration import Calibration
from gcnkit.metrics.intervals import HeldOut
from gcnkit.metrics.scores import Predictions, Scores, scores
from gcnkit.nn.models.architecture import DEFAULT_LAYER
from gcnkit.objectives import Objective
from gcnkit.runtime import resources, scratch
from gcnkit.runtime.seeding import seed_weights
from gcnkit.training.context import RunContext
from gcnkit.training.loop import Strategy, TrainState
from gcnkit.training.recipe import Recipe, Settings
from gcnkit.training.storage.records import use_stored_keys
from gcnkit.training.tasks.trees import (
    MOST_OUTPUTS,
    Growth,
    choose_columns,
    grow_forest,
    sample_rows,
)

MOST_OWN_COLUMNS, SCREENED_ROWS = 200, 20_000
SHARES = 0.0, 0.25, 0.5, 0.75, 1.0  # Of the trees, in a blend.

Kind = TypeVar("Kind", bound=Dataset, covariant=True)


@dataclass(frozen=True, eq=False)
class Validation:
    """How a predictor does on the validation rows."""

    calibration: Calibration
    errors: np.ndarray  # Of each row.
    scores: Scores

    def beats(self, other: Validation, deviations: float = 0.0) -> bool:
        """Whether the error is lower, by more than this many standard errors of the difference."""
        gains = other.errors - self.errors
        return bool(gains.mean() > deviations * gains.std() / np.sqrt(len(gains)))


@dataclass(frozen=True, eq=False)
class Trial:
    recipe: Recipe
    predictor: Predictor
    train_state: TrainState
    valid: Validation


Attempt = Callable[[Recipe], Trial | None]  # None, where training failed or time is up.


@dataclass(frozen=True)
class Mutation:
    """A change to a recipe, for `auto` to try."""

    change: Callable[[Recipe], Settings]
    larger: bool = False  # It must win clearly, and is then tried again.
    suits: Callable[[Task], bool] = lambda task: True


@dataclass(frozen=True, eq=False)
class Task(ABC, Generic[Kind]):
    """``dataset`` is encoded and split."""

    dataset: Kind
    objective: Objective
    seed: int
    device: torch.device
    featureless: bool = False  # The features only tell the nodes apart.
    favour_rare: bool = False
    context: RunContext = field(default_factory=RunContext)

    mutations: ClassVar[tuple[Mutation, ...]] = ()  # The likeliest to matter come first.
    tunable: ClassVar[tuple[str, ...]] = ("layers", "hidden", "dropout", "lr", "weight_decay")
    can_be_sharded: ClassVar[bool] = False  # Whether several processes can share it.
    has_own_layers: ClassVar[bool] = False  # Its network takes no other convolution.
    scores_training_in_steps: ClassVar[bool] = False  # And not after the epoch, as the others.

    @cached_property
    def inference(self) -> Inference[Kind]:
        return inference_for(self.dataset, self.objective, self.device)

    @property
    def adjacency(self) -> Adjacency:
        """The edges that carry messages."""
        return self.dataset.message_graph

    @property
    def features(self) -> Matrix:
        return self.dataset.feature_matrix

    @property
    def has_edge_features(self) -> bool:
        return self.dataset.edge_features.matrix is not None

    @cached_property
    def weight_unit(self) -> float:
        return 1.0 if self.dataset.edges.weight is None else usual_weight(self.adjacency)

    # Choosing a recipe.

    @abstractmethod
    def starting_recipes(self) -> list[Recipe]:
        """Two for `auto` to search from, the likelier first; or one to use as it is."""

    def adapt_recipe(self, recipe: Recipe, overrides: Settings) -> Recipe:
        """For a graph that may be directed, and with the user's own settings."""
        if self.has_own_layers and overrides.get("layer", DEFAULT_LAYER) != DEFAULT_LAYER:
            kind = self.dataset.unit.capitalize()
            raise InputError(f"{kind}s have a network of their own.\nLeave out --layer.")
        architecture, is_directed = recipe.architecture, self.adjacency.directed
        if architecture.edges and architecture.directed != is_directed:
            recipe = recipe.replace(directed=is_directed, normalization="mean")
        uses_edge_features = self.dataset.asks_for_edge_features and self.has_edge_features
        return recipe.replace(edge_features=uses_edge_features, **overrides)

    @abstractmethod
    def epoch_cost(self, recipe: Recipe) -> float:
        """About the seconds on two cores. It is never timed, so that a run repeats."""

    @abstractmethod
    def memory(self, recipe: Recipe) -> int:
        """About the bytes that training takes, beside the graph and its features."""

    def finalise_recipe(self, recipe: Recipe) -> Recipe:
        """The recipe as it is run on this data. It is refused if there is no memory for it."""
        if self.device.type == "cpu":
            remedy = "Use a smaller --hidden, fewer --layers"
            if recipe.optimization.batch_size:
                remedy += ", a smaller --batch-size"
            resources.check_memory("Training", self.memory(recipe), remedy)
        return recipe.replace(weight_unit=self.weight_unit)

    # Training it.

    def build_network(self, recipe: Recipe) -> nn.Module:
        """With seeded weights, on the CPU."""
        with seed_weights(self.seed):
            return self.inference.build_network(recipe.architecture).float()

    @abstractmethod
    def make_strategy(self, network: Any, recipe: Recipe, train_state: TrainState) -> Strategy: ...

    def identity(self, settings: Settings) -> str:
        """Tells a run on this data with these settings from any other."""
        text = json.dumps([self._fingerprint, use_stored_keys(settings)], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    # Judging it.

    def validate(self, logits: np.ndarray, is_scored: bool = True) -> Validation:
        """Calibrate the logits of the validation rows, and measure their errors."""
        truth = self.objective.truth("valid")
        calibration = self.objective.fit_calibration(logits, self.favour_rare)
        predictions = self.objective.predictions(logits, calibration)
        errors = self.objective.errors(truth, predictions)
        return Validation(calibration, errors, scores(truth, predictions) if is_scored else {})

    def postprocess(self, trial: Trial, features_only: Trial | None) -> Trial:
        """What `auto` keeps: the trial, perhaps improved, or else the one without edges."""
        return trial

    def postprocess_like(self, trial: Trial, other: Postprocessing) -> Trial:
        """With the steps that another model has, fitted anew."""
        return self.postprocess(trial, None) if other.blend or other.ranker else trial

    @property
    def own_view(self) -> View | None:
        """What trees see of an example without the graph, if there is anything."""
        return None

    @cached_property
    def own_trees(self) -> Blend | None:
        view = self.own_view
        return self.grow_trees(view, Growth()) if view else None

    def grow_trees(self, view: View, growth: Growth) -> Blend | None:
        objective = self.objective
        if self.context.is_interrupted or objective.width > MOST_OUTPUTS or not len(view.columns):
            return None
        width = len(view.columns) * (1 + view.hops)
        rows = np.concatenate(sample_rows(objective, width, growth))
        x = self.inference.tree_inputs(view, rows)
        return Blend(grow_forest(x, objective.take(rows), growth, self.seed), view)

    def blend(
        self, trial: Trial, trees: Blend | None, shares: Sequence[float], deviations: float
    ) -> Trial:
        """With the trees' share that is best. Another must beat the first by ``deviations``."""
        if trees is None:
            return trial
        rows = self.objective.rows["valid"]
        own = self.inference.logits(trial.predictor, rows)
        theirs = self.inference.ask_trees(trees, rows)
        # A network is often surer than it should be, and would outvote the trees.
        scale = trial.valid.calibration.scale / self.objective.default_calibration.scale
        trials = []
        for share in shares:
            blend = replace(trees, network_weight=(1 - share) * scale, trees_weight=share)
            valid = self.validate(blend.mix(own, theirs))
            predictor = trial.predictor.with_postprocessing(
                blend=blend, calibration=valid.calibration
            )
            trials.append(replace(trial, predictor=predictor, valid=valid) if share else trial)
        best = min(trials, key=lambda each: each.valid.errors.mean())
        return best if best.valid.beats(trials[0].valid, deviations) else trials[0]

    def predict_by_trees(self, trees: Blend, rows: np.ndarray) -> Predictions:
        valid = self.objective.rows["valid"]
        logits = self.inference.ask_trees(trees, np.append(valid, rows))
        calibration = self.validate(logits[: len(valid)], is_scored=False).calibration
        return self.objective.predictions(logits[len(valid) :], calibration)

    @property
    def without_edges(self) -> Task | None:
        """The same objective with a vector for each example, for a model that uses no edges."""
        return None

    @abstractmethod
    def baselines(self, rows: np.ndarray) -> dict[str, Predictions]:
        """The predictions of the baselines that need no training. The simplest comes first."""

    def compare_held_out(
        self, predictions: Predictions, features_only: Trial | None, trees: Blend | None
    ) -> HeldOut:
        """The held-out rows of a model's ``predictions``, beside those of the baselines."""
        rows = self.objective.rows[self.objective.held_part]
        simplest, *others = self.baselines(rows).items()
        if features_only and self.without_edges:
            predictor = features_only.predictor
            logits = self.without_edges.inference.logits(predictor, rows)
            found = self.objective.predictions(logits, predictor.postprocessing.calibration)
            others.insert(0, ("features_only", found))
        if trees:
            others.insert(bool(features_only), ("trees", self.predict_by_trees(trees, rows)))
        return HeldOut(rows, predictions.take(rows), dict([simplest, *others]))

    def _choose_view(self, x: Matrix) -> View:
        """Of a matrix with a row for each example."""
        rows = sample(self.objective.rows["train"], SCREENED_ROWS)
        targets = np.nan_to_num(self.objective.targets(rows))
        return View(choose_columns(x[rows], [targets], MOST_OWN_COLUMNS))

    def _identifying_text(self) -> str:
        """What `identity` covers of a kind, beside arrays."""
        return "None"

    @cached_property
    def _fingerprint(self) -> str:
        """Of all that training sees, which leaves out the test labels. Checkpoints store it."""
        x = self.features
        edges = self.dataset.edges
        labels = self.objective.labels
        split = self.objective.split
        y = labels.codes if isinstance(labels, Classes) else labels.values
        parts: list[Any] = [x] if isinstance(x, np.ndarray) else [x.indptr, x.indices, x.data]
        parts += [edges.source, edges.target, edges.weight, edges.directed]
        parts += [split, y[(split >= 0) & (split != TEST)], self.seed]
        parts += self.dataset.identifying_parts()
        parts += [self.dataset.edge_features.matrix] if self.dataset.asks_for_edge_features else []
        digest = hashlib.sha256(self._identifying_text().encode())
        if self.objective.name not in (labels.task, "squared"):
            digest.update(self.objective.name.encode())
        for part in parts:
            if part is not None:
                digest.update(np.ascontiguousarray(part).data)
        scratch.page_out(x)
        return digest.hexdigest()
