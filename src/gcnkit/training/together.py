"""Training on several processes.

The leader does all that one process would. For each trial it deals out the graph, so the others
need no files, and can't have other data or settings than it has.
"""

from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import islice

import torch

from gcnkit.kernels.team import Team
from gcnkit.nn.stack import Stack
from gcnkit.training.loop import Course, Diverged, train
from gcnkit.training.recipes import Recipe
from gcnkit.training.shares import Share
from gcnkit.training.whole_graph import WholeGraph


@dataclass(frozen=True, eq=False)
class Order:
    network: Stack
    recipe: Recipe
    seed: int
    course: Course
    share: Share | None = None


def lead(team: Team, order: Order, shares: Iterator[Share]) -> WholeGraph:
    """Set the others to work, and return the leader's own steps."""
    sent = replace(order, network=deepcopy(order.network).cpu(), course=order.course.on_cpu())
    team.hand_out(replace(sent, share=share) for share in islice(shares, team.size - 1))
    (own,) = shares
    return _steps(team, replace(order, share=own))


def dismiss(team: Team) -> None:
    team.hand_out([None] * (team.size - 1))


def serve(team: Team, device: torch.device) -> None:
    """Follow the leader's orders until it has no more."""
    while (order := team.receive()) is not None:
        order.network.to(device)
        steps, order = _steps(team, order), replace(order, share=None)
        with suppress(Diverged):  # The leader has met that too, and decides what follows.
            train(order.network, order.recipe, steps, order.course, lambda epoch: None)
        del steps


def _steps(team: Team, order: Order) -> WholeGraph:
    assert order.share is not None
    team.meet()
    return WholeGraph(order.network, order.recipe, order.share.among(team), order.seed)
