"""The ``auto`` preset: a start from what is measured, and a few short trials on validation."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gcnkit.training.recipe import Recipe
from gcnkit.training.tasks.base import Mutation, Task, Trial

SEARCH_COST, FINAL_COST = 40.0, 30.0  # In the units of `Task.epoch_cost`.
TRIAL_EPOCHS, TRIAL_PATIENCE, SET_UP = 120, 30, 5  # Setting up costs about as many epochs.
FINAL_EPOCHS, FINAL_PATIENCE = (200, 1000), 60  # Within that range, one for two validation rows.
LARGEST = 2**32  # Bytes, past which no trial makes a network larger.
# Few validation rows can tell few recipes apart. The search gets this many epochs of its first
# start for each row, and at least the second figure. A trial that wins clearly is not counted.
EPOCHS_PER_ROW, LEAST_EPOCHS = 1.5, 500

Attempt = Callable[[Recipe], Trial | None]  # None, where training failed or time is up.


class Search:
    """Tries the starts, and then each move on the best so far, while the budget lasts."""

    def __init__(self, task: Task, overrides: dict[str, Any], attempt: Attempt) -> None:
        self._problem, self._attempt = task, attempt
        self._given, self._epochs = overrides, overrides.get("epochs")
        self._overrides = {k: v for k, v in overrides.items() if k not in ("epochs", "patience")}
        self._overrides["epochs"] = min(self._epochs or TRIAL_EPOCHS, TRIAL_EPOCHS)
        self._overrides["patience"] = TRIAL_PATIENCE
        self._left, self._allowed, self._tried = SEARCH_COST, 0.0, set[Recipe]()
        self.best: Trial | None = None

    def recipe(self) -> Recipe:
        """The winner, set for its full length."""
        task, starts = self._problem, self._problem.starts()
        if len(starts) == 1:
            return task.adapted(starts[0], self._given)
        first, second = (task.adapted(recipe, self._overrides) for recipe in starts)
        rows = len(self._problem.objective.rows["valid"])
        self._allowed = max(EPOCHS_PER_ROW * rows, LEAST_EPOCHS) * self._problem.epoch_cost(first)
        if self._cost(first) + self._cost(second) <= self._left:
            self._wins(first)
            self._wins(second)
            for mutation in task.mutations:
                while self._moved(mutation) and mutation.larger:
                    pass
        recipe = replace(self.best.recipe, weight_unit=1.0) if self.best else first
        if self._epochs:
            return replace(recipe, epochs=self._epochs, patience=None)
        affordable = max(FINAL_COST // self._problem.epoch_cost(recipe), TRIAL_EPOCHS)
        epochs = int(min(np.clip(rows // 2, *FINAL_EPOCHS), affordable))
        return replace(recipe, epochs=epochs, patience=FINAL_PATIENCE)

    def _moved(self, mutation: Mutation) -> bool:
        if self.best is None or self._allowed <= 0 or not mutation.suits(self._problem.objective):
            return False
        best = replace(self.best.recipe, weight_unit=1.0)  # As it was asked for.
        recipe = replace(best, **mutation.change(best) | self._overrides)
        too_large = mutation.larger and self._problem.memory(recipe) > LARGEST
        if too_large or recipe in self._tried or self._cost(recipe) > self._left:
            return False
        return self._wins(recipe, deviations=1.0 * mutation.larger)

    def _wins(self, recipe: Recipe, deviations: float = 0.0) -> bool:
        self._tried.add(recipe)
        trial, best = self._attempt(recipe), self.best
        cost = self._cost(recipe, len(trial.train_state.history) if trial else None)
        self._left -= cost
        if not (trial and best and trial.valid.beats(best.valid, deviations=3)):
            self._allowed -= cost
        if trial and (not best or trial.valid.beats(best.valid, deviations)):
            self.best = trial
        return self.best is not best

    def _cost(self, recipe: Recipe, epochs: int | None = None) -> float:
        return self._problem.epoch_cost(recipe) * ((epochs or recipe.epochs) + SET_UP)
