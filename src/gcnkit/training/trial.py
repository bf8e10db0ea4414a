"""Training one recipe, and judging it on the validation rows."""

from copy import deepcopy
from dataclasses import replace

from gcnkit.training.loop import Course, Epoch, Watcher, train
from gcnkit.training.predictor import Predictor
from gcnkit.training.problem import Problem, Trial
from gcnkit.training.recipes import Recipe


def run_trial(
    problem: Problem, recipe: Recipe, watch: Watcher, shorter: Trial | None = None
) -> Trial:
    """``shorter`` is a trial of this recipe that stopped sooner. Its epochs aren't run again."""
    control, saved = problem.control, problem.control.checkpoints
    # A resumed trial keeps its way of training, however much memory is free by now.
    if stored := saved and saved.begin(recipe):
        recipe, course = stored
    else:
        recipe = problem.affordable(recipe)
        goes_on = shorter and shorter.recipe.batch_size == recipe.batch_size
        course = deepcopy(shorter.course) if shorter and goes_on else Course()
    for epoch in course.history:
        watch(epoch)
    network, known = problem.network(recipe).to(problem.device), len(course.history)

    def watch_and_save(epoch: Epoch) -> bool:
        if saved and saved.is_due:
            saved.write(recipe, replace(course, last_weights=network.state_dict()))
        return bool(watch(epoch)) or control.is_interrupted

    train(network, recipe, problem.steps(network, recipe, course), course, watch_and_save)
    if saved and len(course.history) > known and (saved.is_begun or control.is_interrupted):
        saved.write(recipe, course)
    return judged_trial(problem, Predictor(network.cpu(), recipe), course)


def judged_trial(problem: Problem, raw: Predictor, course: Course) -> Trial:
    valid = problem.judge(problem.logits(raw, problem.task.rows["valid"]))
    return Trial(replace(raw, readout=valid.readout), course, valid)
