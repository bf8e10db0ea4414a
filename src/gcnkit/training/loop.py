"""The one training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from gcnkit.errors import GcnkitError
from gcnkit.kernels.cpu.buffers import reusing_buffers
from gcnkit.kernels.launch import taking_the_threads
from gcnkit.nn.stack import Stack
from gcnkit.training.capture import Captured
from gcnkit.training.optimizer import Adam, Moments
from gcnkit.training.recipes import Recipe
from gcnkit.training.scores import Scores
from gcnkit.training.whole_graph import WholeGraph


@dataclass(frozen=True)
class Epoch:
    """A training step, and then an evaluation of every node. Epochs count from 1."""

    epoch: int
    loss: float
    seconds: float
    train: Scores
    valid: Scores
    test: Scores


class Diverged(GcnkitError):
    """The loss is no longer a number."""


@dataclass
class Course:
    """A training so far: enough to go on with it, and to end as an unbroken one would."""

    history: list[Epoch] = field(default_factory=list)
    best_epoch: int = 0
    best_merit: tuple[float, float] = -math.inf, -math.inf
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    last_weights: dict[str, Tensor] = field(default_factory=dict)
    moments: Moments = field(default_factory=dict)


Watcher = Callable[[Epoch], bool | None]  # Told of each epoch. True stops the training.


@reusing_buffers()
@taking_the_threads()
def train(
    network: Stack, recipe: Recipe, steps: WholeGraph, course: Course, watch: Watcher
) -> None:
    """Go on with ``course``, and leave the network as it was at the best epoch."""
    optimizer, task, history = Adam(recipe, network, course.moments), steps.task, course.history
    if history:
        network.load_state_dict(course.last_weights)

    def step_and_evaluate() -> Tensor:
        loss = steps.loss()
        loss.backward()
        optimizer.step()
        return torch.cat([loss.detach().double()[None], task.figures(steps.logits())])

    run = Captured(step_and_evaluate, steps.device) if steps.is_captured else step_and_evaluate
    for epoch in range(len(history) + 1, recipe.epochs + 1):
        start = time.perf_counter()
        steps.prepare(epoch)
        loss, *figures = run().tolist()
        scores, merit = task.quick_scores(figures)
        if not math.isfinite(loss + sum(merit)):
            raise Diverged(
                f"The loss became NaN or infinite in epoch {epoch}, so training stopped.\n"
                f"Try a smaller --lr than {recipe.lr:g}, features and weights of a smaller size, "
                "or another --normalization."
            )
        merit = merit[::-1] if recipe.by_loss else merit
        if merit > course.best_merit:
            course.best_merit, course.best_epoch, course.best_weights = merit, epoch, _copy(network)
        history.append(Epoch(epoch, loss, time.perf_counter() - start, **scores))
        if watch(history[-1]) or recipe.is_exhausted(epoch, course.best_epoch):
            break
    course.last_weights = _copy(network)
    network.load_state_dict(course.best_weights)


def _copy(network: Stack) -> dict[str, Tensor]:
    return {name: value.clone() for name, value in network.state_dict().items()}
