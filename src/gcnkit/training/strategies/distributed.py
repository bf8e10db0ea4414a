"""Training on several processes.

The leader does all that one process would. For each trial it deals out the graph, so the others
need no files, and can't have other data or settings than it has.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import torch

from gcnkit.errors import InputError, quote
from gcnkit.nn.conv.protocol import has_inner_batch_norm
from gcnkit.runtime.process_group import ProcessGroup
from gcnkit.training.loop import Diverged, Strategy, train
from gcnkit.training.strategies.full_batch import FullBatch
from gcnkit.training.strategies.orders import Order, pack_order, unpack_order
from gcnkit.training.strategies.shards import Shard
from gcnkit.training.strategies.shared_sampling import SharedSampling


def lead(processes: ProcessGroup, order: Order, shards: Iterator[Shard]) -> Strategy:
    """Set the others to work, and return the leader's own strategy."""
    if has_inner_batch_norm(order.network) and not order.recipe.optimization.batch_size:
        raise InputError(
            f"The {quote(order.recipe.architecture.layer)} layer has a BatchNorm of its own, "
            "which would see only one process's nodes.\n"
            "Train it in one process, or pass --batch-size."
        )
    processes.hand_out(pack_order(order, shard) for shard in islice(shards, processes.size - 1))
    (own,) = shards
    return _begin(processes, order, own)


def dismiss(processes: ProcessGroup) -> None:
    processes.hand_out([None] * (processes.size - 1))


def serve(processes: ProcessGroup, device: torch.device) -> None:
    """Follow the leader's orders until it has no more."""
    while (parcel := processes.receive()) is not None:
        order, shard = unpack_order(parcel)
        order.network.to(device)
        strategy = _begin(processes, order, shard)
        del parcel, shard  # The strategy has what it needs of them, in another form.
        with suppress(Diverged):  # The leader has met that too, and decides what follows.
            optimization = order.recipe.optimization
            state = order.train_state
            train(order.network, optimization, strategy, state, lambda epoch: None)
        del strategy


def _begin(processes: ProcessGroup, order: Order, shard: Shard) -> Strategy:
    processes.meet()
    if order.recipe.optimization.batch_size:
        return SharedSampling(order.network, order.recipe, shard, processes, order.seed)
    return FullBatch(order.network, order.recipe, shard.among(processes), order.seed)
