"""One process's rows of a square matrix whose nodes are shared out among several."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from gcnkit.kernels.csr import Csr
from gcnkit.runtime.process_group import ProcessGroup


@dataclass(frozen=True, eq=False, kw_only=True)
class HaloCsr(Csr):
    """Its product with x is ``own @ x + after @ exchange(before @ x)``.

    As a `Csr` it is ``own``, the entries among this process's nodes. ``before`` picks the rows
    that others need, and ``after`` weighs those that arrive. The transpose has the same form.
    """

    processes: ProcessGroup
    before: Csr
    after: Csr
    sent: list[int]
    received: list[int]

    @staticmethod
    def of(rows: Csr, cuts: np.ndarray, processes: ProcessGroup) -> HaloCsr:
        """Process k holds the nodes from ``cuts[k]`` on. ``rows`` has all nodes' columns."""
        (first, end), count = cuts[processes.rank : processes.rank + 2], rows.shape[0]
        ends, columns = rows.pattern.rows(), rows.pattern.columns
        inside = (columns >= first) & (columns < end)
        needed, places = np.unique(columns[~inside], return_inverse=True)
        received = np.diff(needed.searchsorted(cuts)).tolist()
        sent = processes.counts(received)
        picks = processes.exchange(torch.from_numpy(needed), received, sent).numpy() - first
        near, far = (rows.values[torch.from_numpy(keep)] for keep in (inside, ~inside))
        own = Csr.of_entries(ends[inside], columns[inside] - first, near, (count, count))
        ones = near.new_ones(len(picks))
        return HaloCsr(
            own.pattern,
            own.values,
            rows.symmetric,
            processes=processes,
            before=Csr.of_entries(np.arange(len(picks)), picks, ones, (len(picks), count)),
            after=Csr.of_entries(ends[~inside], places, far, (count, len(needed))),
            sent=sent,
            received=received,
        )

    @cached_property
    def gathering(self) -> HaloCsr:
        """Its product with x is this process's rows of x, and below them those that arrive."""
        count, arriving = self.after.shape
        own, others = np.arange(count), np.arange(arriving)
        ones = self.values.new_ones
        kept = Csr.of_entries(own, own, ones(count), (count + arriving, count))
        below = Csr.of_entries(count + others, others, ones(arriving), (count + arriving, arriving))
        return replace(self, pattern=kept.pattern, values=kept.values, symmetric=False, after=below)

    @cached_property
    def gathered(self) -> Csr:
        """All the entries as a plain matrix, with a column for each row of `gathering`."""
        count, arriving = self.after.shape
        rows = np.append(self.pattern.rows(), self.after.pattern.rows())
        columns = np.append(self.pattern.columns, count + self.after.pattern.columns)
        values = torch.cat([self.values, self.after.values])
        return Csr.of_entries(rows, columns, values, (count, count + arriving))

    @cached_property
    def _constant_transpose(self) -> Csr:
        own = self._flip()
        return HaloCsr(
            own.pattern,
            own.values,
            processes=self.processes,
            before=self.after.transposed,
            after=self.before.transposed,
            sent=self.received,
            received=self.sent,
        )
