"""Training on several processes.

The leader does all that one process would. For each trial it deals out the graph, so the others
need no files, and can't have other data or settings than it has.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import torch

from gcnkit.kernels.team import Team
from gcnkit.training.loop import Diverged, train
from gcnkit.training.orders import Order, pack_order, unpack_order
from gcnkit.training.shares import Share
from gcnkit.training.whole_graph import WholeGraph


def lead(team: Team, order: Order, shares: Iterator[Share]) -> WholeGraph:
    """Set the others to work, and return the leader's own steps."""
    team.hand_out(pack_order(order, share) for share in islice(shares, team.size - 1))
    (own,) = shares
    return _begin_steps(team, order, own)


def dismiss(team: Team) -> None:
    team.hand_out([None] * (team.size - 1))


def serve(team: Team, device: torch.device) -> None:
    """Follow the leader's orders until it has no more."""
    while (parcel := team.receive()) is not None:
        order, share = unpack_order(parcel)
        order.network.to(device)
        steps = _begin_steps(team, order, share)
        del parcel, share  # The steps have what they need of them, in another form.
        with suppress(Diverged):  # The leader has met that too, and decides what follows.
            train(order.network, order.recipe, steps, order.course, lambda epoch: None)
        del steps


def _begin_steps(team: Team, order: Order, share: Share) -> WholeGraph:
    team.meet()
    return WholeGraph(order.network, order.recipe, share.among(team), order.seed)
