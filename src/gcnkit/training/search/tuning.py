"""Searching recipes by the clock, with Optuna. It sees validation scores, and no others."""

import logging
import time
from typing import Any

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from gcnkit.errors import GcnkitError, pluralise
from gcnkit.graph.normalization import NORMALIZATIONS
from gcnkit.metrics.scores import orient_score
from gcnkit.runtime import resources
from gcnkit.training.loop import Epoch
from gcnkit.training.recipe import Recipe, shapes_network
from gcnkit.training.search.auto import Search
from gcnkit.training.search.choice import Choice, Trials
from gcnkit.training.search.study import Record, Study
from gcnkit.training.strategies.consistency import labels_are_scarce
from gcnkit.training.tasks.base import Trial

log = logging.getLogger(__name__)

_SWITCHES = (
    "batch_norm",
    "skip",
    "self_loops",
    "label_features",
    "drop_input",
    "unit_rows",
    "decay_first_only",
)
SPACE: dict[str, Any] = {
    "layers": IntDistribution(1, 24, log=True),
    "hidden": IntDistribution(16, 512, log=True),
    "dropout": FloatDistribution(0, 0.9),
    "lr": FloatDistribution(1e-3, 5e-2, log=True),
    "weight_decay": FloatDistribution(1e-7, 2e-2, log=True),
    "normalization": CategoricalDistribution(NORMALIZATIONS),
    **dict.fromkeys(_SWITCHES, CategoricalDistribution((False, True))),
}
WITH_FEW_LABELS = {"consistency": FloatDistribution(0, 2, step=0.5)}
NO_DECAY = 1e-6  # A weight decay below this stands for none.
LEAST_EPOCHS = 100
CHECKED = [25 * 2**k for k in range(7)]  # The epochs at which a trial may be pruned.
LONGEST = 0.3  # The share of the time for one trial.
BASELINE = 0.15  # And for the features alone.
FINISHING = 8.0, 30  # Seconds, and epochs' worth, that are kept for scoring and for the report.


