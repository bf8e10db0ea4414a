"""How a database's rows hang together in time: when each can be known, and whose past it is."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from gcnkit.data.database.records import DANGLING, Database
from gcnkit.data.relational.plan import Reference
from gcnkit.graph.timeline import Timeline


class Links:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._event_times: dict[str, np.ndarray] = {}
        self._timelines: dict[tuple[Reference, ...], Timeline] = {}

    def target_of(self, reference: Reference) -> str:
        return self.database.tables[reference.table].schema.references[reference.column]

    def parents_by(self, reference: Reference) -> np.ndarray:
        return self.database.tables[reference.table].parents[reference.column]

    def references_from(self, table: str) -> list[Reference]:
        return [Reference(table, name) for name in self.database.tables[table].schema.references]

    def references_to(self, table: str) -> Iterator[Reference]:
        for name in self.database.tables:
            yield from (r for r in self.references_from(name) if self.target_of(r) == table)

    def has_own_time(self, table: str) -> bool:
        return self.database.tables[table].times is not None

    def has_time(self, table: str) -> bool:
        """Whether it has one of its own, or points by any route at a table that has."""
        return any(map(self.has_own_time, self.reach_from(table)))

    def reach_from(self, table: str) -> set[str]:
        """The table, and all that its references lead to."""
        reached, waiting = {table}, [table]
        while waiting:
            targets = {self.target_of(r) for r in self.references_from(waiting.pop())}
            waiting += targets - reached
            reached |= targets
        return reached

    def exist_at(self, table: str, rows: np.ndarray, moments: np.ndarray) -> np.ndarray:
        """Which of ``rows`` are rows at all, and are no later than their moment."""
        exists = rows >= 0
        times = self.database.tables[table].times
        if times is not None:
            exists[exists] = ~(times[rows[exists]] > moments[exists])
        return exists

    def event_times(self, table: str) -> np.ndarray:
        """From when each row counts among its parents' children. A blank time is -inf.

        A row of a table without times, such as an order's item, is as late as the latest row that
        it points at: otherwise a product would know its future orders by their items. If that row
        is missing, it is +inf, so that deleting a later row changes nothing.
        """
        if table not in self._event_times:
            self._settle_event_times()
        return self._event_times[table]

    def timeline(self, path: tuple[Reference, ...]) -> Timeline:
        """The rows at the end of ``path``, each as late as the latest row on its way up."""
        if path not in self._timelines:
            times = self.event_times(path[-1].table)
            owners = self.parents_by(path[-1])
            for step in reversed(path[:-1]):
                times = np.maximum(times, _take(self.event_times(step.table), owners, np.inf))
                owners = _take(self.parents_by(step), owners, -1)
            count = len(self.database.tables[self.target_of(path[0])])
            self._timelines[path] = Timeline.of(owners, times, count)
        return self._timelines[path]

    def _settle_event_times(self) -> None:
        times = {}
        for name, table in self.database.tables.items():
            own = np.full(len(table), np.nan) if table.times is None else table.times
            times[name] = np.where(np.isnan(own), -np.inf, own)
        inheriting = [
            reference
            for name in self.database.tables
            if not self.has_own_time(name)
            for reference in self.references_from(name)
            if self.target_of(reference) != name and self.has_time(self.target_of(reference))
        ]
        for _ in {reference.table for reference in inheriting}:  # No chain of tables is longer.
            for reference in inheriting:
                parents = self.parents_by(reference)
                inherited = _take(times[self.target_of(reference)], parents, -np.inf)
                inherited[parents == DANGLING] = np.inf
                np.maximum(times[reference.table], inherited, out=times[reference.table])
        self._event_times = times


def _take(values: np.ndarray, rows: np.ndarray, missing: float) -> np.ndarray:
    """``values[rows]``, with ``missing`` for a negative row."""
    return np.append(values, np.array(missing, values.dtype))[np.maximum(rows, -1)]
