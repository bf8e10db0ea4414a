"""Fetching rows of a matrix whose rows are shared out among several processes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.kernels.segments import starts_of
from gcnkit.runtime.process_group import ProcessGroup


class Requests(NamedTuple):
    picks: np.ndarray  # This process's rows that are asked for, by one process after another.
    sent: list[int]
    received: list[int]
    places: np.ndarray  # Where each wanted row is among those that arrive.


@dataclass(frozen=True, eq=False)
class Owners:
    """Process k holds the rows from ``cuts[k]`` on. All fetch at once, and so serve each other."""

    processes: ProcessGroup
    cuts: np.ndarray

    def fetch_dense(self, own: Tensor, nodes: np.ndarray) -> Tensor:
        picks, sent, received, places = self.ask(nodes)
        rows = own.index_select(0, torch.from_numpy(picks))
        arrived = self.processes.exchange(rows, sent, received)
        return arrived.index_select(0, torch.from_numpy(places))

    def fetch_sparse(self, own: Csr, nodes: np.ndarray) -> tuple[Csr, np.ndarray]:
        """A matrix with the nodes' rows, and which of them each node has."""
        own.pattern.check_merged("Fetching rows from another process")
        exchange, (picks, sent, received, places) = self.processes.exchange, self.ask(nodes)
        starts, slots = own.pattern.slots_of(picks)
        lengths = exchange(torch.from_numpy(np.diff(starts)), sent, received).numpy()
        new_starts = starts_of(lengths)
        sizes = [
            np.diff(each[starts_of(np.array(counts))]).tolist()
            for each, counts in ((starts, sent), (new_starts, received))
        ]
        columns = exchange(torch.from_numpy(own.pattern.columns[slots]), *sizes).numpy()
        values = exchange(own.values[torch.from_numpy(slots)], *sizes)
        if (lengths < 0).any() or ((columns < 0) | (columns >= own.shape[1])).any():
            raise ValueError("another process sent entries that lie outside the matrix")
        return Csr(Pattern(new_starts, columns, (len(nodes), own.shape[1])), values), places

    def ask(self, nodes: np.ndarray) -> Requests:
        """Tell each node's owner that its row is wanted here, and learn what the others want."""
        order = np.argsort(nodes)
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        received = np.diff(nodes[order].searchsorted(self.cuts)).tolist()
        sent = self.processes.counts(received)
        picks = self.processes.exchange(torch.from_numpy(nodes[order]), received, sent).numpy()
        return Requests(picks - self.cuts[self.processes.rank], sent, received, places)
