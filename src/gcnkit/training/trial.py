"""Training one recipe, and judging it on the validation rows."""

from copy import deepcopy
from dataclasses import replace
from functools import partial

from torch import nn

from gcnkit.training.loop import Callback, Epoch, TrainState, train
from gcnkit.training.recipe import Recipe
from gcnkit.training.storage.verification import check_train_state
from gcnkit.training.tasks.base import Task, Trial


def run_trial(
    task: Task, recipe: Recipe, callback: Callback, shorter: Trial | None = None
) -> Trial:
    """``shorter`` is a trial of this recipe that stopped sooner. Its epochs aren't run again."""
    context = task.context
    checkpoints = task.context.checkpoints
    recipe, state = _find_start(task, recipe, shorter)
    for epoch in state.history:
        callback(epoch)
    network = task.build_network(recipe).to(task.device)
    epochs_saved = len(state.history)

    def save_and_call_back(epoch: Epoch) -> bool:
        nonlocal epochs_saved
        # After Ctrl-C this comes before all else, as a launcher may soon kill the process.
        if checkpoints and (context.is_interrupted or checkpoints.is_due_after(epoch)):
            checkpoints.write(recipe, replace(state, last_weights=network.state_dict()))
            epochs_saved = epoch.epoch
        return bool(callback(epoch)) or context.is_interrupted

    strategy = task.make_strategy(network, recipe, state)
    train(network, recipe.optimization, strategy, state, save_and_call_back)
    del strategy  # Its copies of the graph and the features would stay through validation.
    is_ahead = len(state.history) > epochs_saved
    if checkpoints and is_ahead and (checkpoints.is_begun or context.is_interrupted):
        checkpoints.write(recipe, state)
    return validate_trial(task, recipe, network.cpu(), state)


def validate_trial(task: Task, recipe: Recipe, network: nn.Module, state: TrainState) -> Trial:
    uncalibrated = recipe.make_predictor(network)
    valid = task.validate(task.inference.logits(uncalibrated, task.objective.rows["valid"]))
    return Trial(
        recipe, uncalibrated.with_postprocessing(calibration=valid.calibration), state, valid
    )


def _find_start(task: Task, asked: Recipe, shorter: Trial | None) -> tuple[Recipe, TrainState]:
    checkpoints = task.context.checkpoints
    # A resumed trial keeps its way of training, however much memory is free by now.
    if checkpoints and (stored := checkpoints.begin(asked, partial(check_train_state, task))):
        return stored
    recipe = task.finalise_recipe(asked)
    if shorter and shorter.recipe.optimization.batch_size == recipe.optimization.batch_size:
        return recipe, deepcopy(shorter.train_state)
    return recipe, TrainState()
