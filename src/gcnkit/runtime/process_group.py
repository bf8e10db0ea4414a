"""The processes that train one model together, on ``torch.distributed``."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from gcnkit.errors import GcnkitError
from gcnkit.runtime import parcels

# A process that dies closes its connections, which the others notice at once. These limits are
# for a machine that falls silent: within an epoch, and while the leader reads or scores.
IN_STEP = timedelta(minutes=10)
BETWEEN_TRIALS = timedelta(hours=12)

_RESTART = "See its messages, and then start all of them again with --resume."


@dataclass(frozen=True, eq=False)
class ProcessGroup:
    """Every process must call the same methods in the same order. Process 0 leads."""

    rank: int = 0
    size: int = 1
    patient: Any = None  # The process group that waits for long.
    uses_nccl: bool = False  # Without it, a GPU's tensors travel by way of the host.

    def total(self, values: Tensor) -> Tensor:
        """The sum over the processes. No gradient passes through the others' values."""
        if self.size == 1:
            return values
        sums = self._stage(values.detach()).clone()
        with explaining_lost_contact():
            dist.all_reduce(sums)
        return sums.to(values.device)

    def count(self, own: int) -> int:
        """The sum of a whole number over the processes."""
        if self.size == 1:
            return int(own)
        return int(self.total(torch.tensor(int(own), device="cpu")))

    def gather_rows(self, rows: Tensor) -> Tensor:
        """Every process's rows, one after another."""
        if self.size == 1:
            return rows
        sent = [len(rows)] * self.size
        return self.exchange(torch.cat([rows] * self.size), sent, self.counts(sent))

    def counts(self, sent: list[int]) -> list[int]:
        """How many rows this process will receive from each, if it sends them these many."""
        one_each = [1] * self.size
        return self.exchange(torch.tensor(sent, device="cpu"), one_each, one_each).tolist()

    def exchange(self, rows: Tensor, sent: list[int], received: list[int]) -> Tensor:
        staged = self._stage(rows).contiguous()
        out = staged.new_empty(sum(received), *rows.shape[1:])
        with explaining_lost_contact():
            dist.all_to_all_single(out, staged, received, sent)
        return out.to(rows.device)

    def hand_out(self, orders: Iterable[Any]) -> None:
        """The leader gives each of the others, in turn, what it gets from `receive`.

        An order is made of JSON's values, tensors and NumPy arrays.
        """
        for rank, order in enumerate(orders, 1):
            for message in parcels.pack(order):
                with explaining_lost_contact():
                    dist.send(message, rank, self.patient)

    def receive(self) -> Any:
        def fill(tensor: Tensor) -> None:
            with explaining_lost_contact():
                dist.recv(tensor, 0, self.patient)

        return parcels.unpack(fill)

    def meet(self) -> None:
        with explaining_lost_contact():
            dist.barrier(self.patient)

    def _stage(self, tensor: Tensor) -> Tensor:
        return tensor if self.uses_nccl else tensor.cpu()


SINGLE_PROCESS = ProcessGroup()


@contextmanager
def explaining_lost_contact(remedy: str = _RESTART) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except RuntimeError as error:
        cause = str(error).partition("\n")[0].rpartition("] ")[2].partition(". ")[0]
        raise GcnkitError(
            f"Another process has stopped, or can't be reached ({cause}).\n{remedy}"
        ) from None
