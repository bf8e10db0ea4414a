"""Examples from ``--future``: at regular past moments, what each entity's rows came to next."""

from dataclasses import dataclass

import numpy as np

from gcnkit.data.cells.marks import decimal_mark
from gcnkit.data.cells.numbers import read_numbers
from gcnkit.data.database.moments import format_duration
from gcnkit.data.database.records import DAY
from gcnkit.data.database.schema_file import require_table
from gcnkit.data.records.labels import Classes, Labels, Quantities
from gcnkit.data.relational.links import Links
from gcnkit.data.relational.plan import Reference
from gcnkit.errors import InputError, quote, quote_all

KINDS = "any", "count", "sum", "mean"
LEAST_MOMENTS, MOST_MOMENTS = 3, 200  # One each to train, validate and test on.
ENOUGH_EXAMPLES = 300_000  # Past this, only the latest ten moments or more are taken.
MOST_STEPS = 3  # From the entity down to the table.


@dataclass(frozen=True)
class Future:
    kind: str
    path: tuple[Reference, ...]
    column: str | None
    name: str


def parse_future(text: str, links: Links, entity: str) -> Future:
    database = links.database
    kind, _, source = (part.strip() for part in text.partition(":"))
    kind = kind.lower()
    if kind not in KINDS or not source:
        raise InputError(
            f"--future is {quote(text)}.\nWrite any:TABLE, count:TABLE, sum:TABLE.COLUMN or "
            "mean:TABLE.COLUMN."
        )
    name, column = source, None
    if source.lower() not in map(str.lower, database.tables) and "." in source:
        name, _, column = source.rpartition(".")
    table = require_table(name, database.tables, "--future")
    if column is not None:
        column = database.tables[table].cells.require(column, "named by --future")
    elif kind in ("sum", "mean"):
        raise InputError(
            f"--future names no column to {kind}.\nWrite {quote(f'{kind}:{table}.COLUMN')}."
        )
    if not links.has_time(table):
        raise InputError(
            f"The table {quote(table)} has no time, so it has no future.\n"
            "Name its column of times with --schema."
        )
    return Future(kind, _find_path(links, entity, table), column, text.strip())


def make_examples(
    links: Links, entity: str, future: Future, horizon: float
) -> tuple[np.ndarray, np.ndarray, Labels]:
    """Their entities, moments and labels. A label counts the rows after t, up to t + horizon."""
    born = find_births(links, entity)
    moments = _choose_moments(links, future, horizon, born)
    alive = [np.flatnonzero(born <= moment) for moment in moments]
    entities = np.concatenate(alive).astype(np.int32)
    moments = moments.repeat([len(some) for some in alive])
    return entities, moments, label_examples(links, future, horizon, entities, moments)


def label_examples(
    links: Links, future: Future, horizon: float, entities: np.ndarray, moments: np.ndarray
) -> Labels:
    timeline = links.timeline(future.path)
    table = links.database.tables[future.path[-1].table].cells
    values = np.ones(len(table))
    if future.column is not None:
        remedy = "Correct the cell, or leave it blank."
        values = read_numbers(table, future.column, remedy, decimal_mark(table, future.column))
    if future.kind in ("any", "count"):  # With a column, the rows in which it is set count.
        values = (np.nan_to_num(values) != 0).astype(float)
    firsts = timeline.find_ends(entities, moments)
    ends = timeline.find_ends(entities, moments + horizon)
    # In float64, and each range by itself, as a label is shown to the user in full.
    in_order = np.append(values[timeline.events], 0)
    bounds = np.column_stack([firsts, ends])
    order = np.argsort(firsts, kind="stable")
    sums, counts = np.empty((2, len(entities)))
    for out, summed in (sums, np.nan_to_num(in_order)), (counts, ~np.isnan(in_order) * 1.0):
        out[order] = np.add.reduceat(summed, bounds[order].ravel())[::2]
        out[firsts == ends] = 0
    if future.kind == "any":
        return Classes((sums > 0).astype(np.int32), [0, 1])
    if future.kind == "mean":
        sums = np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)
    return Quantities(sums, [future.name])


def find_births(links: Links, entity: str) -> np.ndarray:
    """When each entity is first known: its own time, or else that of its first event.

    A table without times lists tomorrow's customers too. As examples before their first order,
    they would teach that whoever has no past is sure to buy.
    """
    if links.has_own_time(entity):
        return links.event_times(entity)
    births = np.full(len(links.database.tables[entity]), np.inf)
    for path in _list_paths(links, entity):
        if links.has_time(path[-1].table):
            timeline = links.timeline(path)
            owners = np.flatnonzero(np.diff(timeline.starts))
            births[owners] = np.minimum(births[owners], timeline.times[timeline.starts[owners]])
    return births


def _list_paths(links: Links, entity: str) -> list[tuple[Reference, ...]]:
    """Down from the entity, the shortest first."""
    paths: list[tuple[Reference, ...]] = []
    frontier: list[tuple[Reference, ...]] = [()]
    for _ in range(MOST_STEPS):
        frontier = [
            (*path, down)
            for path in frontier
            for down in links.references_to(path[-1].table if path else entity)
            if down not in path and (not path or down.table != entity)
        ]
        paths += frontier
    return paths


def _find_path(links: Links, entity: str, table: str) -> tuple[Reference, ...]:
    paths = [path for path in _list_paths(links, entity) if path[-1].table == table]
    if not paths:
        raise InputError(
            f"No reference leads from {quote(table)} to {quote(entity)}.\n"
            "Name one with --schema, or choose another table for --future."
        )
    shortest = [path for path in paths if len(path) == len(paths[0])]
    if len(shortest) > 1:
        columns = [".".join(step.column for step in reversed(path)) for path in shortest]
        raise InputError(
            f"{quote(table)} leads to {quote(entity)} in several ways: {quote_all(columns)}.\n"
            "Make the examples yourself, and pass them with --targets."
        )
    return paths[0]


def _choose_moments(links: Links, future: Future, horizon: float, born: np.ndarray) -> np.ndarray:
    """A horizon apart, back from the last whose label is complete."""
    times = links.timeline(future.path).times
    times = times[np.isfinite(times)]
    has_dates = links.database.has_dates
    first, last = (times.min(), times.max()) if len(times) else (0.0, 0.0)
    if has_dates and horizon % DAY == 0:
        last -= last % DAY
    count = int((last - first) // horizon)
    if count < LEAST_MOMENTS:
        unit = DAY if has_dates and last - first > DAY else 1
        raise InputError(
            f"--horizon is {format_duration(horizon, has_dates)}, but the rows of "
            f"{quote(future.path[-1].table)} span only "
            f"{format_duration((last - first) // unit * unit, has_dates)}.\n"
            f"Training, validation and test need {LEAST_MOMENTS} horizons. Use a shorter one."
        )
    moments = last - horizon * np.arange(1, min(count, MOST_MOMENTS) + 1)
    totals = np.cumsum(np.sort(born).searchsorted(moments, side="right"))
    return moments[: max(int(totals.searchsorted(ENOUGH_EXAMPLES)), 10)][::-1]
