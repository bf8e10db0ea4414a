"""The ``auto`` preset: a start from what is measured, and a few short trials on validation."""

import numpy as np

from gcnkit.training.recipe import Recipe, Settings
from gcnkit.training.tasks.base import Attempt, Mutation, Task, Trial

SEARCH_COST = 40.0  # In the units of `Task.epoch_cost`.
FINAL_COST = 30.0  # Likewise.
TRIAL_EPOCHS = 120
TRIAL_PATIENCE = 30
SET_UP = 5  # Setting up costs about as many epochs.
FINAL_EPOCHS = 200, 1000  # Within that range, one for two validation rows.
FINAL_PATIENCE = 60
LARGEST = 2**32  # Bytes, past which no trial makes a network larger.
# Few validation rows can tell few recipes apart. The search gets this many epochs of its first
# start for each row, and at least the second figure. A trial that wins clearly is not counted.
EPOCHS_PER_ROW = 1.5
LEAST_EPOCHS = 500
LEAST_ROWS = 100  # Of validation, for a search whose trials have their full length.


class Search:
    """Tries the starts, and then each mutation on the best so far, while the budget lasts."""

    def __init__(self, task: Task, overrides: Settings, attempt: Attempt) -> None:
        self._task = task
        self._attempt = attempt
        self._overrides = overrides
        self._given_epochs = overrides.get("epochs")
        trial_epochs = min(self._given_epochs or TRIAL_EPOCHS, TRIAL_EPOCHS)
        self._trial_overrides = overrides | {"epochs": trial_epochs, "patience": TRIAL_PATIENCE}
        self._budget = SEARCH_COST
        self._budget_for_validation = 0.0
        self._tried = set[Recipe]()
        self.best: Trial | None = None

    def find_recipe(self) -> Recipe:
        """The winner, set for its full length."""
        task = self._task
        starts = self._task.starting_recipes()
        if len(starts) == 1:
            return self._search_at_full_length(task.adapt_recipe(starts[0], self._overrides))
        first, second = (task.adapt_recipe(recipe, self._trial_overrides) for recipe in starts)
        rows = len(task.objective.rows["valid"])
        self._budget_for_validation = max(EPOCHS_PER_ROW * rows, LEAST_EPOCHS) * task.epoch_cost(
            first
        )
        if self._cost(first) + self._cost(second) <= self._budget:
            self._try_recipe(first)
            self._try_recipe(second)
            for mutation in task.mutations:
                while self._try_mutation(mutation) and mutation.larger:
                    pass
        recipe = _as_asked(self.best) if self.best else first
        if self._given_epochs:
            return recipe.replace(epochs=self._given_epochs, patience=None)
        affordable = max(FINAL_COST // task.epoch_cost(recipe), TRIAL_EPOCHS)
        epochs = int(min(np.clip(rows // 2, *FINAL_EPOCHS), affordable))
        return recipe.replace(epochs=epochs, patience=FINAL_PATIENCE)

    def _search_at_full_length(self, start: Recipe) -> Recipe:
        """For a learning rate that follows a schedule, which a shorter trial would cut off."""
        task = self._task
        if len(task.objective.rows["valid"]) < LEAST_ROWS or 2 * self._cost(start) > self._budget:
            return start
        if not task.mutations:
            return start
        self._trial_overrides = self._overrides
        self._budget_for_validation = self._budget
        self._try_recipe(start)
        for mutation in task.mutations:
            self._try_mutation(mutation)
        return _as_asked(self.best) if self.best else start

    def _try_mutation(self, mutation: Mutation) -> bool:
        """Whether it was tried, and won."""
        if self.best is None or self._budget_for_validation <= 0:
            return False
        if not mutation.suits(self._task):
            return False
        best = _as_asked(self.best)
        recipe = best.replace(**mutation.change(best) | self._trial_overrides)
        is_too_large = mutation.larger and self._task.memory(recipe) > LARGEST
        if is_too_large or recipe in self._tried or self._cost(recipe) > self._budget:
            return False
        return self._try_recipe(recipe, deviations=1.0 if mutation.larger else 0.0)

    def _try_recipe(self, recipe: Recipe, deviations: float = 0.0) -> bool:
        """Whether it won."""
        self._tried.add(recipe)
        trial = self._attempt(recipe)
        best = self.best
        cost = self._cost(recipe, len(trial.train_state.history) if trial else None)
        self._budget -= cost
        if not (trial and best and trial.valid.beats(best.valid, deviations=3)):
            self._budget_for_validation -= cost
        if trial and (not best or trial.valid.beats(best.valid, deviations)):
            self.best = trial
        return self.best is not best

    def _cost(self, recipe: Recipe, epochs: int | None = None) -> float:
        return self._task.epoch_cost(recipe) * ((epochs or recipe.optimization.epochs) + SET_UP)


def _as_asked(trial: Trial) -> Recipe:
    """Without the unit of weights, which `Task.finalise_recipe` has filled in."""
    return trial.recipe.replace(weight_unit=1.0)
