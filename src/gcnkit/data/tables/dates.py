"""Reading a column as dates and times, in whichever way they are spelled."""

from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.tables.numbers import without_blanks
from gcnkit.data.tables.table import Table, matches
from gcnkit.errors import quoted, warn

Order = Literal["day", "month"]  # Which comes first in 01/02/2024.

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR = r"\d\d?(st|nd|rd|th)?", r"\d\d(\d\d)?"
_TIME = r"(,?[ t]\d\d?:\d\d.{0,24})?$"
_YEAR_LAST = r"^(?P<a>\d\d?)(?P<mark>[-/.]) ?(?P<b>\d\d?)[-/.] ?(?P<year>\d\d(?:\d\d)?)"
_DATE = (
    rf"({_YEAR_LAST}|^\d{{4}}[-/.]\d\d?[-/.]\d\d?|^(19|20)\d\d-(0\d|1[012])|^([a-z]{{3,9}},? )?"
    rf"({_DAY}[-. ]+{_MONTH}[-, ]+{_YEAR}|{_MONTH} {_DAY},? {_YEAR})){_TIME}"
)
# What comes before a year of two digits, that year with its tens left open, and what follows it.
_SHORT_YEAR = (
    r"^((?:[a-z]+,? )?(?:\d\d?[a-z]*[-/. ]+(?:\d\d?|[a-z]+)|[a-z]+\.? \d\d?[a-z]*)[-/., ]+)"
)
_SHORT_YEAR += r"([{}]\d)($|,?[ t])"
_REMEDY = "Write the dates as 2024-01-31, or leave the column out with --ignore."


def date_share(cells: pa.ChunkedArray) -> float:
    """The share of the filled cells that look like dates."""
    if _is_typed(cells):
        return 1.0
    text = without_blanks(cells).drop_null()
    versions = matches(text, r"^(\d\.\d\d?|\d\d\.\d)\.\d\d$")
    return float((matches(text, _DATE) & ~versions).mean()) if len(text) else 0.0


def date_order(table: Table, column: str, known: Order | None = None) -> Order | None:
    """The order that the column shows, or else ``known``. Where it matters, one is needed."""
    if _is_typed(table[column]):
        return known
    parts = pc.extract_regex(without_blanks(table[column]), _YEAR_LAST)
    a, b = (np.asarray(pc.struct_field(parts, k).cast(pa.float64()), float) for k in "ab")
    if (a > 12).any() and (b > 12).any():
        rarer = min(a > 12, b > 12, key=np.sum)
        value = quoted(table[column][int(rarer.argmax())])
        cause = f"{value} in {quoted(column)} has the day and the month in another order"
        raise table.error(rarer, cause, _REMEDY)
    if (a > 12).any() or (b > 12).any():
        return "day" if (a > 12).any() else "month"
    if pc.all(pc.equal(pc.struct_field(parts, "mark"), ".")).as_py():
        if known != "month":
            return "day"  # No country puts the month first and then a full stop.
        known = None
    if known is None and (unclear := np.abs(a - b) > 0).any():
        value = quoted(table[column][int(unclear.argmax())])
        cause = f"{value} in {quoted(column)} could have the day or the month first"
        raise table.error(unclear, cause, _REMEDY)
    return known


def read_dates(table: Table, column: str, order: Order | None) -> tuple[np.ndarray, np.ndarray]:
    """Days since 1970 in UTC, with NaN for a blank; and which cells are no date."""
    cells = table[column]
    if _is_typed(cells):
        micro = cells.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
        return np.asarray(micro.cast(pa.float64(), safe=False)) / 864e8, np.zeros(len(cells), bool)
    coded = without_blanks(cells).combine_chunks().dictionary_encode()
    text = pc.if_else(matches(coded.dictionary, _DATE), coded.dictionary, None)
    swapped = r"\3-\1" if date_order(table, column, order) == "day" else r"\1-\3"
    if (doubtful := matches(text, _SHORT_YEAR.format("3-6"))).any():
        value = quoted(text[int(doubtful.argmax())])
        warn(
            f"{table.name}: dates in {quoted(column)}, such as {value}, are taken to end in a year "
            "from 1940 to 2039. If they don't, write them as 2024-01-31."
        )
    for tens, century in ("0-3", "20"), ("4-9", "19"):
        text = pc.replace_substring_regex(text, _SHORT_YEAR.format(tens), rf"\1{century}\2\3")
    text = pc.replace_substring_regex(text, _YEAR_LAST, rf"\4-{swapped}")
    spelled, days = pc.utf8_upper(text).to_pandas(), np.full(len(text), np.nan)
    for kind in "ISO8601", "mixed":  # The second is much the slower.
        rest = np.isnan(days)
        times = pd.to_datetime(spelled[rest], format=kind, utc=True, errors="coerce")
        days[rest] = (times - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(days=1)
    days = np.append(days, np.nan)[np.asarray(coded.indices.fill_null(-1))]
    return days, np.isnan(days) & np.asarray(coded.is_valid())


def _is_typed(cells: pa.ChunkedArray) -> bool:
    return pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)
