"""Training one recipe, and judging it on the validation rows."""

from copy import deepcopy
from dataclasses import replace

from gcnkit.data import limits
from gcnkit.training.loop import Course, Watcher, train
from gcnkit.training.predictor import Predictor
from gcnkit.training.problem import Problem, Trial
from gcnkit.training.recipes import Recipe


def run_trial(
    problem: Problem, recipe: Recipe, watch: Watcher, shorter: Trial | None = None
) -> Trial:
    """``shorter`` is a trial of this recipe that stopped sooner. Its epochs aren't run again."""
    course = deepcopy(shorter.course) if shorter else Course()
    for epoch in course.history:
        watch(epoch)
    if problem.device.type == "cpu":
        remedy = "Use a smaller --hidden, fewer --layers"
        limits.check_memory("Training", problem.memory(recipe), remedy)
    network = problem.network(recipe).to(problem.device)
    train(network, recipe, problem.steps(network, recipe), course, watch)
    return judged_trial(problem, Predictor(network.cpu(), recipe), course)


def judged_trial(problem: Problem, raw: Predictor, course: Course) -> Trial:
    valid = problem.judge(problem.logits(raw, problem.task.rows["valid"]))
    return Trial(replace(raw, readout=valid.readout), course, valid)
