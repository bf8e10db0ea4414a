"""Learning something of a database's examples."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import nn

from gcnkit.data.datasets import DatabaseDataset
from gcnkit.data.relational.meanings import LAST_ROW
from gcnkit.data.splits.parts import TRAIN, sample
from gcnkit.errors import InputError
from gcnkit.graph.timeline import Timeline
from gcnkit.inference.kinds.database import DatabaseInference
from gcnkit.inference.trees.blend import Blend, View
from gcnkit.metrics.scores import Predictions
from gcnkit.nn.models.architecture import Architecture
from gcnkit.nn.models.relational import EVENT_WIDTH, MEMBERS, PARTITIONS, Squash
from gcnkit.objectives.regression import Regression
from gcnkit.training.cost import DENSE_PRODUCT, LAYER
from gcnkit.training.loop import TrainState
from gcnkit.training.recipe import Optimization, Recipe, Settings
from gcnkit.training.strategies.mini_batch import MiniBatch
from gcnkit.training.tasks.base import Task, Trial
from gcnkit.training.tasks.baselines import constant
from gcnkit.training.tasks.kinds.nodes import NodeTask
from gcnkit.training.tasks.trees import Growth

STEPS, EPOCHS = 400, (8, 30)  # About so many steps, within that range of epochs.
SEASONAL_EPOCHS = 3  # Times as many. The shape of a season is learned slowly.
SCALING_ROWS = 3000
BLENDS = 0.5, 0.25, 0.75, 0.0, 1.0  # The trees' share. It is even unless another clearly wins.
GROWTH = Growth(
    rate=0.05, leaves=8, feature_share=0.1, most_trees=3000
)  # Aggregates are much alike.


class DatabaseTask(Task[DatabaseDataset]):
    inference: DatabaseInference

    scores_training_in_steps = True

    @cached_property
    def weight_unit(self) -> float:
        return 1.0

    def starting_recipes(self) -> list[Recipe]:
        rows = len(self.objective.rows["train"])
        batch_size = int(np.clip(2 ** round(np.log2(rows / 24)), 32, 512))
        epochs = int(np.clip(STEPS * batch_size // rows, *EPOCHS))
        if self.inference.encoder.has_season:
            epochs *= SEASONAL_EPOCHS
        optimization = Optimization(
            epochs, by_loss=True, batch_size=batch_size, cosine=True, decoupled=True
        )
        recipe = Recipe(Architecture(layers=3, hidden=96), optimization)
        if isinstance(self.objective, Regression):  # Dropout shrinks a quantity's larger values.
            return [recipe.replace(dropout=0.15, lr=0.003, weight_decay=2.0)]
        return [recipe.replace(dropout=0.4, lr=0.002, weight_decay=1.0)]

    def adapt_recipe(self, recipe: Recipe, overrides: Settings) -> Recipe:
        if not recipe.optimization.batch_size or {"layer", "normalization"} & overrides.keys():
            raise InputError(
                "A database has a network of its own.\n"
                "Leave out --preset, --layer and --normalization."
            )
        return recipe.replace(**overrides)

    def epoch_cost(self, recipe: Recipe) -> float:
        rows = len(self.objective.rows["train"])
        steps = rows / (recipe.optimization.batch_size or 1)
        return DENSE_PRODUCT * rows * self._count_weights(recipe) + steps * LAYER * MEMBERS * 2

    def memory(self, recipe: Recipe) -> int:
        return 20 * self._count_weights(recipe)

    def build_network(self, recipe: Recipe) -> nn.Module:
        network: Any = super().build_network(recipe)
        aggregates, events = self.inference.gather(
            sample(self.objective.rows["train"], SCALING_ROWS)
        )
        network.squash.fit(aggregates.cpu())
        for squash, some in zip(network.event_squashes, events, strict=True):
            squash.fit(some.features.cpu())
        return network

    def make_strategy(self, network: Any, recipe: Recipe, train_state: TrainState) -> MiniBatch:
        loader = self.inference.loader(recipe.architecture)
        return MiniBatch(network, recipe, loader, self.objective, self.inference.setting, self.seed)

    def postprocess(self, trial: Trial, features_only: Trial | None) -> Trial:
        """Boosted trees on the same aggregates err elsewhere, so a blend beats either."""
        return self.blend(trial, self._aggregate_trees, BLENDS, deviations=2)

    @cached_property
    def own_view(self) -> View | None:
        meanings = self.inference.encoder.list_meanings(self.dataset.database.has_dates)
        own = [k for k, m in enumerate(meanings) if len(m.route) == 1 and m.column != "(season)"]
        return View(np.array(own)) if own else None

    @cached_property
    def without_edges(self) -> Task | None:
        """On the entity's own columns."""
        if self.own_view is None:
            return None
        x = torch.from_numpy(self.dataset.feature_matrix[:, self.own_view.columns])
        squash = Squash(x.shape[1])
        squash.fit(x[sample(self.objective.rows["train"], SCALING_ROWS)])
        return NodeTask.of_vectors(self, squash(x).numpy(), self.objective)

    def baselines(self, rows: np.ndarray) -> dict[str, Predictions]:
        baselines = constant(self.objective, len(rows))
        if (last := self._repeat_last_labels(rows)) is not None:
            baselines["last_label"] = last
        if (value := self._repeat_last_values(rows)) is not None:
            baselines["last_value"] = value
        if trees := self._aggregate_trees:
            baselines["trees_on_aggregates"] = self.predict_by_trees(trees, rows)
        return baselines

    @cached_property
    def _aggregate_trees(self) -> Blend | None:
        return self.grow_trees(View(np.arange(self.inference.encoder.width)), GROWTH)

    def _repeat_last_labels(self, rows: np.ndarray) -> Predictions | None:
        """Each entity's latest label whose horizon has passed; or, if it has none, the prior."""
        dataset, objective = self.dataset, self.objective
        if dataset.examples.time is None:
            return None
        entities, moments = dataset.examples.entity, dataset.moments
        if dataset.horizon:
            known_from = np.where(objective.labels.known, moments + dataset.horizon, np.inf)
        else:  # Nothing says when a label is known, so only those of the training part count.
            known_from = np.where(objective.split == TRAIN, np.nextafter(moments, np.inf), np.inf)
        timeline = Timeline.of(entities, known_from, len(dataset.ids))
        ends = timeline.find_ends(entities[rows], moments[rows])
        has_last = ends > timeline.starts[entities[rows]]
        if not has_last.any():
            return None
        targets = np.tile(objective.prior, (len(rows), 1))
        last = objective.targets(timeline.events[ends[has_last] - 1])
        targets[has_last] = np.where(np.isnan(last), objective.prior, last)
        logits = objective.logits(torch.from_numpy(targets)).numpy()
        return objective.predictions(logits, objective.default_calibration)

    def _repeat_last_values(self, rows: np.ndarray) -> Predictions | None:
        """For a quantity: the number in the entity's last event that is most like its label."""
        objective = self.objective
        if not isinstance(objective, Regression):
            return None
        meanings = self.inference.encoder.list_meanings(self.dataset.database.has_dates)
        places = [k for k, m in enumerate(meanings) if m.is_amount and m.window == LAST_ROW]
        train = sample(objective.rows["train"], SCALING_ROWS)
        truth = objective.labels.values[train, None]
        x = self.dataset.feature_matrix
        errors = np.abs(
            np.nan_to_num(x[np.ix_(train, np.array(places, int))], nan=truth.mean()) - truth
        ).mean(0)
        if not places or errors.min() >= np.abs(truth - truth.mean()).mean():
            return None
        values = np.nan_to_num(x[rows, places[errors.argmin()]], nan=truth.mean()).astype(float)
        return Predictions(values[:, None], values, np.full(len(rows), np.nan))

    def _count_weights(self, recipe: Recipe) -> int:
        encoder, hidden = self.inference.encoder, recipe.architecture.hidden
        inputs = encoder.width + len(encoder.sequences) * len(PARTITIONS) * EVENT_WIDTH
        return MEMBERS * hidden * (inputs + max(recipe.architecture.layers - 2, 0) * hidden)
