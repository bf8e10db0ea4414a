"""Training on several processes.

The leader does all that one process would. For each trial it deals out the graph, so the others
need no files, and can't have other data or settings than it has.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import torch

from gcnkit.runtime.process_group import ProcessGroup
from gcnkit.training.loop import Diverged, train
from gcnkit.training.strategies.full_batch import FullBatch
from gcnkit.training.strategies.orders import Order, pack_order, unpack_order
from gcnkit.training.strategies.shards import Shard


def lead(processes: ProcessGroup, order: Order, shares: Iterator[Shard]) -> FullBatch:
    """Set the others to work, and return the leader's own steps."""
    processes.hand_out(pack_order(order, share) for share in islice(shares, processes.size - 1))
    (own,) = shares
    return _begin_steps(processes, order, own)


def dismiss(processes: ProcessGroup) -> None:
    processes.hand_out([None] * (processes.size - 1))


def serve(processes: ProcessGroup, device: torch.device) -> None:
    """Follow the leader's orders until it has no more."""
    while (parcel := processes.receive()) is not None:
        order, share = unpack_order(parcel)
        order.network.to(device)
        steps = _begin_steps(processes, order, share)
        del parcel, share  # The steps have what they need of them, in another form.
        with suppress(Diverged):  # The leader has met that too, and decides what follows.
            train(order.network, order.recipe, steps, order.train_state, lambda epoch: None)
        del steps


def _begin_steps(processes: ProcessGroup, order: Order, share: Shard) -> FullBatch:
    processes.meet()
    return FullBatch(order.network, order.recipe, share.among(processes), order.seed)
