"""Finding damage in a snapshot that has no checksum: its weights must give its scores."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from gcnkit.metrics.scores import Scores
from gcnkit.training.context import RunContext
from gcnkit.training.loop import Epoch, TrainState, computing_in
from gcnkit.training.recipe import Recipe
from gcnkit.training.storage.snapshots import Damaged, DataChanged
from gcnkit.training.tasks.base import Task

TOLERANCE = {"float32": 1e-3, "bfloat16": 5e-2}  # Another machine rounds otherwise.
# By Cauchy and Schwarz, Adam's mean squared is at most 52.9 times its mean square.
MOMENT_RATIO = 60
UNDERFLOW = 1e-30

_OTHER_SCORES = "its weights don't give the scores that it records"


def check_train_state(task: Task, recipe: Recipe, train_state: TrainState) -> None:
    best = train_state.best_weights
    last = train_state.last_weights
    _check_moments(train_state)
    is_last_best = train_state.best_epoch == len(train_state.history)
    if is_last_best and not all(torch.equal(best[name], last[name]) for name in best):
        raise Damaged("its two copies of the weights differ")
    loss = train_state.best_merit[0 if recipe.optimization.by_loss else 1]
    check_weights(task, recipe, best, train_state.history[train_state.best_epoch - 1], loss)
    if is_last_best:
        return
    try:
        check_weights(task, recipe, last, train_state.history[-1])
    except DataChanged:  # The best weights have just vouched for the data.
        raise Damaged(_OTHER_SCORES) from None


def check_weights(
    task: Task,
    recipe: Recipe,
    weights: dict[str, Tensor],
    epoch: Epoch,
    negated_loss: float | None = None,
) -> None:
    """Evaluate as training did after ``epoch``. The loss is that of the validation rows."""
    network = task.build_network(recipe).to(task.device)
    shapes = {name: value.shape for name, value in network.state_dict().items()}
    if shapes != {name: value.shape for name, value in weights.items()}:
        raise Damaged("its weights don't fit its recipe")
    network.load_state_dict(weights)
    alone = replace(task, context=RunContext())  # Other processes take no part in this.
    strategy = alone.make_strategy(network, recipe, TrainState())
    objective = strategy.objective
    precision = recipe.optimization.precision
    with strategy.setting():
        with computing_in(precision, task.device):
            strategy.prepare(epoch.epoch)
            logits = strategy.logits()
        figures = objective.epoch_figures(logits).tolist()
        found, merit = objective.epoch_scores(figures)
    tolerance = TOLERANCE[precision]
    if negated_loss is not None and not _is_close(merit[1], negated_loss, tolerance):
        raise Damaged(_OTHER_SCORES)
    # A collection's training scores come from its steps, during which the weights changed.
    if not task.scores_training_in_steps and not _agree(found["train"], epoch.train, tolerance):
        raise Damaged(_OTHER_SCORES)
    if not _agree(found["valid"], epoch.valid, tolerance):
        raise Damaged(_OTHER_SCORES)
    if not _agree(found["test"], epoch.test, tolerance):
        raise DataChanged


def _check_moments(train_state: TrainState) -> None:
    counts = {float(steps) for _, _, steps in train_state.moments.values()}
    is_possible = len(counts) == 1 and len(train_state.history) <= min(counts) < math.inf
    for mean, square, _ in train_state.moments.values():
        is_bounded = mean.double() ** 2 <= MOMENT_RATIO * square.double() + UNDERFLOW
        is_possible &= bool((is_bounded & (square >= 0)).all())
    if not is_possible:
        raise Damaged("no training could have left its optimizer in that state")


def _agree(found: Scores, recorded: Scores, tolerance: float) -> bool:
    return all(_is_close(found.get(key, math.nan), recorded[key], tolerance) for key in recorded)


def _is_close(found: float, recorded: float, tolerance: float) -> bool:
    return math.isclose(found, recorded, rel_tol=tolerance, abs_tol=tolerance)
