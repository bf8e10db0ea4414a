"""Balancing an aggregation: no segment of work is longer than `LONGEST` entries.

A longer row is cut up, and its segments' sums are added, in order, by a further pass.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gcnkit.kernels.csr import Pattern
from gcnkit.kernels.resident import resident
from gcnkit.kernels.segments import cut_rows, starts_of

LONGEST = 64
# A program takes as long as its longest segment, so segments are sorted by size. That is done
# within windows, or neighbouring nodes would no longer find each other's rows in cache.
WINDOW = 2048


class Pass(NamedTuple):
    """Segments, as `sparse.aggregate` takes them, and how many of them give a partial sum."""

    firsts: Tensor
    sizes: Tensor
    targets: Tensor
    partials: int


@resident
def passes(pattern: Pattern, device: torch.device) -> list[Pass]:
    """The first pass reads the matrix's entries, and each later one the partial sums before it."""
    found: list[Pass] = []
    starts = pattern.starts
    rows = np.arange(pattern.shape[0])
    while len(rows):
        bounds, firsts = cut_rows(starts, LONGEST)
        counts = np.diff(firsts)
        sizes = np.diff(bounds)
        targets = rows.repeat(counts)
        partial = (counts > 1).repeat(counts)
        partials = int(partial.sum())
        targets[partial] = -1 - np.arange(partials)
        order = np.lexsort((-sizes, np.arange(len(sizes)) // WINDOW))
        arrays = bounds[order], sizes[order].astype(np.int32), targets[order].astype(np.int32)
        first, size, target = (torch.from_numpy(array).to(device) for array in arrays)
        found.append(Pass(first, size, target, partials))
        starts = starts_of(counts[counts > 1])
        rows = rows[counts > 1]
    return found
