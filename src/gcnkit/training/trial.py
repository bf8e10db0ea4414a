"""Training one recipe, and judging it on the validation rows."""

from copy import deepcopy
from dataclasses import replace
from functools import partial

from gcnkit.inference.predictor import Predictor
from gcnkit.training.loop import Callback, Epoch, TrainState, train
from gcnkit.training.recipe import Recipe
from gcnkit.training.storage.verification import check_train_state
from gcnkit.training.tasks.base import Task, Trial


def run_trial(
    task: Task, recipe: Recipe, callback: Callback, shorter: Trial | None = None
) -> Trial:
    """``shorter`` is a trial of this recipe that stopped sooner. Its epochs aren't run again."""
    context, checkpoints = task.context, task.context.checkpoints
    # A resumed trial keeps its way of training, however much memory is free by now.
    if stored := checkpoints and checkpoints.begin(recipe, partial(check_train_state, task)):
        recipe, train_state = stored
    else:
        recipe = task.affordable(recipe)
        goes_on = shorter and shorter.recipe.batch_size == recipe.batch_size
        train_state = deepcopy(shorter.train_state) if shorter and goes_on else TrainState()
    for epoch in train_state.history:
        callback(epoch)
    network = task.network(recipe).to(task.device)
    epochs_saved = len(train_state.history)

    def watch_and_save(epoch: Epoch) -> bool:
        nonlocal epochs_saved
        # After Ctrl-C this comes before all else, as a launcher may soon kill the process.
        if checkpoints and (context.is_interrupted or checkpoints.is_due_after(epoch)):
            checkpoints.write(recipe, replace(train_state, last_weights=network.state_dict()))
            epochs_saved = epoch.epoch
        return bool(callback(epoch)) or context.is_interrupted

    train(network, recipe, task.steps(network, recipe, train_state), train_state, watch_and_save)
    is_ahead = len(train_state.history) > epochs_saved
    if checkpoints and is_ahead and (checkpoints.is_begun or context.is_interrupted):
        checkpoints.write(recipe, train_state)
    return judged_trial(task, Predictor(network.cpu(), recipe), train_state)


def judged_trial(task: Task, raw: Predictor, train_state: TrainState) -> Trial:
    valid = task.judge(task.logits(raw, task.objective.rows["valid"]))
    return Trial(replace(raw, calibration=valid.calibration), train_state, valid)
