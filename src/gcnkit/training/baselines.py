"""What a model should beat: a constant, the features alone, and the graph alone."""

from dataclasses import replace
from itertools import islice

import numpy as np
import torch

from gcnkit.training.auto import Attempt, starts
from gcnkit.training.recipes import Recipe
from gcnkit.training.scores import Answers
from gcnkit.training.smoothing import spreading
from gcnkit.training.trial import Judged, Problem, Trial

PROPAGATION_STEPS, PROPAGATION_WEIGHT = (1, 2, 4, 8, 16), 0.9


def constant(problem: Problem, count: int) -> Answers:
    """The training rows' mean, or their commonest class."""
    task = problem.task
    logits = task.logits(torch.from_numpy(task.prior)[None]).numpy()
    return task.answers(logits, task.plain_readout).take(np.zeros(count, int))


def features_only(problem: Problem, attempt: Attempt) -> Trial | None:
    """A linear model, or a network with a hidden layer if that clearly wins on validation."""
    if problem.featureless:
        return None
    x, rows = problem.features, len(problem.task.rows["train"])
    decay, wide = min(1 / rows, 5e-3), starts(problem)[0].drop_input
    linear = Recipe(1, 1, 200, dropout=0, lr=0.05, weight_decay=decay, patience=30, edges=False)
    linear = replace(linear, by_loss=True)  # A score would favour a lucky epoch of a simple model.
    # BatchNorm copes with a matrix that is given unscaled, but overfits one that is wide.
    network = replace(linear, layers=2, hidden=64, dropout=0.5 if wide else 0.2, lr=0.02)
    network = replace(network, batch_norm=isinstance(x, np.ndarray) and not wide)
    simple, rich = attempt(linear), attempt(network)
    return simple if simple and not (rich and rich.valid.beats(simple.valid, 1)) else rich


def label_propagation(problem: Problem, rows: np.ndarray) -> Answers:
    """The training labels spread along the edges, for as many steps as are best on validation."""
    task, adjacency = problem.task, problem.adjacency
    graphs = adjacency.partition("direction") if adjacency.directed else [adjacency.normalized()]
    hints, prior = torch.from_numpy(task.hints()).to(problem.device), torch.from_numpy(task.prior)
    found = islice(spreading(hints, graphs, PROPAGATION_WEIGHT), max(PROPAGATION_STEPS))
    best: tuple[Judged, np.ndarray] | None = None
    for steps, spread in enumerate(found, 1):
        if steps in PROPAGATION_STEPS:
            # The last column says how much was heard. A node that heard nothing gets the prior.
            heard = (spread.cpu()[some] for some in (task.rows["valid"], rows))
            valid, asked = (task.logits(prior + h[:, :-1] / (h[:, -1:] + 1e-20)) for h in heard)
            judged = problem.judge(valid.numpy())
            best = (judged, asked.numpy()) if not best or judged.beats(best[0]) else best
    assert best is not None
    return task.answers(best[1], best[0].readout)
