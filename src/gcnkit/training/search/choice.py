"""From a preset to the trial that is kept."""

import logging
from dataclasses import dataclass
from typing import Any

from gcnkit.metrics.scores import NAMES
from gcnkit.training.baselines import features_only
from gcnkit.training.loop import Callback, Diverged
from gcnkit.training.progress import epoch_display
from gcnkit.training.recipe import PRESETS, Preset, Recipe, shapes_network
from gcnkit.training.search.auto import Search
from gcnkit.training.tasks.base import Task, Trial
from gcnkit.training.trial import run_trial

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Chosen:
    trial: Trial
    features_only: Trial | None  # On the problem's `flat` form.
    tried: list[dict[str, Any]]  # Each trial's recipe in words, its epochs and validation scores.
    is_cut_short: bool = False


class Trials:
    """Runs trials, says how each went, and remembers that."""

    def __init__(self, task: Task, progress: bool) -> None:
        self.task, self._progress = task, progress
        self.tried: list[dict[str, Any]] = []

    def baseline(self, callback: Callback = lambda epoch: None) -> Trial | None:
        """A model that uses no edges."""
        flat = self.task.flat
        if flat is None:
            return None
        return features_only(flat, lambda recipe: self.attempt(recipe, callback, flat))

    def attempt(
        self, recipe: Recipe, callback: Callback = lambda epoch: None, task: Task | None = None
    ) -> Trial | None:
        task, lead = task or self.task, self.task.objective.lead
        if task.context.is_interrupted:
            return None
        try:
            with epoch_display(recipe.epochs, lead, self._progress, passing=True) as show:
                trial = run_trial(task, recipe, lambda epoch: show(epoch) or callback(epoch))
        except Diverged:
            log.info(f"Tried {recipe}: the loss overflowed.")
            return None
        score, epochs = trial.valid.scores[lead], len(trial.train_state.history)
        log.info(f"Tried {recipe}: validation {NAMES[lead]} {score:.4f}.")
        self.tried.append({"recipe": str(recipe), "epochs": epochs, "valid": trial.valid.scores})
        return trial


def choose(task: Task, preset: Preset, overrides: dict[str, Any], progress: bool) -> Chosen:
    trials, automatic = Trials(task, progress), preset == "auto"
    if automatic:
        search = Search(task, overrides, trials.attempt)
        recipe, shorter = search.recipe(), search.best
    else:
        recipe, shorter = task.adapted(PRESETS[preset], overrides), None
    if shorter and task.context.is_interrupted:
        return Chosen(shorter, None, trials.tried, is_cut_short=True)
    log.info(f"Training {recipe}, on {task.device}.")
    with epoch_display(recipe.epochs, task.objective.lead, progress) as show:
        trial = run_trial(task, recipe, show, shorter)
    alone = trials.baseline()
    if task.context.is_interrupted:
        return Chosen(trial, None, trials.tried, is_cut_short=True)
    trial = (
        task.polished(trial, None if shapes_network(overrides) else alone) if automatic else trial
    )
    return Chosen(trial, alone, trials.tried)
