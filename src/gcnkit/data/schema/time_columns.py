"""Columns that say when a row was."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa

from gcnkit.data.cells import dates
from gcnkit.data.cells.marks import decimal_mark
from gcnkit.data.cells.numbers import non_numbers, read_numbers
from gcnkit.data.cells.table import Table, is_plain
from gcnkit.data.features.quantities import read_days
from gcnkit.data.questions import collecting_questions
from gcnkit.data.records.times import Times
from gcnkit.data.schema import names
from gcnkit.errors import InputError

MOSTLY = 0.9
_REMEDY = "Correct the cell, or leave it blank."
_TIME_NAME = re.compile(
    r"(date|time|timestamp|timestep|year|quarter|month|week|day|period)(id|index|no|number)?$"
    r"|^(t|ts|step|wave|round|snapshot|season)$"
)


def read_times(table: Table, column: str) -> Times | None:
    """The column as times, if it holds dates or numbers."""
    kind = table.conventions.kind_of(column)
    if dates.holds_dates(table, column):
        order = dates.date_order(table, column)
        return Times(column, read_days(table, column, order), True, date_order=order)
    words, filled = non_numbers(table[column])
    if kind not in (None, "number") or words.sum() > (1 - MOSTLY) * filled:
        return None
    mark = decimal_mark(table, column)
    return Times(column, read_numbers(table, column, _REMEDY, mark), False, decimal=mark)


def read_new_times(stored: Times, table: Table | None, count: int) -> np.ndarray:
    """The times of new rows, spelled as the stored ones were. A row without one is the latest."""
    column = table.find(stored.column) if table else None
    if table is None or column is None:
        return np.full(count, np.inf)
    if stored.are_dates:
        values = read_days(table, column, stored.date_order)
    else:
        values = read_numbers(table, column, _REMEDY, decimal_mark(table, column, stored.decimal))
    return np.where(np.isnan(values), np.inf, values)


def possible_times(table: Table) -> Iterator[Times]:
    """The columns of dates, and those of numbers that are named as times are."""
    for column in table.columns:
        if not is_plain(table[column].type):
            continue
        is_named = _TIME_NAME.search(names.plain(column))
        if is_named or _may_hold_dates(table, column):
            times = None
            # What is wrong with a column is said where it is read as a feature.
            with collecting_questions(), suppress(InputError):
                times = read_times(table, column)
            if times is not None:
                yield times


def find_event_times(table: Table) -> str | None:
    """The column that says most finely when each row happened. A `travel_time` says how long."""
    merits = {}
    for times in possible_times(table):
        name, known = names.plain(times.column), times.values[~np.isnan(times.values)]
        is_moment = (
            times.are_dates or _TIME_NAME.match(name) or name.endswith(("timestamp", "date"))
        )
        if is_moment and len(known) >= MOSTLY * len(table) and (count := len(np.unique(known))) > 2:
            merits[times.column] = times.are_dates, count
    return max(merits, key=merits.__getitem__, default=None)


def _may_hold_dates(table: Table, column: str) -> bool:
    cells = table[column].drop_null()[:20]
    is_short = cells.type == pa.string() and max(map(len, cells.to_pylist()), default=0) < 6
    if is_short and not table.conventions.kind_of(column):
        return False  # Spares a wide table of short numbers the search.
    return dates.holds_dates(table, column)