class Tuner:
    """Runs `auto`'s search, so that it can only be bettered, and then Optuna's from there."""

    def __init__(
        self, trials: Trials, study: Study, overrides: dict[str, Any], deadline: float
    ) -> None:
        self._trials = trials
        self._task = trials.task
        self._study = study
        self._overrides = overrides
        self._deadline = deadline
        space = SPACE | (WITH_FEW_LABELS if labels_are_scarce(self._task.objective) else {})
        free = set(self._task.tunable) - set(overrides)
        self._space = {name: values for name, values in space.items() if name in free}
        self._span = max(deadline - time.monotonic(), 0)
        self._pace = 1.0  # Seconds for a cost of 1.

    def run(self) -> Choice:
        study = self._study
        trials = self._trials
        until = time.monotonic() + BASELINE * self._span
        features_only = trials.train_features_only(lambda epoch: time.monotonic() > until)
        baselines = list(trials.tried)
        if study.records:
            log.info(f"Resuming the study, after {pluralise(len(study.records), 'trial')}.")
        if not study.started:
            recipe = Search(self._task, self._overrides, self._attempt).find_recipe()
            self._attempt(recipe)
            study.started = self._left() > 0
            study.save()
        self._explore()
        if study.best is None and self._task.context.is_interrupted:
            raise KeyboardInterrupt
        if study.best is None:
            raise GcnkitError("The loss overflowed in every trial.\nTry a smaller --lr.")
        log.info(f"The best of {pluralise(len(study.records), 'trial')}: {study.best.recipe}.")
        tried = [record.shown for record in study.records if record.shown] + baselines
        trial = self._task.postprocess(
            study.best, None if shapes_network(self._overrides) else features_only
        )
        return Choice(trial, features_only, tried, is_cut_short=self._task.context.is_interrupted)

    def _explore(self) -> None:
        search = self._optuna_study()
        start = self._task.starting_recipes()[0]
        while self._left() > 0:
            asked = search.ask(self._space)
            settings = _round_settings(asked.params)
            recipe = self._task.adapt_recipe(start, settings | self._overrides)
            seconds = (
                self._pace
                * self._task.epoch_cost(recipe)
                * min(LEAST_EPOCHS, recipe.optimization.epochs)
            )
            error = None
            if (
                seconds > LONGEST * self._span
                or 2 * self._task.memory(recipe) > resources.free_memory()
            ):
                pass  # It would take the time of many others.
            elif seconds / 2 > self._left():
                break
            elif self._attempt(recipe, asked):
                error = self._study.records[-1].error
            search.tell(asked, error, TrialState.PRUNED if error is None else TrialState.COMPLETE)
            if len(search.get_trials(deepcopy=False)) > 20 * len(self._study.records) + 100:
                break  # Nothing is affordable.

    def _attempt(self, recipe: Recipe, asked: optuna.Trial | None = None) -> Trial | None:
        study = self._study
        metric = self._task.objective.primary_metric
        if self._left() <= 0 and study.best:
            return None
        until = time.monotonic() + LONGEST * self._span
        curve: list[list[float]] = []
        best = np.inf
        pruned = False

        def callback(epoch: Epoch) -> bool:
            nonlocal best, pruned
            best = min(best, -orient_score(metric, epoch.valid[metric]))
            if epoch.epoch in CHECKED:
                curve.append([epoch.epoch, best])
                if asked:
                    asked.report(best, epoch.epoch)
                    pruned = bool(asked.should_prune())
            return pruned or self._left() <= 0 or (asked is not None and time.monotonic() > until)

        trial = self._trials.attempt(recipe, callback)
        if trial:
            seconds = np.median([epoch.seconds for epoch in trial.train_state.history])
            self._pace = float(seconds / self._task.epoch_cost(recipe))
            study.best = (
                trial if not study.best or trial.valid.beats(study.best.valid) else study.best
            )
        error = float(trial.valid.errors.mean()) if trial and not pruned else None
        shown = self._trials.tried[-1] | {"pruned": pruned} if trial else None
        study.records.append(Record(recipe, error, curve, shown))
        study.save()
        return trial

    def _left(self) -> float:
        if self._task.context.is_interrupted:
            return 0.0
        best = self._study.best
        finishing = FINISHING[0] + FINISHING[1] * (
            best.train_state.history[-1].seconds if best else 0
        )
        return self._deadline - min(finishing, self._span / 2) - time.monotonic()

    def _optuna_study(self) -> optuna.Study:
        records = self._study.records
        verbosity = optuna.logging.get_verbosity()
        seed = (self._task.seed + len(records)) % 2**32
        optuna.logging.set_verbosity(optuna.logging.WARNING)  # It would announce the study.
        try:
            search = optuna.create_study(
                sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=5),
                pruner=optuna.pruners.MedianPruner(n_startup_trials=3),
            )
        finally:
            optuna.logging.set_verbosity(verbosity)
        search.add_trials(
            optuna.trial.create_trial(
                state=TrialState.PRUNED if record.error is None else TrialState.COMPLETE,
                value=record.error,
                params={
                    name: _inside(record.recipe.settings[name], d)
                    for name, d in self._space.items()
                },
                distributions=self._space,
                intermediate_values={int(epoch): score for epoch, score in record.curve},
            )
            for record in records
        )
        return search


def _round_settings(settings: dict[str, Any]) -> dict[str, Any]:
    rules = {
        "hidden": lambda width: 16 * round(width / 16),
        "weight_decay": lambda decay: decay if decay >= NO_DECAY else 0.0,
    }
    return {name: rules[name](v) if name in rules else v for name, v in settings.items()}


def _inside(value: Any, values: Any) -> Any:
    numeric = not isinstance(values, CategoricalDistribution)
    return min(max(value, values.low), values.high) if numeric else value
