"""The one training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from gcnkit.errors import GcnkitError
from gcnkit.kernels.cpu.buffers import reusing_buffers
from gcnkit.kernels.launch import taking_the_threads
from gcnkit.nn.stack import Stack
from gcnkit.training.capture import Captured
from gcnkit.training.optimizer import Adam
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


Watcher = Callable[[Epoch], bool | None]  # Told of each epoch. True stops the training.


@reusing_buffers()
@taking_the_threads()
def train(
    network: Stack, recipe: Recipe, steps: WholeGraph, watch: Watcher
) -> tuple[list[Epoch], int]:
    """Train, and leave the network as it was at the best epoch. Returns the history and that."""
    optimizer, task = Adam(recipe, network), steps.task

    def step_and_evaluate() -> Tensor:
        loss = steps.loss()
        loss.backward()
        optimizer.step()
        return torch.cat([loss.detach().double()[None], task.figures(steps.logits())])

    run = Captured(step_and_evaluate, steps.device) if steps.is_captured else step_and_evaluate
    history: list[Epoch] = []
    best_merit, best_epoch, best_state = (-math.inf, -math.inf), 0, {}
    for epoch in range(1, recipe.epochs + 1):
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
        if merit > best_merit:
            best_merit, best_epoch = merit, epoch
            best_state = {name: value.clone() for name, value in network.state_dict().items()}
        history.append(Epoch(epoch, loss, time.perf_counter() - start, **scores))
        if watch(history[-1]) or recipe.is_exhausted(epoch, best_epoch):
            break
    network.load_state_dict(best_state)
    return history, best_epoch
