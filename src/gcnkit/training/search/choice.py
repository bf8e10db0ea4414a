"""From a preset to the trial that is kept."""

import logging
from dataclasses import dataclass
from typing import Any

from gcnkit.inference.predictor import Postprocessing
from gcnkit.metrics.scores import NAMES
from gcnkit.training.loop import Callback, Diverged
from gcnkit.training.progress import epoch_display
from gcnkit.training.recipe import PRESETS, Preset, Recipe, Settings, shapes_network
from gcnkit.training.search.auto import Search
from gcnkit.training.tasks.base import Task, Trial
from gcnkit.training.tasks.baselines import features_only
from gcnkit.training.trial import run_trial

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Choice:
    trial: Trial
    features_only: Trial | None  # On `Task.without_edges`.
    tried: list[dict[str, Any]]  # Each trial's recipe in words, its epochs and validation scores.
    is_cut_short: bool = False


class Trials:
    """Runs trials, says how each went, and remembers that."""

    def __init__(self, task: Task, progress: bool) -> None:
        self.task = task
        self.tried: list[dict[str, Any]] = []
        self._progress = progress

    def train_features_only(self, callback: Callback = lambda epoch: None) -> Trial | None:
        """The baseline that uses no edges."""
        task = self.task.without_edges
        if task is None:
            return None
        return features_only(task, lambda recipe: self.attempt(recipe, callback, task))

    def train_final(self, recipe: Recipe, shorter: Trial | None = None) -> Trial:
        task = self.task
        log.info(f"Training {recipe}, on {task.device}.")
        metric = task.objective.primary_metric
        with epoch_display(recipe.optimization.epochs, metric, self._progress) as show:
            return run_trial(task, recipe, show, shorter)

    def attempt(
        self, recipe: Recipe, callback: Callback = lambda epoch: None, task: Task | None = None
    ) -> Trial | None:
        task = task or self.task
        metric = self.task.objective.primary_metric
        if task.context.is_interrupted:
            return None
        most_epochs = recipe.optimization.epochs
        try:
            with epoch_display(most_epochs, metric, self._progress, passing=True) as show:
                trial = run_trial(task, recipe, lambda epoch: show(epoch) or callback(epoch))
        except Diverged:
            log.info(f"Tried {recipe}: the loss overflowed.")
            return None
        verb = "Tried" if recipe.architecture.edges else "As a baseline, tried"
        log.info(f"{verb} {recipe}: validation {NAMES[metric]} {trial.valid.scores[metric]:.4f}.")
        epochs = len(trial.train_state.history)
        self.tried.append({"recipe": str(recipe), "epochs": epochs, "valid": trial.valid.scores})
        return trial


def train_like(
    task: Task, recipe: Recipe, after: Postprocessing, overrides: Settings, progress: bool
) -> Choice:
    """By another model's recipe, with the steps that follow its network."""
    trials = Trials(task, progress)
    trial = trials.train_final(task.adapt_recipe(recipe, overrides))
    baseline = trials.train_features_only()
    if task.context.is_interrupted:
        return Choice(trial, None, trials.tried, is_cut_short=True)
    return Choice(task.postprocess_like(trial, after), baseline, trials.tried)


def train_preset(task: Task, preset: Preset, overrides: Settings, progress: bool) -> Choice:
    trials = Trials(task, progress)
    if preset == "auto":
        search = Search(task, overrides, trials.attempt)
        recipe = search.find_recipe()
        shorter = search.best
    else:
        recipe = task.adapt_recipe(PRESETS[preset], overrides)
        shorter = None
    if shorter and task.context.is_interrupted:
        return Choice(shorter, None, trials.tried, is_cut_short=True)
    trial = trials.train_final(recipe, shorter)
    baseline = trials.train_features_only()
    if task.context.is_interrupted:
        return Choice(trial, None, trials.tried, is_cut_short=True)
    if preset == "auto":
        trial = task.postprocess(trial, None if shapes_network(overrides) else baseline)
    return Choice(trial, baseline, trials.tried)
