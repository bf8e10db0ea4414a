"""Training one recipe, and judging it on the validation rows."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch

from gcnkit.data import limits
from gcnkit.data.matrices import Matrix
from gcnkit.data.split import sample
from gcnkit.graph import Adjacency
from gcnkit.training.loop import Course, Watcher, train
from gcnkit.training.predictor import Pass, Predictor, Region
from gcnkit.training.readout import Readout
from gcnkit.training.recipes import Recipe, build_network
from gcnkit.training.scores import Scores, scores, squared_errors
from gcnkit.training.smoothing import Smoothing, spreading, starting_shares
from gcnkit.training.tasks import Task
from gcnkit.training.whole_graph import WholeGraph

SMOOTHING_WEIGHTS, SMOOTHING_STEPS = (0.3, 0.6, 0.85), (1, 2, 4, 8)
MOST_ALONE = {"train": 50_000, "valid": 10_000, "test": 5000}  # Rows, for a network without edges.


@dataclass(frozen=True, eq=False)
class Problem:
    adjacency: Adjacency
    features: Matrix
    task: Task
    seed: int
    device: torch.device
    featureless: bool  # The features only tell the nodes apart.
    favour_rare: bool

    def alone(self, rows: np.ndarray) -> Problem:
        """Only these rows, which are all that a network without edges needs."""
        nothing, task = Adjacency.from_edges([], [], len(rows)), self.task.take(rows)
        return replace(self, adjacency=nothing, features=self.features[rows], task=task)

    def logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        if predictor.recipe.edges:
            return self.run(predictor).logits().cpu().numpy()[rows]
        return self.alone(rows).run(predictor).logits().cpu().numpy()

    def run(self, predictor: Predictor) -> Pass:
        return Pass(predictor, self.task, Region.whole(self.adjacency, self.features), self.device)

    def judge(self, logits: np.ndarray) -> Judged:
        """Calibrate the logits of the validation rows, and score them."""
        readout, truth = self.task.fit_readout(logits, self.favour_rare), self.task.truth("valid")
        answers = self.task.answers(logits, readout)
        return Judged(readout, scores(truth, answers), squared_errors(truth, answers))

    def memory(self, recipe: Recipe) -> int:
        """A low estimate: each layer's output and a gradient, and Adam's copies of the weights."""
        outputs = self.task.width
        width = recipe.hidden if recipe.layers > 1 else outputs
        values = self.adjacency.num_nodes * (recipe.layers * width + 3 * outputs)
        weights = (self.features.shape[1] + max(recipe.layers - 2, 0) * width + outputs) * width
        return 4 * (values + 5 * weights)


@dataclass(frozen=True, eq=False)
class Judged:
    readout: Readout
    scores: Scores
    errors: np.ndarray  # Of each validation row.

    def beats(self, other: Judged, deviations: float = 0.0) -> bool:
        """Whether the error is lower, by more than this many standard errors of the difference."""
        gains = other.errors - self.errors
        return bool(gains.mean() > deviations * gains.std() / np.sqrt(len(gains)))


@dataclass(frozen=True, eq=False)
class Trial:
    predictor: Predictor
    course: Course
    valid: Judged

    @property
    def recipe(self) -> Recipe:
        return self.predictor.recipe


def run_trial(
    problem: Problem, recipe: Recipe, watch: Watcher, shorter: Trial | None = None
) -> Trial:
    """``shorter`` is a trial of this recipe that stopped sooner. Its epochs aren't run again."""
    used, rows = problem, problem.task.rows
    course = deepcopy(shorter.course) if shorter else Course()
    for epoch in course.history:
        watch(epoch)
    if not recipe.edges:
        used = problem.alone(np.concatenate([sample(rows[p], n) for p, n in MOST_ALONE.items()]))
    if problem.device.type == "cpu":
        limits.check_memory(
            "Training", used.memory(recipe), "Use a smaller --hidden, fewer --layers"
        )
    shape, seed = (problem.features.shape[1], problem.task.width), problem.seed
    network = build_network(recipe, *shape, seed).to(problem.device)
    steps = WholeGraph(network, recipe, used.adjacency, used.features, used.task, seed)
    train(network, recipe, steps, course, watch)
    del steps
    return judged_trial(problem, Predictor(network.cpu(), recipe), course)


def judged_trial(problem: Problem, raw: Predictor, course: Course) -> Trial:
    valid = problem.judge(problem.logits(raw, problem.task.rows["valid"]))
    return Trial(replace(raw, readout=valid.readout), course, valid)


def smoothed(problem: Problem, trial: Trial, deviations: float) -> Trial:
    """The trial with the best smoothing, if that beats it by ``deviations``."""
    task, run = problem.task, problem.run(trial.predictor)
    hints, graphs = torch.from_numpy(task.hints()).to(problem.device), run.graphs(len(task.split))
    start, best = starting_shares(task, run.logits(), hints), trial
    for weight in SMOOTHING_WEIGHTS:
        found = islice(spreading(start, graphs, weight), max(SMOOTHING_STEPS))
        before = best
        for steps, shares in enumerate(found, 1):
            if steps in SMOOTHING_STEPS:
                valid = problem.judge(task.logits(shares.cpu()[task.rows["valid"]]).numpy())
                if valid.beats(best.valid):
                    smoothing = Smoothing(weight, steps)
                    predictor = replace(trial.predictor, smoothing=smoothing, readout=valid.readout)
                    best = replace(trial, predictor=predictor, valid=valid)
        if best is before:
            break
    return best if best.valid.beats(trial.valid, deviations) else trial
