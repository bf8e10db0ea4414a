"""Times and durations in a database's own kind: microseconds since 1970, or plain numbers."""

import math
import re
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gcnkit.data.cells import dates
from gcnkit.data.cells.conventions import Conventions, DateOrder
from gcnkit.data.cells.date_numbers import bare_numbers, choose_numbering
from gcnkit.data.cells.marks import decimal_mark
from gcnkit.data.cells.numbers import filled_cells, read_numbers, without_blanks
from gcnkit.data.cells.table import Part, Table, is_plain, mask, matches
from gcnkit.data.database.records import DAY, Database
from gcnkit.data.records.times import Times
from gcnkit.errors import InputError, quote

SAMPLE = 5000
_SECOND = DAY // 86_400
# Each unit's spellings, with the usual one first, and its length.
_UNITS = {
    ("w", "week", "weeks"): 7 * DAY,
    ("d", "day", "days"): DAY,
    ("h", "hr", "hour", "hours"): 3600 * _SECOND,
    ("min", "mins", "minute", "minutes"): 60 * _SECOND,
    ("s", "sec", "second", "seconds"): _SECOND,
    ("ms",): 1000,
    ("us",): 1,
}
_DURATION = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?) ?([a-z]*)")
_UNEVEN_UNITS = re.compile(r"mo|mon|mos|months?|q|quarters?|y|yrs?|years?")
# The numbers that stand for the years 1990 to 2100.
_USUAL_DATES = {
    "yyyymmdd": (1990_0101, 2100_0101),
    **{name: (6.3e8 * 1000**k, 4.1e9 * 1000**k) for k, name in enumerate(["s", "ms", "us", "ns"])},
}


def read_time_column(
    table: Table, column: str, date_order: DateOrder | None = None, decimal: str | None = None
) -> Times:
    """``date_order`` and ``decimal`` settle what the cells leave open."""
    if not is_plain(table[column].type) or pa.types.is_time(table[column].type):
        raise InputError(
            f"{table.name}: {quote(column)} holds neither dates nor numbers, so it is no time.\n"
            "Name another column."
        )
    if not _has_dates(table, column):
        mark = decimal_mark(table, column, decimal)
        return Times(column, _read_plain_times(table, column, mark), False, decimal=mark)
    order = dates.date_order(table, column, date_order)
    values, strays = dates.read_dates(table, column, order, unit=1)
    if strays.any():
        raise _unreadable_time(table, column, strays)
    return Times(column, np.round(values), True, date_order=order)


def holds_numbered_dates(table: Table, column: str) -> bool:
    """Whether the cells are Unix times, or dates such as 20240131."""
    cells = filled_cells(table, column)
    if not is_plain(cells.type):
        return False
    numbers = bare_numbers(without_blanks(cells.drop_null()[:SAMPLE]).drop_null())
    numbering = choose_numbering(numbers)
    if numbering not in _USUAL_DATES:
        return False
    first, last = _USUAL_DATES[numbering]
    return bool(((numbers >= first) & (numbers <= last)).mean() >= dates.MOSTLY)


def read_moments(table: Table, column: str, database: Database) -> np.ndarray:
    """A column of another table as times of the database's kind, with NaN for a blank."""
    if database.has_dates and holds_numbered_dates(table, column):
        table = table.with_conventions(table.conventions.with_kinds({column: "date"}))
    times = read_time_column(table, column, _find_date_order(database))
    filled = ~np.isnan(times.values)
    if database.has_times and times.are_dates != database.has_dates and filled.any():
        value = quote(table[column][int(filled.argmax())])
        found = "a date" if times.are_dates else "a plain number"
        cause = f"{value} in {quote(column)} is {found}, but {_describe_kind(database)}"
        raise table.error(filled, cause, "Write the times alike, so that they can be compared.")
    return times.values


def parse_moment(moment: Any, database: Database) -> float:
    """The value of ``--at``: text, a date or a number."""
    if not database.has_times:
        raise InputError(f"--at is given, but no table of {database.name} has a time.\nOmit it.")
    if isinstance(moment, date | np.datetime64):
        moment = pd.Timestamp(moment).isoformat()
    text = str(moment).strip()
    conventions = Conventions(decimal=".")
    table = Table(pa.table({"at": [text]}), (Part("--at", np.ones(1, int)),), conventions)
    with suppress(InputError):
        (value,) = read_moments(table, "at", database)
        if not np.isnan(value):
            return float(value)
    form = "2024-01-31 or 2024-01-31T09:30" if database.has_dates else "a number"
    raise InputError(f"--at is {quote(text)}, and {_describe_kind(database)}.\nWrite {form}.")


