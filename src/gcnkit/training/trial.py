"""Training one recipe, and judging it on the validation rows."""

from copy import deepcopy
from dataclasses import replace
from functools import partial

from gcnkit.training.loop import Course, Epoch, Watcher, train
from gcnkit.training.predictor import Predictor
from gcnkit.training.problem import Problem, Trial
from gcnkit.training.recipes import Recipe
from gcnkit.training.verification import check_course


def run_trial(
    problem: Problem, recipe: Recipe, watch: Watcher, shorter: Trial | None = None
) -> Trial:
    """``shorter`` is a trial of this recipe that stopped sooner. Its epochs aren't run again."""
    control, checkpoints = problem.control, problem.control.checkpoints
    # A resumed trial keeps its way of training, however much memory is free by now.
    if stored := checkpoints and checkpoints.begin(recipe, partial(check_course, problem)):
        recipe, course = stored
    else:
        recipe = problem.affordable(recipe)
        goes_on = shorter and shorter.recipe.batch_size == recipe.batch_size
        course = deepcopy(shorter.course) if shorter and goes_on else Course()
    for epoch in course.history:
        watch(epoch)
    network = problem.network(recipe).to(problem.device)
    epochs_saved = len(course.history)

    def watch_and_save(epoch: Epoch) -> bool:
        nonlocal epochs_saved
        # After Ctrl-C this comes before all else, as a launcher may soon kill the process.
        if checkpoints and (control.is_interrupted or checkpoints.is_due_after(epoch)):
            checkpoints.write(recipe, replace(course, last_weights=network.state_dict()))
            epochs_saved = epoch.epoch
        return bool(watch(epoch)) or control.is_interrupted

    train(network, recipe, problem.steps(network, recipe, course), course, watch_and_save)
    is_ahead = len(course.history) > epochs_saved
    if checkpoints and is_ahead and (checkpoints.is_begun or control.is_interrupted):
        checkpoints.write(recipe, course)
    return judged_trial(problem, Predictor(network.cpu(), recipe), course)


def judged_trial(problem: Problem, raw: Predictor, course: Course) -> Trial:
    valid = problem.judge(problem.logits(raw, problem.task.rows["valid"]))
    return Trial(replace(raw, readout=valid.readout), course, valid)
