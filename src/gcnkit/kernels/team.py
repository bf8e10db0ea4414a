"""The processes that train one model together, on ``torch.distributed``."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from gcnkit.errors import GcnkitError

# A process that dies closes its connections, which the others notice at once. These limits are
# for a machine that falls silent: within an epoch, and while the leader reads or scores.
IN_STEP, BETWEEN_TRIALS = timedelta(minutes=10), timedelta(hours=12)


@dataclass(frozen=True, eq=False)
class Team:
    """Every process must call the same methods in the same order. Process 0 leads."""

    rank: int = 0
    size: int = 1
    patient: Any = None  # The process group that waits for long.

    def total(self, values: Tensor) -> Tensor:
        """The sum over the processes. No gradient passes through the others' values."""
        if self.size == 1:
            return values
        values = values.detach().clone()
        with _contact():
            dist.all_reduce(values)
        return values

    def joined(self, rows: Tensor) -> Tensor:
        """Every process's rows, one after another."""
        if self.size == 1:
            return rows
        sent = [len(rows)] * self.size
        return self.exchange(torch.cat([rows] * self.size), sent, self.counts(sent))

    def counts(self, sent: list[int]) -> list[int]:
        """How many rows this process will receive from each, if it sends them these many."""
        return self.exchange(torch.tensor(sent), [1] * self.size, [1] * self.size).tolist()

    def exchange(self, rows: Tensor, sent: list[int], received: list[int]) -> Tensor:
        out = rows.new_empty(sum(received), *rows.shape[1:])
        with _contact():
            dist.all_to_all_single(out, rows.contiguous(), received, sent)
        return out

    def hand_out(self, orders: Iterable[Any]) -> None:
        """The leader gives each of the others, in turn, what it gets from `receive`."""
        for rank, order in enumerate(orders, 1):
            with _contact():
                dist.send_object_list([order], rank, self.patient)

    def receive(self) -> Any:
        box = [None]
        with _contact():
            dist.recv_object_list(box, 0, self.patient)
        return box[0]

    def meet(self) -> None:
        with _contact():
            dist.barrier(self.patient)


ALONE = Team()


def is_launched() -> bool:
    """Whether ``torchrun``, or a launcher like it, has started this process as one of several."""
    named = all(name in os.environ for name in ("RANK", "WORLD_SIZE", "MASTER_ADDR"))
    return named and os.environ["WORLD_SIZE"] != "1"


@contextmanager
def joining(device: torch.device) -> Iterator[Team]:
    if device.type == "cuda":
        torch.cuda.set_device(device)
    with _contact():
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        dist.init_process_group(backend, timeout=IN_STEP)
        patient = dist.new_group(backend="gloo", timeout=BETWEEN_TRIALS)
    yield Team(dist.get_rank(), dist.get_world_size(), patient)
    dist.destroy_process_group()  # Not after an error, where it might wait for a lost process.


@contextmanager
def _contact() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        cause = str(error).splitlines()[0].rpartition("] ")[2].partition(". ")[0]
        raise GcnkitError(
            f"Another process has stopped, or can't be reached ({cause}).\n"
            "See its messages, and then start all of them again with --resume."
        ) from None
