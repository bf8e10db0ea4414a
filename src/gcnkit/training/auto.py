"""The ``auto`` preset: a start from what is measured, and a few short trials on validation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gcnkit.training.consistency import labels_are_scarce
from gcnkit.training.cost import epoch_cost
from gcnkit.training.recipes import Recipe
from gcnkit.training.tasks import Task
from gcnkit.training.trial import Problem, Trial

SEARCH_COST, FINAL_COST = 40.0, 30.0  # In the units of `epoch_cost`.
TRIAL_EPOCHS, TRIAL_PATIENCE, SET_UP = 120, 30, 5  # Setting up costs about as many epochs.
FINAL_EPOCHS, FINAL_PATIENCE = (200, 1000), 60  # Within that range, one for two validation rows.
LARGEST = 2**32  # Bytes, past which no trial makes a network larger.
# Few validation rows can tell few recipes apart. The search gets this many epochs of its first
# start for each row, and at least the second figure. A trial that wins clearly is not counted.
EPOCHS_PER_ROW, LEAST_EPOCHS = 1.5, 500

Attempt = Callable[[Recipe], Trial | None]  # None, where training failed or time is up.


def starts(problem: Problem) -> list[Recipe]:
    """A plain network, which leans on the graph, and one with skips. The likelier comes first."""
    x, rows = problem.features, len(problem.task.rows["train"])
    sparse, wide = not isinstance(x, np.ndarray), x.shape[1] > rows / 10
    scarce = x.shape[1] > rows and not problem.featureless
    counts = sparse and x.min() >= 0
    hidden = 128 if rows > 20_000 else 64
    plain = Recipe(2, hidden, TRIAL_EPOCHS, drop_input=wide, patience=TRIAL_PATIENCE)
    # The skip carries the node itself, so the convolution is left to its neighbours.
    deep = replace(plain, layers=3, batch_norm=True, skip=True, self_loops=False)
    deep = deep if wide else replace(deep, dropout=0.2, normalization="mean")
    if scarce and counts:
        plain = replace(plain, unit_rows=True, weight_decay=5e-4, decay_first_only=True)
    elif not problem.featureless:
        plain = replace(plain, weight_decay=5e-3 if scarce else 5e-4 * (rows < 5000))
    return [plain, deep] if scarce or problem.featureless else [deep, plain]


@dataclass(frozen=True)
class Move:
    change: Callable[[Recipe], dict[str, Any]]
    larger: bool = False  # It must win clearly, and is then tried again.
    suits: Callable[[Task], bool] = lambda task: True


def _deeper(recipe: Recipe) -> dict[str, Any]:
    return {"layers": min(2 * recipe.layers, 16) if recipe.skip else min(recipe.layers + 1, 4)}


def _other_normalization(recipe: Recipe) -> dict[str, Any]:
    return {"normalization": "symmetric" if recipe.normalization == "mean" else "mean"}


# The likeliest to matter come first, since the budget may end at any of them.
MOVES = (
    Move(lambda r: {"dropout": r.dropout + 0.3} if not r.skip else {}),
    Move(lambda r: {"consistency": 1.0}, suits=labels_are_scarce),
    Move(lambda r: {"hints": True}),
    Move(lambda r: _other_normalization(r) if r.skip else {}),
    Move(lambda r: {"layers": 2} if r.skip and not r.drop_input else {}),
    Move(_deeper, larger=True),
    Move(lambda r: {"hidden": min(2 * r.hidden, 256)}, larger=True),
    Move(lambda r: {"dropout": 0.5 if r.dropout < 0.5 else 0.2} if r.dropout < 0.8 else {}),
    Move(lambda r: {} if r.skip else _other_normalization(r)),
    Move(lambda r: {"weight_decay": r.weight_decay / 10 or 5e-4}),
    Move(lambda r: {"normalization": "sum"} if r.batch_norm else {}),
)


class Search:
    """Tries the starts, and then each move on the best so far, while the budget lasts."""

    def __init__(self, problem: Problem, overrides: dict[str, Any], attempt: Attempt) -> None:
        self._problem, self._attempt = problem, attempt
        self._epochs = overrides.get("epochs")
        self._overrides = {k: v for k, v in overrides.items() if k not in ("epochs", "patience")}
        self._overrides["epochs"] = min(self._epochs or TRIAL_EPOCHS, TRIAL_EPOCHS)
        self._left, self._allowed, self._tried = SEARCH_COST, 0.0, set[Recipe]()
        self.best: Trial | None = None

    def recipe(self) -> Recipe:
        """The winner, set for its full length."""
        directed = self._problem.adjacency.directed
        first, second = (r.adapted(self._overrides, directed) for r in starts(self._problem))
        rows = len(self._problem.task.rows["valid"])
        self._allowed = max(EPOCHS_PER_ROW * rows, LEAST_EPOCHS) * epoch_cost(self._problem, first)
        if self._cost(first) + self._cost(second) <= self._left:
            self._wins(first)
            self._wins(second)
            for move in MOVES:
                while self._moved(move) and move.larger:
                    pass
        recipe = self.best.recipe if self.best else first
        if self._epochs:
            return replace(recipe, epochs=self._epochs, patience=None)
        affordable = max(FINAL_COST // epoch_cost(self._problem, recipe), TRIAL_EPOCHS)
        epochs = int(min(np.clip(rows // 2, *FINAL_EPOCHS), affordable))
        return replace(recipe, epochs=epochs, patience=FINAL_PATIENCE)

    def _moved(self, move: Move) -> bool:
        if self.best is None or self._allowed <= 0 or not move.suits(self._problem.task):
            return False
        recipe = replace(self.best.recipe, **move.change(self.best.recipe) | self._overrides)
        too_large = move.larger and self._problem.memory(recipe) > LARGEST
        if too_large or recipe in self._tried or self._cost(recipe) > self._left:
            return False
        return self._wins(recipe, deviations=1.0 * move.larger)

    def _wins(self, recipe: Recipe, deviations: float = 0.0) -> bool:
        self._tried.add(recipe)
        trial, best = self._attempt(recipe), self.best
        cost = self._cost(recipe, len(trial.course.history) if trial else None)
        self._left -= cost
        if not (trial and best and trial.valid.beats(best.valid, deviations=3)):
            self._allowed -= cost
        if trial and (not best or trial.valid.beats(best.valid, deviations)):
            self.best = trial
        return self.best is not best

    def _cost(self, recipe: Recipe, epochs: int | None = None) -> float:
        return epoch_cost(self._problem, recipe) * ((epochs or recipe.epochs) + SET_UP)
