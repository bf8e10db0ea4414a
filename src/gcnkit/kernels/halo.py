"""One process's rows of a square matrix whose nodes are shared out among several."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from gcnkit.kernels.csr import Csr
from gcnkit.kernels.listed_edges import ListedEdges
from gcnkit.kernels.owners import Owners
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

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.learned or self.after.learned:
            raise ValueError("no gradient reaches the weights of edges that processes share")

    @staticmethod
    def of(rows: Csr, cuts: np.ndarray, processes: ProcessGroup) -> HaloCsr:
        """Process k holds the nodes from ``cuts[k]`` on. ``rows`` has all nodes' columns."""
        first, end = cuts[processes.rank : processes.rank + 2]
        count = rows.shape[0]
        columns = rows.pattern.columns
        inside = (columns >= first) & (columns < end)
        needed, places = np.unique(columns[~inside], return_inverse=True)
        picks, sent, received, _ = Owners(processes, cuts).ask(needed)
        own = _renumber_columns(rows, inside, columns[inside] - first, count)
        ones = own.values.new_ones(len(picks))
        return HaloCsr(
            own.pattern,
            own.values,
            rows.symmetric,
            processes=processes,
            before=Csr.of_entries(np.arange(len(picks)), picks, ones, (len(picks), count)),
            after=_renumber_columns(rows, ~inside, places, len(needed)),
            sent=sent,
            received=received,
        )

    @cached_property
    def gathering(self) -> HaloCsr:
        """Its product with x is this process's rows of x, and below them those that arrive."""
        count, arriving = self.after.shape
        own = np.arange(count)
        others = np.arange(arriving)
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
        parts = [edges for edges in (self.pattern.edges, self.after.pattern.edges) if edges]
        edges = ListedEdges.concatenate(parts) if parts else None
        return Csr.of_entries(rows, columns, values, (count, count + arriving), edges=edges)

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


def _renumber_columns(matrix: Csr, keep: np.ndarray, columns: np.ndarray, width: int) -> Csr:
    """The entries of the mask ``keep``, in these ``columns``."""
    rows = matrix.pattern.rows()[keep]
    values = matrix.values[torch.from_numpy(keep)]
    edges = matrix.pattern.edges_at(keep)
    return Csr.of_entries(rows, columns, values, (matrix.shape[0], width), edges=edges)
