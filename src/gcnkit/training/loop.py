"""The one training loop."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor, nn

from gcnkit.errors import GcnkitError
from gcnkit.metrics.scores import Scores
from gcnkit.objectives import Objective
from gcnkit.training.optimizer import Adam, Moments
from gcnkit.training.recipe import Recipe
from gcnkit.training.strategies.capture import Captured


class Strategy(Protocol):
    """Where an epoch's steps come from."""

    objective: Objective
    device: torch.device
    is_captured: bool  # Whether an epoch is replayed as a CUDA graph.

    def setting(self) -> AbstractContextManager[Any]:
        """What the whole training runs within."""

    def prepare(self, epoch: int) -> None: ...

    def losses(self) -> Iterator[Tensor]:
        """Each step's loss. The weights have changed by the time that the next is asked for."""

    def logits(self) -> Tensor:
        """Of the task's rows."""


@dataclass(frozen=True)
class Epoch:
    """A pass over the training rows, and then an evaluation. Epochs count from 1."""

    epoch: int
    loss: float
    seconds: float
    train: Scores
    valid: Scores
    test: Scores


class Diverged(GcnkitError):
    """The loss is no longer a number."""


@dataclass
class TrainState:
    """A training so far: enough to go on with it, and to end as an unbroken one would."""

    history: list[Epoch] = field(default_factory=list)
    best_epoch: int = 0
    best_merit: tuple[float, float] = -math.inf, -math.inf
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    last_weights: dict[str, Tensor] = field(default_factory=dict)
    moments: Moments = field(default_factory=dict)

    def on_cpu(self) -> "TrainState":
        best, last = (
            {k: v.cpu() for k, v in w.items()} for w in (self.best_weights, self.last_weights)
        )
        moments = {k: (a.cpu(), b.cpu(), c.cpu()) for k, (a, b, c) in self.moments.items()}
        return replace(self, best_weights=best, last_weights=last, moments=moments)


Result = TypeVar("Result")
Callback = Callable[[Epoch], bool | None]  # Told of each epoch. True stops the training.


def train(
    network: nn.Module, recipe: Recipe, steps: Strategy, train_state: TrainState, callback: Callback
) -> None:
    """Go on with ``train_state``, and leave the network as it was at the best epoch."""
    with steps.setting():
        _run_epochs(network, recipe, steps, train_state, callback)
    train_state.last_weights = _copy(network)
    network.load_state_dict(train_state.best_weights)


def _run_epochs(
    network: nn.Module, recipe: Recipe, steps: Strategy, train_state: TrainState, callback: Callback
) -> None:
    optimizer, objective, history = (
        Adam(recipe, network, train_state.moments),
        steps.objective,
        train_state.history,
    )
    if history:
        network.load_state_dict(train_state.last_weights)
        if recipe.is_exhausted(len(history), train_state.best_epoch):
            return

    def cast(compute: Callable[[], Result]) -> Result:
        if recipe.precision == "float32":
            return compute()
        with torch.autocast(steps.device.type, torch.bfloat16, cache_enabled=False):
            return compute()

    def step_and_evaluate() -> Tensor:
        coming, losses = steps.losses(), []
        while (loss := cast(lambda: next(coming, None))) is not None:
            loss.backward()
            optimizer.step(objective.processes)
            losses.append(loss.detach())
        mean = objective.processes.total(torch.stack(losses).mean(0, keepdim=True))
        return torch.cat([mean.double(), objective.figures(cast(steps.logits))])

    run = Captured(step_and_evaluate, steps.device) if steps.is_captured else step_and_evaluate
    for epoch in range(len(history) + 1, recipe.epochs + 1):
        start = time.perf_counter()
        cast(partial(steps.prepare, epoch))
        optimizer.lr = recipe.lr_at(epoch)
        loss, *figures = run().tolist()
        scores, merit = objective.quick_scores(figures)
        if not math.isfinite(loss + sum(merit)):
            raise Diverged(
                f"The loss became NaN or infinite in epoch {epoch}, so training stopped.\n"
                f"Try a smaller --lr than {recipe.lr:g}, features and weights of a smaller size, "
                "or another --normalization."
            )
        merit = merit[::-1] if recipe.by_loss else merit
        if merit > train_state.best_merit:
            train_state.best_merit, train_state.best_epoch, train_state.best_weights = (
                merit,
                epoch,
                _copy(network),
            )
        history.append(Epoch(epoch, loss, time.perf_counter() - start, **scores))
        stops = objective.processes.count(bool(callback(history[-1])))
        if stops or recipe.is_exhausted(epoch, train_state.best_epoch):
            break


def _copy(network: nn.Module) -> dict[str, Tensor]:
    return {name: value.clone() for name, value in network.state_dict().items()}
