"""Making a plan from the schema, and from the rows that training may know of."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from gcnkit.data.relational.convolution import Convolver
from gcnkit.data.relational.meanings import list_meanings
from gcnkit.data.relational.plan import History, Neighbours, Query, Reference, Window
from gcnkit.data.relational.tables import TableEncoder
from gcnkit.data.splits.parts import sample

MOST_HOPS, MOST_FEATURES = 3, 1500  # A further hop is taken only while the features stay within.
MOST_LOOKUPS = 2  # Hops from an event to the rows that it points at.
SAMPLED_EVENTS = 5000
RARE, TOO_RARE = 0.1, 0.005  # Shares of events in which a feature differs from its usual value.
MOST_MAJOR, MOST_MINOR = 48, 192
FEW_MINOR = 64  # Up to so many are also kept of the last event.
MOST_SEQUENCES = 4
STICKY = 0.8  # The share of an owner's events that point where its previous one does.
RECENT_LINKS, MOST_LINKS = 8, 64
LABEL_HOPS, MOST_LABEL_ROUTES = 4, 16

Hop = tuple[Reference | None, str | None, str]  # As in `Neighbours`, and the table that it reaches.


@dataclass(frozen=True)
class Clock:
    until: float  # The last moment of training. No later row has a say in the plan.
    step: float  # The horizon, or what stands for it. Windows are multiples of it.
    season: float | None = None  # A period with which the labels recur.


class Planner:
    def __init__(
        self, convolver: Convolver, encoders: Mapping[str, TableEncoder], clock: Clock
    ) -> None:
        self._convolver = convolver
        self._links = convolver.links
        self._encoders = encoders
        self._clock = clock
        # Deeper plans ask the same things again and again.
        self._sort_features = cache(self._sort_features)  # type: ignore[method-assign]
        self._share_at_once = cache(self._share_at_once)  # type: ignore[method-assign]
        self._count_links = cache(self._count_links)  # type: ignore[method-assign]

    def plan(self, entity: str) -> Query:
        """With as many hops as fit."""
        query = self._ask(entity, hops=1, is_entity=True)
        for hops in range(2, MOST_HOPS + 1):
            deeper = self._ask(entity, hops, is_entity=True)
            if len(self._meanings(deeper)) > MOST_FEATURES:
                break
            query = deeper
        return query

    def plan_label_routes(self, entity: str, width: int) -> list[Query]:
        """The shortest routes from the entities back to them. Each ends in ``width`` features."""
        routes: list[list[Hop]] = []
        frontier: list[list[Hop]] = [[]]
        for _ in range(LABEL_HOPS):
            frontier = [
                [*route, hop]
                for route in frontier[: 4 * MOST_LABEL_ROUTES]
                for hop in self._list_label_hops(route[-1][2] if route else entity)
            ]
            routes += [route for route in frontier if route[-1][2] == entity]
            frontier = [route for route in frontier if route[-1][2] != entity or len(route) == 1]
        return [self._chain(entity, route, width) for route in routes[:MOST_LABEL_ROUTES]]

    def _ask(
        self,
        table: str,
        hops: int,
        is_entity: bool = False,
        with_features: bool = True,
    ) -> Query:
        histories = [self._plan_history(path, is_entity) for path in self._list_paths(table)]
        if is_entity:
            histories = self._choose_sequences(histories)
        neighbours = []
        for through, column, target in self._list_hops(table) if hops else ():
            if through is None:
                query = self._ask(target, hops - 1)
                neighbours.append(Neighbours(None, column, query))
            elif not self._links.has_own_time(through.table):
                query = self._ask(target, hops - 1)
                neighbours.append(Neighbours(through, column, query, self._count_links(through)))
            elif is_entity and (asked := self._ask(target, 0, with_features=False)).histories:
                # Their own columns come with the events that point at them.
                last = 1 if self._is_sticky(through, column) else RECENT_LINKS
                neighbours.append(Neighbours(through, column, asked, last))
        features = self._all_features(table) if with_features else ()
        age = with_features and self._links.has_own_time(table)
        return Query(table, features, age, tuple(histories), tuple(neighbours))

    def _list_paths(self, table: str) -> Iterator[tuple[Reference, ...]]:
        """To the children, and to those grandchildren that aren't encoded with their parents."""
        for down in self._links.references_to(table):
            yield (down,)
            for further in self._links.references_to(down.table):
                is_apart = (
                    not self._links.has_time(down.table) or self._share_at_once(further) < 0.99
                )
                if further != down and is_apart and self._links.has_time(further.table):
                    yield down, further

    def _list_hops(self, table: str) -> Iterator[Hop]:
        """To the parents, and through each table of links to its other ends."""
        for up in self._links.references_from(table):
            yield None, up.column, self._links.target_of(up)
        reached_by_events = set()
        for down in sorted(self._links.references_to(table), key=self._count_seen, reverse=True):
            for up in self._links.references_from(down.table):
                target = self._links.target_of(up)
                if up == down:
                    continue
                if self._links.has_own_time(down.table):
                    if target in reached_by_events or not self._outlasts_its_children(target):
                        continue
                    reached_by_events.add(target)
                yield down, up.column, target

    def _list_label_hops(self, table: str) -> Iterator[Hop]:
        for up in self._links.references_from(table):
            yield None, up.column, self._links.target_of(up)
        for down in self._links.references_to(table):
            others = [up for up in self._links.references_from(down.table) if up != down]
            if self._links.database.tables[down.table].schema.key or not others:
                yield down, None, down.table
            for up in others:
                yield down, up.column, self._links.target_of(up)

    def _chain(self, table: str, route: list[Hop], width: int) -> Query:
        if not route:
            return Query(table, tuple(range(width)))
        through, column, target = route[0]
        hop = Neighbours(through, column, self._chain(target, route[1:], width))
        return Query(table, neighbours=(hop,))

    def _plan_history(self, path: tuple[Reference, ...], is_near: bool) -> History:
        table = path[-1].table
        # What a direct table of links points at is asked as a neighbour instead.
        looks_up = len(path) > 1 or self._links.has_own_time(table)
        event = self._plan_event(path[-1], looks_up, with_children=True)
        major, minor, summed = self._sort_features(event)
        if not self._links.has_time(table):
            window = Window(is_full=True, has_sums=True)
            return History(path, event, (window,), major, minor, summed, has_times=False)
        step = self._clock.step
        if not is_near:
            windows = [Window(last=1), Window(step), Window(4 * step, is_full=True), Window()]
            return History(path, event, tuple(windows), major, minor[:FEW_MINOR])
        windows = [
            Window(last=1, is_full=len(minor) <= FEW_MINOR),
            Window(last=3),
            Window(last=10),
            Window(step, has_sums=True),
            Window(3 * step, is_full=True, has_sums=True),
            Window(12 * step, has_sums=True),
            Window(is_full=True),
        ]
        if season := self._clock.season:  # What came next, one season ago.
            windows += [Window(season - k * step, season - (k + 2) * step) for k in (-2, 0, 2, 4)]
        return History(
            path, event, tuple(w for w in windows if w.lag >= 0), major, minor, summed, step=step
        )

    def _plan_event(self, reference: Reference, looks_up: bool, with_children: bool) -> Query:
        """Its own columns, those of the rows that it points at, and of those that come with it."""
        table = reference.table
        lookups = self._plan_lookups(table, MOST_LOOKUPS if looks_up else 0, reference)
        histories = []
        for down in self._links.references_to(table) if with_children else ():
            if self._links.has_time(table) and self._share_at_once(down) > 0.5:
                child = self._plan_event(down, looks_up=True, with_children=False)
                window = Window(is_full=True, has_sums=True)
                histories.append(
                    History((down,), child, (window,), *self._sort_features(child), False)
                )
        return Query(table, self._all_features(table), False, tuple(histories), lookups)

    def _plan_lookups(
        self, table: str, hops: int, skipped: Reference | None = None
    ) -> tuple[Neighbours, ...]:
        lookups = []
        for up in self._links.references_from(table) if hops else ():
            target = self._links.target_of(up)
            if up != skipped:
                further = self._plan_lookups(target, hops - 1)
                has_age = self._links.has_own_time(target)
                query = Query(target, self._all_features(target), has_age, neighbours=further)
                lookups.append(Neighbours(None, up.column, query))
        return tuple(lookups)

    def _sort_features(
        self, event: Query
    ) -> tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]:
        """The major features, the minor ones, and the amounts that are worth summing."""
        rows = sample(self._list_seen(event.table), SAMPLED_EVENTS)
        if not len(rows):
            return (), (), ()
        x = self._convolver.answer(event, rows, self._links.event_times(event.table)[rows])
        meanings = self._meanings(event)
        variety = np.array([_measure_variety(column) for column in x.T])
        is_amount = np.array([meaning.is_amount for meaning in meanings], bool)
        distance = np.array([len(meaning.route) for meaning in meanings])
        is_own = distance == 1
        is_major = (is_own & (variety >= RARE)) | (is_amount & (distance <= 2))
        useful = np.flatnonzero(variety >= TOO_RARE)
        ranked = useful[np.lexsort((-variety[useful], distance[useful], ~is_amount[useful]))]
        major = ranked[is_major[ranked]][:MOST_MAJOR]
        minor = ranked[~np.isin(ranked, major)][:MOST_MINOR]
        return tuple(major.tolist()), tuple(minor.tolist()), tuple(major[is_amount[major]].tolist())

    def _choose_sequences(self, histories: list[History]) -> list[History]:
        timed = [history for history in histories if history.has_times]
        timed.sort(key=lambda history: (len(history.path), -self._count_seen(history.path[-1])))
        return [replace(h, is_sequence=h in timed[:MOST_SEQUENCES]) for h in histories]

    def _share_at_once(self, reference: Reference) -> float:
        """The share of the rows that are no later than the row that they point at."""
        rows = self._list_seen(reference.table)
        parents = self._links.parents_by(reference)[rows]
        parent_times = self._links.event_times(self._links.target_of(reference))
        rows = rows[parents >= 0]
        parent_times = parent_times[parents[parents >= 0]]
        is_seen = parent_times <= self._clock.until
        at_once = self._links.event_times(reference.table)[rows] <= parent_times
        return float(at_once[is_seen].mean()) if is_seen.any() else 0.0

    def _outlasts_its_children(self, table: str) -> bool:
        """A team has news after my last race for it. The race has none."""
        return any(self._share_at_once(down) <= 0.5 for down in self._links.references_to(table))

    def _is_sticky(self, through: Reference, column: str | None) -> bool:
        timeline = self._links.timeline((through,))
        events = timeline.events[timeline.times <= self._clock.until]
        owners = self._links.parents_by(through)[events]
        targets = self._links.parents_by(Reference(through.table, str(column)))[events]
        stays = (targets[1:] == targets[:-1])[owners[1:] == owners[:-1]]
        return bool(len(stays) and stays.mean() >= STICKY)

    def _count_links(self, through: Reference) -> int | None:
        """How many of its last links a row follows. None is all, as where times don't matter."""
        if not self._links.database.has_times:
            return None
        owners = self._links.parents_by(through)[self._list_seen(through.table)]
        busiest = np.bincount(owners[owners >= 0]).max(initial=0)
        return MOST_LINKS if busiest > MOST_LINKS else None

    def _list_seen(self, table: str) -> np.ndarray:
        return np.flatnonzero(self._links.event_times(table) <= self._clock.until)

    def _count_seen(self, reference: Reference) -> int:
        return len(self._list_seen(reference.table))

    def _all_features(self, table: str) -> tuple[int, ...]:
        return tuple(range(len(self._encoders[table].block_of_features)))

    def _meanings(self, query: Query) -> list:
        return list_meanings(query, self._encoders, self._links.database.has_dates)


def _measure_variety(values: np.ndarray) -> float:
    """The share of the values that differ from the commonest. NaN is a value too."""
    return 1 - np.unique(values, return_counts=True)[1].max() / len(values)
