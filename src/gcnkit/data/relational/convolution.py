"""Answering a plan's queries, exactly, in time that is linear in the rows and the examples."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import torch

from gcnkit import ops
from gcnkit.data.database.records import DAY
from gcnkit.data.relational.links import Links
from gcnkit.data.relational.plan import (
    RHYTHM,
    USUAL_STEPS,
    YEAR,
    History,
    Neighbours,
    Query,
    Reference,
    Window,
)
from gcnkit.data.relational.tables import days_since
from gcnkit.graph.timeline import Timeline
from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.kernels.segments import ranges, starts_of
from gcnkit.runtime import resources, scratch

BLOCK_ROWS = 2**17  # Events that are encoded at once.
LINK_BYTES = 60  # For each pair of a question and a neighbour.


@dataclass(frozen=True, eq=False)
class Features:
    """A table's own, and which of them are dates."""

    values: np.ndarray
    is_date: np.ndarray


class Convolver:
    def __init__(self, links: Links, features: Mapping[str, Features]) -> None:
        self.links = links
        self._features = features
        self._events: dict[Query, np.ndarray] = {}
        self._time_unit = DAY if links.database.has_dates else 1

    def answer(self, query: Query, rows: np.ndarray, moments: np.ndarray) -> np.ndarray:
        """A row of float32 for each. It is NaN where the asked row doesn't exist at the moment."""
        exists = self.links.exist_at(query.table, rows, moments)
        answers, places = self._answer_distinct(query, rows[exists], moments[exists])
        if exists.all():
            return answers[places]
        out = np.full((len(rows), answers.shape[1]), np.nan, np.float32)
        out[exists] = answers[places]
        return out

    def encode_events(self, event: Query) -> np.ndarray:
        """The answer of each row of the table, as of its own time."""
        if event not in self._events:
            times = self.links.event_times(event.table)
            rows = np.arange(len(times))
            width = self.answer(event, rows[:0], times[:0]).shape[1]
            encoded = scratch.large_array((len(rows), width))
            for first in range(0, len(rows), BLOCK_ROWS):
                block = slice(first, first + BLOCK_ROWS)
                encoded[block] = self.answer(event, rows[block], times[block])
            self._events[event] = encoded
        return self._events[event]

    def measure_ages(self, times: np.ndarray, moments: np.ndarray) -> np.ndarray:
        """In days, or in the numbers' own unit. Without a time, there is no age."""
        is_known = np.isfinite(times) & np.isfinite(moments)
        ages = np.subtract(moments, times, out=np.full(len(times), np.nan), where=is_known)
        return ages / self._time_unit

    def _answer_distinct(
        self, query: Query, rows: np.ndarray, moments: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The answers to the distinct questions, and the place of each given one among them."""
        if not self._depends_on_time(query):
            moments = np.zeros(len(rows))
        order = np.lexsort((moments, rows))
        rows = rows[order]
        moments = moments[order]
        is_new = np.ones(len(rows), bool)
        is_new[1:] = (rows[1:] != rows[:-1]) | (moments[1:] != moments[:-1])
        places = np.empty(len(rows), np.int64)
        places[order] = np.cumsum(is_new) - 1
        blocks = list(self._answer_parts(query, rows[is_new], moments[is_new]))
        return np.concatenate(blocks, axis=1, dtype=np.float32), places

    def _depends_on_time(self, query: Query) -> bool:
        tables = query.list_tables()
        has_dates = any(self._features[table].is_date.any() for table in tables)
        return (has_dates and self.links.database.has_dates) or any(
            map(self.links.has_time, tables)
        )

    def _answer_parts(
        self, query: Query, rows: np.ndarray, moments: np.ndarray
    ) -> Iterator[np.ndarray]:
        """In the order of `meanings.list_meanings`."""
        features = self._features[query.table]
        columns = np.array(query.features, np.int64)
        own = features.values[np.ix_(rows, columns)]
        if self.links.database.has_dates:
            dates = features.is_date[columns]
            own[:, dates] = days_since(own[:, dates], moments)
        yield own
        if query.age:
            ages = self.measure_ages(self.links.event_times(query.table)[rows], moments)[:, None]
            yield ages
            if self.links.database.has_dates:
                yield -ages % YEAR
        for history in query.histories:
            yield from self._sum_history(history, rows, moments)
        for hop in query.neighbours:
            yield self._ask_neighbours(query.table, hop, rows, moments)

    def _sum_history(
        self, history: History, rows: np.ndarray, moments: np.ndarray
    ) -> Iterator[np.ndarray]:
        timeline = self.links.timeline(history.path)
        x = self.encode_events(history.event)
        origins = timeline.starts[rows]
        ends = timeline.find_ends(rows, moments)
        if history.has_times:
            times = np.append(timeline.times, np.nan)
            for slots in ends - 1, origins:  # The last event, and the first.
                slots = np.where(ends > origins, slots, -1)
                yield self.measure_ages(times[slots], moments)[:, None]
        if history.step is not None:
            yield from _measure_rhythm(timeline, history.step, rows, moments, ends)
            yield from _find_usual_sums(timeline, x, history, rows, moments)
        for window in history.windows:
            firsts, lasts = _find_bounds(timeline, window, rows, moments, ends)
            if window.last is None:
                yield (lasts - firsts)[:, None]
            columns = np.array(history.major + history.minor if window.is_full else history.major)
            sums, counts = timeline.sum_ranges(x, columns, rows, firsts, lasts)
            yield np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)
            if window.has_sums:
                yield sums[:, [history.major.index(place) for place in history.summed]]

    def _ask_neighbours(
        self, table: str, hop: Neighbours, rows: np.ndarray, moments: np.ndarray
    ) -> np.ndarray:
        if hop.through is None:
            assert hop.column is not None
            parents = self.links.parents_by(Reference(table, hop.column))[rows]
            return self.answer(hop.query, parents, moments)
        timeline = self.links.timeline((hop.through,))
        ends = timeline.find_ends(rows, moments)
        firsts, _ = _find_bounds(timeline, Window(last=hop.last), rows, moments, ends)
        sizes = ends - firsts
        resources.check_memory(f"Following {hop.through.table}", LINK_BYTES * int(sizes.sum()))
        askers = np.arange(len(rows)).repeat(sizes)
        neighbours = timeline.events[ranges(firsts, sizes)]
        if hop.column is not None:
            neighbours = self.links.parents_by(Reference(hop.through.table, hop.column))[neighbours]
        exists = self.links.exist_at(hop.query.table, neighbours, moments[askers])
        askers = askers[exists]
        answers, places = self._answer_distinct(hop.query, neighbours[exists], moments[askers])
        starts = starts_of(np.bincount(askers, minlength=len(rows)))
        pattern = Pattern(starts, places.astype(np.int32), (len(rows), len(answers)))
        return _average(Csr(pattern, torch.ones(len(places), device="cpu")), answers)


def _measure_rhythm(
    timeline: Timeline, step: float, rows: np.ndarray, moments: np.ndarray, ends: np.ndarray
) -> Iterator[np.ndarray]:
    counted, watched = RHYTHM
    for steps in counted:
        yield (ends - timeline.find_ends(rows, moments - steps * step))[:, None]
    active = np.zeros(len(rows))
    for steps in range(1, max(watched) + 1):
        earlier = timeline.find_ends(rows, moments - steps * step)
        active = active + (earlier < ends)
        ends = earlier
        if steps in watched:
            yield active[:, None]


def _find_usual_sums(
    timeline: Timeline, x: np.ndarray, history: History, rows: np.ndarray, moments: np.ndarray
) -> Iterator[np.ndarray]:
    """The median of each amount's sums in the last steps, which one large event doesn't move."""
    assert history.step is not None
    columns = np.array(history.summed, np.int64)
    ends = timeline.find_ends(rows, moments)
    by_step = []
    for steps in range(1, max(USUAL_STEPS) + 1):
        firsts = timeline.find_ends(rows, moments - steps * history.step)
        by_step.append(timeline.sum_ranges(x, columns, rows, firsts, ends)[0])
        ends = firsts
        if steps in USUAL_STEPS:
            yield np.median(by_step, axis=0)


def _find_bounds(
    timeline: Timeline, window: Window, rows: np.ndarray, moments: np.ndarray, ends: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The window's first slot and the one after its last. ``ends`` are those of the whole past."""
    origins = timeline.starts[rows]
    if window.last is not None:
        return np.maximum(ends - window.last, origins), ends
    if window.length is None:
        return origins, ends
    firsts = timeline.find_ends(rows, moments - window.length)
    return firsts, timeline.find_ends(rows, moments - window.lag) if window.lag else ends


def _average(links: Csr, values: np.ndarray) -> np.ndarray:
    """For each row of ``links``, the mean of its columns' values that aren't NaN."""
    if not values.size:
        return np.full((links.shape[0], values.shape[1]), np.nan, np.float32)
    is_known = ~np.isnan(values)
    sums = ops.aggregate(links, torch.from_numpy(np.where(is_known, values, 0)))
    is_known = is_known[:, :1] if is_known.all() else is_known
    counts = ops.aggregate(links, torch.from_numpy(is_known.astype(np.float32)))
    return (sums / counts).numpy()
