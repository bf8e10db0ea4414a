"""A database's encoder: all that turns examples into what the network takes."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np

from gcnkit.data.database.records import Database
from gcnkit.data.records.labels import Labels, Quantities
from gcnkit.data.relational import seasons
from gcnkit.data.relational.convolution import Convolver, Features
from gcnkit.data.relational.links import Links
from gcnkit.data.relational.meanings import Meaning, list_meanings
from gcnkit.data.relational.plan import History, Query
from gcnkit.data.relational.planning import Clock, Planner
from gcnkit.data.relational.tables import TableEncoder, fit_table_encoder
from gcnkit.data.splits.parts import sample
from gcnkit.runtime import resources, scratch

log = logging.getLogger(__name__)

SAMPLED_EXAMPLES = 20_000  # For choosing among the features.
TREND = 0.9  # A feature that follows the time so closely will leave the range that was trained on.
LABEL_FOLDS, MOST_LABEL_COLUMNS = 10, 50
SEQUENCE_FEATURES = 96
BLOCK_NUMBERS = 2**26  # Of the examples that are answered at once.


@dataclass(frozen=True, eq=False)
class KnownLabels:
    """The training examples' labels, which other entities may hear of where there are no times."""

    entities: np.ndarray
    values: np.ndarray  # (examples, columns)

    @staticmethod
    def of(entities: np.ndarray, labels: Labels) -> KnownLabels:
        values = labels.matrix()[:, :MOST_LABEL_COLUMNS]
        if isinstance(labels, Quantities):
            values = (values - values.mean()) / (values.std() or 1)
        else:
            values = np.nan_to_num(values - np.nanmean(values, axis=0))
        return KnownLabels(entities, values.astype(np.float32))

    @staticmethod
    def none(label_width: int) -> KnownLabels:
        return KnownLabels(np.zeros(0, np.int32), np.zeros((0, label_width - 1), np.float32))


@dataclass(frozen=True, eq=False)
class Sequences:
    """Each example's last events of one history, which end before the slot ``ends``."""

    features: np.ndarray  # Of each slot.
    times: np.ndarray
    ends: np.ndarray
    lengths: np.ndarray  # Of each example's whole past.


@dataclass(frozen=True, eq=False)
class Convolved:
    aggregates: np.ndarray  # (examples, features), with NaN where there is nothing to average.
    sequences: list[Sequences]