def parse_duration(duration: Any, database: Database) -> float:
    """The value of ``--horizon``: text such as ``30d``, a time span or a number."""
    if isinstance(duration, timedelta | np.timedelta64):
        duration = format_timedelta(duration)
    said = f"--horizon is {quote(duration)}"
    if not database.has_times:
        raise InputError(f"{said}, but no table has a time.\nName their columns with --schema.")
    match = _DURATION.fullmatch(str(duration).strip().lower())
    number, unit = match.groups() if match else ("", "")
    if not database.has_dates:
        if not match or unit:
            raise InputError(
                f"{said}, but {_describe_kind(database)}.\nWrite a number, with no unit."
            )
        length = float(number)
    else:
        length = float(np.round(_measure_unit(unit, said) * float(number)))
    if not 0 < length < math.inf:
        raise InputError(f"{said}.\nUse a length above zero.")
    return length


def format_moments(values: np.ndarray, database: Database) -> pd.Series:
    """Dates in UTC without a zone; or else numbers, which are whole if all are."""
    values = np.asarray(values, float)
    is_filled = np.isfinite(values)
    filled = np.where(is_filled, values, 0)
    if database.has_dates:
        return pd.Series(filled.astype(np.int64).astype("datetime64[us]")).where(is_filled)
    if (filled % 1).any() or (np.abs(filled) >= 2**63).any():
        return pd.Series(values)
    whole = pd.Series(filled.astype(np.int64))
    return whole if is_filled.all() else whole.astype("Int64").where(is_filled)


def format_duration(value: float, has_dates: bool) -> str:
    """As `parse_duration` reads it."""
    if not has_dates:
        return f"{value:.15g}"
    for (unit, *_), length in _UNITS.items():
        if length <= DAY and value % length == 0:
            return f"{value / length:.0f}{unit}"
    return f"{value:.0f}us"


def format_timedelta(duration: timedelta | np.timedelta64) -> str:
    return format_duration(pd.Timedelta(duration) / pd.Timedelta(microseconds=1), True)


def _measure_unit(unit: str, said: str) -> int:
    for spellings, length in _UNITS.items():
        if unit in spellings:
            return length
    if unit == "m":
        raise InputError(f"{said}, which could be minutes or months.\nWrite min, or use days: 30d.")
    if _UNEVEN_UNITS.fullmatch(unit):
        raise InputError(f"{said}, but months and years vary in length.\nUse days: 30d or 365d.")
    raise InputError(
        f"{said}, and the times are dates.\nWrite a number and a unit: 2w, 30d, 12h, 15min or 90s."
    )


def _has_dates(table: Table, column: str) -> bool:
    """Whether there are more dates than numbers, so that an error names the odd cell."""
    if dates.holds_dates(table, column):
        return True
    cells = filled_cells(table, column).drop_null()[:SAMPLE]
    if table.conventions.kind_of(column) or cells.type != pa.string():
        return False
    return dates.date_share(cells) >= 0.5


def _read_plain_times(table: Table, column: str, mark: str | None) -> np.ndarray:
    remedy = "Write every time as a number, or every time as a date such as 2024-01-31."
    cells = filled_cells(table, column)
    is_text = cells.type == pa.string()
    if is_text and not matches(cells[:SAMPLE], r"^[-+.,\d]+$").any():
        words = mask(without_blanks(cells).is_valid()) & ~matches(cells, r"^[-+]?[.,]?\d[^:/]*$")
        if words.any():
            raise _unreadable_time(table, column, words)
    return read_numbers(table, column, remedy, mark)


def _unreadable_time(table: Table, column: str, bad: np.ndarray) -> InputError:
    value = quote(table[column][int(bad.argmax())])
    remedy = f"Write it as 2024-01-31 09:30. If it stands for a blank, pass --na-values {value}."
    return table.error(bad, f"{value} in {quote(column)} can't be read as a time", remedy)


def _find_date_order(database: Database) -> DateOrder | None:
    orders = {table.schema.date_order for table in database.tables.values()} - {None}
    return orders.pop() if len(orders) == 1 else None


def _describe_kind(database: Database) -> str:
    return f"the times of {database.name} are {'dates' if database.has_dates else 'plain numbers'}"
