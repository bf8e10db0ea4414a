"""From a preset to the trial that is kept."""

import logging
from dataclasses import dataclass, replace
from typing import Any

from gcnkit.training.auto import Search
from gcnkit.training.baselines import features_only
from gcnkit.training.loop import Diverged, Watcher
from gcnkit.training.progress import epoch_display
from gcnkit.training.recipes import PRESETS, Preset, Recipe
from gcnkit.training.scores import NAMES
from gcnkit.training.trial import Problem, Trial, run_trial, smoothed

log = logging.getLogger(__name__)

# The best of many trials is flattered by validation, so one standard error is too easy to gain.
GRAPH_DEVIATIONS = 1.65


@dataclass(frozen=True, eq=False)
class Chosen:
    trial: Trial
    features_only: Trial | None
    tried: list[dict[str, Any]]  # Each trial's recipe in words, its epochs and validation scores.


class Trials:
    """Runs trials, says how each went, and remembers that."""

    def __init__(self, problem: Problem, progress: bool) -> None:
        self.problem, self._progress = problem, progress
        self.tried: list[dict[str, Any]] = []

    def attempt(self, recipe: Recipe, watch: Watcher = lambda epoch: None) -> Trial | None:
        lead = self.problem.task.lead
        try:
            with epoch_display(recipe.epochs, lead, self._progress, passing=True) as show:
                trial = run_trial(self.problem, recipe, lambda epoch: show(epoch) or watch(epoch))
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
        recipe, shorter = PRESETS[preset].adapted(overrides, problem.adjacency.directed), None
    log.info(f"Training {recipe}, on {problem.device}.")
    with epoch_display(recipe.epochs, problem.task.lead, progress) as show:
        trial = run_trial(problem, recipe, show, shorter)
    alone = features_only(problem, trials.attempt)
    chosen = Chosen(trial, alone, trials.tried)
    return polished(problem, chosen, may_drop_edges=not overrides) if automatic else chosen


def polished(problem: Problem, chosen: Chosen, may_drop_edges: bool) -> Chosen:
    """Smoothing is kept where it clearly wins on validation, and so is the graph itself."""
    trial, alone = smoothed(problem, chosen.trial, deviations=1), chosen.features_only
    if alone and may_drop_edges and not trial.valid.beats(alone.valid, GRAPH_DEVIATIONS):
        log.info("The graph gains nothing clear on validation, so the model without edges is kept.")
        return replace(chosen, trial=alone)
    if smoothing := trial.predictor.smoothing:
        log.info(f"Predictions are {smoothing}, which wins on validation.")
    return replace(chosen, trial=trial)
