"""From a preset to the trial that is kept."""

import logging
from dataclasses import dataclass
from typing import Any

from gcnkit.training.auto import Search
from gcnkit.training.baselines import features_only
from gcnkit.training.loop import Diverged, Watcher
from gcnkit.training.problem import Problem, Trial
from gcnkit.training.progress import epoch_display
from gcnkit.training.recipes import PRESETS, Preset, Recipe, shapes_network
from gcnkit.training.scores import NAMES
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

    def __init__(self, problem: Problem, progress: bool) -> None:
        self.problem, self._progress = problem, progress
        self.tried: list[dict[str, Any]] = []

    def baseline(self, watch: Watcher = lambda epoch: None) -> Trial | None:
        """A model that uses no edges."""
        flat = self.problem.flat
        if flat is None:
            return None
        return features_only(flat, lambda recipe: self.attempt(recipe, watch, flat))

    def attempt(
        self, recipe: Recipe, watch: Watcher = lambda epoch: None, problem: Problem | None = None
    ) -> Trial | None:
        problem, lead = problem or self.problem, self.problem.task.lead
        if problem.control.is_interrupted:
            return None
        try:
            with epoch_display(recipe.epochs, lead, self._progress, passing=True) as show:
                trial = run_trial(problem, recipe, lambda epoch: show(epoch) or watch(epoch))
        except Diverged:
            log.info(f"Tried {recipe}: the loss overflowed.")
            return None
        score, epochs = trial.valid.scores[lead], len(trial.course.history)
        log.info(f"Tried {recipe}: validation {NAMES[lead]} {score:.4f}.")
        self.tried.append({"recipe": str(recipe), "epochs": epochs, "valid": trial.valid.scores})
        return trial


def choose(problem: Problem, preset: Preset, overrides: dict[str, Any], progress: bool) -> Chosen:
    trials, automatic = Trials(problem, progress), preset == "auto"
    if automatic:
        search = Search(problem, overrides, trials.attempt)
        recipe, shorter = search.recipe(), search.best
    else:
        recipe, shorter = problem.adapted(PRESETS[preset], overrides), None
    if shorter and problem.control.is_interrupted:
        return Chosen(shorter, None, trials.tried, is_cut_short=True)
    log.info(f"Training {recipe}, on {problem.device}.")
    with epoch_display(recipe.epochs, problem.task.lead, progress) as show:
        trial = run_trial(problem, recipe, show, shorter)
    alone = trials.baseline()
    if problem.control.is_interrupted:
        return Chosen(trial, None, trials.tried, is_cut_short=True)
    trial = (
        problem.polished(trial, None if shapes_network(overrides) else alone)
        if automatic
        else trial
    )
    return Chosen(trial, alone, trials.tried)