@dataclass(frozen=True, eq=False)
class DatabaseEncoder:
    tables: dict[str, TableEncoder]
    plan: Query
    kept: list[int]  # The places in its answer that tell training examples apart.
    step: float
    periods: list[float]  # The moment's phase in each is a feature.
    label_routes: list[Query]
    label_width: int

    @property
    def sequences(self) -> list[History]:
        return [history for history in self.plan.histories if history.is_sequence]

    @property
    def has_season(self) -> bool:
        return any(window.lag for history in self.plan.histories for window in history.windows)

    @property
    def width(self) -> int:
        return len(self.kept) + 2 * len(self.periods) + len(self.label_routes) * self.label_width

    @property
    def sequence_widths(self) -> list[int]:
        return [len(sequence_columns(history)) for history in self.sequences]

    def list_meanings(self, has_dates: bool) -> list[Meaning]:
        """Of the aggregates."""
        planned = list_meanings(self.plan, self.tables, has_dates)
        meanings = [planned[place] for place in self.kept]
        meanings += [Meaning((self.plan.table,), "(season)")] * 2 * len(self.periods)
        for route in self.label_routes:
            meanings += [Meaning(_list_route(route), "(label)")] * self.label_width
        return meanings

    def convolve(
        self, links: Links, entities: np.ndarray, moments: np.ndarray, known: KnownLabels | None
    ) -> Convolved:
        convolver = make_convolver(links, self.tables)
        resources.check_memory(f"{len(entities):,} examples", 4 * len(entities) * self.width)
        aggregates = scratch.large_array((len(entities), self.width))
        # In order of entity, so that each block sweeps other rows of the timelines.
        order = np.lexsort((moments, entities))
        for block in np.array_split(order, len(order) * self.width // BLOCK_NUMBERS + 1):
            answers = convolver.answer(self.plan, entities[block], moments[block])
            aggregates[block, : len(self.kept)] = answers[:, self.kept]
        angles = [2 * np.pi * (moments % period) / period for period in self.periods]
        others = [wave(angle)[:, None] for angle in angles for wave in (np.sin, np.cos)]
        if self.label_routes:
            assert known is not None
            others += _hear_labels(links, self.label_routes, known, entities, moments)
        if others:
            aggregates[:, len(self.kept) :] = np.hstack(others)
        np.clip(aggregates, -1e30, 1e30, out=aggregates)
        sequences = [_cut_sequences(convolver, h, entities, moments) for h in self.sequences]
        return Convolved(aggregates, sequences)


def sequence_columns(history: History) -> list[int]:
    return list(history.major + history.minor)[:SEQUENCE_FEATURES]


def make_convolver(links: Links, encoders: dict[str, TableEncoder]) -> Convolver:
    features = {}
    for name, encoder in encoders.items():
        is_date = np.array([block.is_date for block in encoder.block_of_features], bool)
        features[name] = Features(encoder.encode(links.database.tables[name]), is_date)
    return Convolver(links, features)


def fit_database_encoder(
    links: Links,
    table: str,
    entities: np.ndarray,
    moments: np.ndarray,
    labels: Labels | None,
    horizon: float | None,
    has_times: bool,
) -> tuple[DatabaseEncoder, dict[str, str]]:
    """From the training examples, and the rows up to the last of them. Also each column's use."""
    database = links.database
    until = float(moments.max())
    encoders, uses = _fit_tables(links, until)
    step = horizon or seasons.find_step(entities, moments, _measure_span(database, until))
    periods = seasons.find_cycles(moments) if database.has_dates else []
    season = None
    if has_times and labels is not None:
        season = seasons.find_season(moments, np.nan_to_num(labels.matrix()[:, -1]), step)
    if season and not any(abs(period - season) < 0.1 * season for period in periods):
        periods.append(season)
    convolver = make_convolver(links, encoders)
    planner = Planner(convolver, encoders, Clock(until, step, season))
    plan = planner.plan(table)
    some = sample(np.arange(len(entities)), SAMPLED_EXAMPLES)
    kept = _choose_features(convolver.answer(plan, entities[some], moments[some]), moments[some])
    routes, label_width = [], 0
    if labels is not None and not has_times:
        label_width = KnownLabels.of(entities, labels).values.shape[1] + 1
        routes = planner.plan_label_routes(table, LABEL_FOLDS * label_width)
    used = plan.list_tables().union(*(route.list_tables() for route in routes))
    encoder = DatabaseEncoder(encoders, plan, kept, step, periods, routes, label_width)
    for name in database.tables.keys() - used:
        uses |= {
            f"{name}.{column}": "not reached" for column in database.tables[name].cells.columns
        }
    return replace(encoder, tables={n: e for n, e in encoders.items() if n in used}), uses


def _fit_tables(links: Links, until: float) -> tuple[dict[str, TableEncoder], dict[str, str]]:
    encoders = {}
    uses: dict[str, str] = {}
    for name, table in links.database.tables.items():
        seen = np.flatnonzero(links.event_times(name) <= until)
        encoders[name], own_uses = fit_table_encoder(table, seen)
        uses |= {f"{name}.{column}": use for column, use in own_uses.items()}
    return encoders, uses


def _measure_span(database: Database, until: float) -> float:
    times = [table.times for table in database.tables.values() if table.times is not None]
    return until - min((np.nanmin(some, initial=until) for some in times), default=until)


def _choose_features(x: np.ndarray, moments: np.ndarray) -> list[int]:
    """Not those that are constant, repeat another, or only follow the time."""
    kept, seen = [], set()
    for place, column in enumerate(np.ascontiguousarray(x.T)):
        is_known = ~np.isnan(column)
        values = column[is_known]
        varies = len(values) > 0 and (np.ptp(values) > 0 or not is_known.all())
        checksum = crc32(np.nan_to_num(column, nan=np.pi).data)
        if varies and checksum not in seen and not _follows_time(values, moments[is_known]):
            kept.append(place)
        seen.add(checksum)
    return kept


def _follows_time(values: np.ndarray, moments: np.ndarray) -> bool:
    if not np.ptp(values) or len(np.unique(moments)) < 3:
        return False
    return bool(abs(np.corrcoef(values, moments)[0, 1]) > TREND)


def _hear_labels(
    links: Links, routes: list[Query], known: KnownLabels, entities: np.ndarray, moments: np.ndarray
) -> list[np.ndarray]:
    """The mean label along each route, and how much was heard.

    A training entity must not hear its own label come back. So the labels are in folds, and it
    hears all but its own fold. Any other entity gets the mean of what those would give.
    """
    table = routes[0].table
    count = len(links.database.tables[table])
    is_present = known.entities >= 0  # A newer copy may lack some.
    holders = known.entities[is_present]
    fold_of = np.full(count, -1)
    fold_of[holders] = (np.arange(len(known.entities)) % LABEL_FOLDS)[is_present]
    shown = np.zeros((count, LABEL_FOLDS, known.values.shape[1] + 1), np.float32)
    shown[holders] = np.pad(known.values[is_present], ((0, 0), (0, 1)), constant_values=1)[:, None]
    shown[holders, fold_of[holders]] = 0
    shown = shown.reshape(count, -1)
    features = {
        name: Features(np.zeros((len(rows), 0), np.float32), np.zeros(0, bool))
        for name, rows in links.database.tables.items()
    }
    convolver = Convolver(
        links, features | {table: Features(shown, np.zeros(shown.shape[1], bool))}
    )
    folds = fold_of[entities]
    blocks = []
    for route in routes:
        heard = convolver.answer(route, entities, moments).reshape(len(entities), LABEL_FOLDS, -1)
        own = heard[np.arange(len(entities)), folds]
        heard = np.where(folds[:, None] >= 0, own, heard.mean(axis=1))
        heard[:, :-1] /= heard[:, -1:] + 1e-9
        blocks.append(heard)
    return blocks


def _cut_sequences(
    convolver: Convolver, history: History, entities: np.ndarray, moments: np.ndarray
) -> Sequences:
    links = convolver.links
    timeline = links.timeline(history.path)
    ends = timeline.find_ends(entities, moments)
    exists = links.exist_at(links.target_of(history.path[0]), entities, moments)
    lengths = np.where(exists, ends - timeline.starts[entities], 0)
    features = convolver.encode_events(history.event)[
        np.ix_(timeline.events, np.array(sequence_columns(history), int))
    ]
    return Sequences(features, timeline.times, ends, lengths)


def _list_route(query: Query) -> tuple[str, ...]:
    return (query.table, *(name for hop in query.neighbours for name in _list_route(hop.query)))
