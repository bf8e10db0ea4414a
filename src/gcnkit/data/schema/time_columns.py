"""Columns that say when a row was."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from gcnkit.data.cells import dates
from gcnkit.data.cells.conventions import DateOrder
from gcnkit.data.cells.marks import decimal_mark
from gcnkit.data.cells.numbers import non_numbers, read_numbers
from gcnkit.data.cells.table import Table, is_plain
from gcnkit.data.features.quantities import days_of
from gcnkit.data.questions import collecting_questions
from gcnkit.data.schema import names
from gcnkit.data.splits.parts import TEST, TRAIN, VALID
from gcnkit.errors import InputError

MOSTLY = 0.9
STRAYS = 0.01  # The share of a part's rows that may be out of order, as mistyped dates are.
_REMEDY = "Correct the cell, or leave it blank."
_TIME_NAME = re.compile(
    r"(date|time|timestamp|timestep|year|quarter|month|week|day|period)(id|index|no|number)?$"
    r"|^(t|ts|step|wave|round|snapshot|season)$"
)


@dataclass(frozen=True, eq=False)
class Times:
    """Days since 1970, or plain numbers. A row without a time has NaN."""

    column: str
    values: np.ndarray
    are_dates: bool
    date_order: DateOrder | None = None
    decimal: str | None = None

    @property
    def order(self) -> np.ndarray:
        """The values, in which a row without a time is the earliest: any row may hear it."""
        return np.where(np.isnan(self.values), -np.inf, self.values)

    def of_new_rows(self, table: Table | None, count: int) -> np.ndarray:
        """Spelled as these were. A new row without a time is the latest."""
        column = table.find(self.column) if table else None
        if table is None or column is None:
            return np.full(count, np.inf)
        if self.are_dates:
            values = days_of(table, column, self.date_order)
        else:
            values = read_numbers(table, column, _REMEDY, decimal_mark(table, column, self.decimal))
        return np.where(np.isnan(values), np.inf, values)

    def take(self, rows: np.ndarray) -> Times:
        return replace(self, values=self.values[rows])

    def orders(self, split: np.ndarray) -> bool:
        """Whether the last part of the split is later than the training rows."""
        held = TEST if (split == TEST).any() else VALID
        parts = [self.values[split == part] for part in (TRAIN, held)]
        earlier, later = (part[~np.isnan(part)] for part in parts)
        if len(earlier) <= len(parts[0]) / 2 or len(later) <= len(parts[1]) / 2:
            return False
        last = np.quantile(earlier, 1 - STRAYS, method="higher")
        first = np.quantile(later, STRAYS, method="lower")
        return bool(last <= first and np.median(earlier) < np.median(later))


def read_times(table: Table, column: str) -> Times | None:
    """The column as times, if it holds dates or numbers."""
    kind = table.conventions.kind_of(column)
    if dates.holds_dates(table, column):
        order = dates.date_order(table, column)
        return Times(column, days_of(table, column, order), True, date_order=order)
    words, filled = non_numbers(table[column])
    if kind not in (None, "number") or words.sum() > (1 - MOSTLY) * filled:
        return None
    mark = decimal_mark(table, column)
    return Times(column, read_numbers(table, column, _REMEDY, mark), False, decimal=mark)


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


def _may_hold_dates(table: Table, column: str) -> bool:
    cells = table[column].drop_null()[:20]
    is_short = cells.type == pa.string() and max(map(len, cells.to_pylist()), default=0) < 6
    if is_short and not table.conventions.kind_of(column):
        return False  # Spares a wide table of short numbers the search.
    return dates.holds_dates(table, column)
