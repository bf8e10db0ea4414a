"""The one training loop."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from gcnkit.errors import GcnkitError
from gcnkit.metrics.scores import Scores
from gcnkit.nn.conv.protocol import may_draw_random_numbers
from gcnkit.objectives import Objective
from gcnkit.runtime.seeding import seed_generators
from gcnkit.training.optimizer import Adam, Moments
from gcnkit.training.recipe import Optimization, Precision
from gcnkit.training.strategies.capture import Captured


class Strategy(Protocol):
    """Where an epoch's steps come from."""

    objective: Objective
    device: torch.device
    seed: int
    is_captured: bool  # Whether an epoch is replayed as a CUDA graph.

    def setting(self) -> AbstractContextManager[Any]:
        """What the whole training runs within."""

    def prepare(self, epoch: int) -> None: ...

    def losses(self) -> Iterator[Tensor]:
        """Each step's loss. The weights have changed by the time that the next is asked for."""

    def logits(self) -> Tensor:
        """Of the objective's rows."""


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

    def on_cpu(self) -> TrainState:
        return replace(
            self,
            best_weights={name: value.cpu() for name, value in self.best_weights.items()},
            last_weights={name: value.cpu() for name, value in self.last_weights.items()},
            moments={
                name: (mean.cpu(), square.cpu(), steps.cpu())
                for name, (mean, square, steps) in self.moments.items()
            },
        )


Callback = Callable[[Epoch], bool | None]  # Told of each epoch. True stops the training.


def train(
    network: nn.Module,
    optimization: Optimization,
    strategy: Strategy,
    state: TrainState,
    callback: Callback,
) -> None:
    """Go on from ``state``, and leave the network as it was at the best epoch."""
    with strategy.setting():
        _run_epochs(network, optimization, strategy, state, callback)
    state.last_weights = _copy_weights(network)
    network.load_state_dict(state.best_weights)


def computing_in(precision: Precision, device: torch.device) -> AbstractContextManager[Any]:
    if precision == "float32":
        return nullcontext()
    return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)


def _run_epochs(
    network: nn.Module,
    optimization: Optimization,
    strategy: Strategy,
    state: TrainState,
    callback: Callback,
) -> None:
    optimizer = Adam(optimization, network, state.moments)
    objective = strategy.objective
    history = state.history
    if history:
        network.load_state_dict(state.last_weights)
        if optimization.is_exhausted(len(history), state.best_epoch):
            return

    def run_epoch() -> Tensor:
        return _step_and_evaluate(strategy, optimizer, optimization.precision)

    run = Captured(run_epoch, strategy.device) if strategy.is_captured else run_epoch
    is_random = may_draw_random_numbers(network)
    for epoch in range(len(history) + 1, optimization.epochs + 1):
        start = time.perf_counter()
        with computing_in(optimization.precision, strategy.device):
            strategy.prepare(epoch)
        optimizer.lr = optimization.lr_at(epoch)
        with _seed_epoch(strategy, epoch) if is_random else nullcontext():
            loss, *figures = run().tolist()
        scores, merit = objective.epoch_scores(figures)
        if not math.isfinite(loss + sum(merit)):
            raise Diverged(
                f"The loss became NaN or infinite in epoch {epoch}, so training stopped.\n"
                f"Try a smaller --lr than {optimization.lr:g}, features and weights of a smaller "
                "size, or another --normalization."
            )
        if optimization.by_loss or objective.goes_by_loss:
            merit = merit[::-1]
        if merit > state.best_merit:
            state.best_merit = merit
            state.best_epoch = epoch
            state.best_weights = _copy_weights(network)
        history.append(Epoch(epoch, loss, time.perf_counter() - start, **scores))
        is_stopped = objective.processes.count(bool(callback(history[-1])))
        if is_stopped or optimization.is_exhausted(epoch, state.best_epoch):
            break


def _seed_epoch(strategy: Strategy, epoch: int) -> AbstractContextManager[None]:
    """Each epoch has its own seed, so a resumed run draws what an unbroken one would."""
    seeds = np.random.SeedSequence(
        [strategy.seed, epoch], spawn_key=[strategy.objective.processes.rank]
    )
    return seed_generators(int(seeds.generate_state(1)[0]), strategy.device)


def _step_and_evaluate(strategy: Strategy, optimizer: Adam, precision: Precision) -> Tensor:
    """The epoch's mean loss, and then the objective's figures."""
    processes = strategy.objective.processes
    steps = strategy.losses()
    losses = []
    while True:
        with computing_in(precision, strategy.device):
            loss = next(steps, None)
        if loss is None:
            break
        loss.backward()
        optimizer.step(processes)
        losses.append(loss.detach())
    mean_loss = processes.total(torch.stack(losses).mean(0, keepdim=True))
    with computing_in(precision, strategy.device):
        logits = strategy.logits()
    return torch.cat([mean_loss.double(), strategy.objective.epoch_figures(logits)])


def _copy_weights(network: nn.Module) -> dict[str, Tensor]:
    return {name: value.clone() for name, value in network.state_dict().items()}
