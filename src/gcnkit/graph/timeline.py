"""Events by their owner and in order of time, so that an owner's past is a prefix of its row."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gcnkit.kernels.cpu.graph import windows
from gcnkit.kernels.csr import Pattern
from gcnkit.kernels.launch import chunks, launch
from gcnkit.kernels.listed_edges import ListedEdges


@dataclass(frozen=True, eq=False)
class Timeline:
    """A *slot* is a place in ``events``. An owner's events of one time stay as they were listed."""

    starts: np.ndarray  # Each owner's first slot.
    events: np.ndarray
    times: np.ndarray  # Of each slot.
    num_events: int

    @staticmethod
    def of(owners: np.ndarray, times: np.ndarray, num_owners: int) -> Timeline:
        """An event whose owner is negative, or whose time is +inf, is left out."""
        events = np.flatnonzero((owners >= 0) & (times < np.inf))
        edges = ListedEdges.of(len(events), times[events])
        pattern, _ = Pattern.of_entries(owners[events], events, (num_owners, len(owners)), edges)
        return Timeline(pattern.starts, pattern.columns, times[pattern.columns], len(owners))

    def find_ends(self, owners: np.ndarray, moments: np.ndarray) -> np.ndarray:
        """For each owner, the slot after its last event up to the moment."""
        if owners.shape != moments.shape:
            raise ValueError(f"{owners.shape} owners got {moments.shape} moments")
        if len(owners) and not 0 <= owners.min() <= owners.max() < len(self.starts) - 1:
            raise IndexError("an owner is not in the timeline")
        ends = np.empty(len(owners), np.int64)
        owners = np.ascontiguousarray(owners, np.int64)
        moments = np.ascontiguousarray(moments, np.float64)
        windows.find_ends(self.starts, self.times, owners, moments, ends)
        return ends

    def sum_ranges(
        self,
        x: np.ndarray,
        columns: np.ndarray,
        owners: np.ndarray,
        firsts: np.ndarray,
        ends: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Of some columns of the events' features x, over slots of these owners: sums and counts.

        NaN is passed over. It is quickest where the ranges are sorted by owner and time.
        """
        bounds = np.column_stack([self.starts[owners], firsts, ends]).astype(np.int64)
        if (np.diff(bounds) < 0).any() or (ends > self.starts[owners + 1]).any():
            raise IndexError("a range is outside its owner's slots")
        if len(x) != self.num_events or not np.isin(columns, np.arange(x.shape[1])).all():
            raise IndexError(f"features of shape {x.shape} don't fit the timeline or the columns")
        x = np.ascontiguousarray(x, np.float32)
        columns = np.ascontiguousarray(columns, np.int64)
        sums = np.empty((len(owners), len(columns)), np.float32)
        counts = np.empty_like(sums)
        events_each = len(self.events) // max(len(owners), 1) + 1
        launch(
            lambda lo, hi: windows.sum_ranges(
                lo, hi, self.events, x, columns, bounds, sums, counts
            ),
            chunks(len(owners), 8 * len(columns) * events_each),
        )
        return sums, counts
