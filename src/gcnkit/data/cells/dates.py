"""Reading a column as dates and times, in whichever way they are spelled."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.conventions import DateOrder
from gcnkit.data.cells.date_numbers import Numbering, as_days, bare_numbers, choose_numbering
from gcnkit.data.cells.numbers import ask_about_rows, filled_cells, without_blanks
from gcnkit.data.cells.table import Table, mask, matches
from gcnkit.errors import quote

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR = r"\d\d?(st|nd|rd|th)?", r"\d\d(\d\d)?"
_TIME = r"(,?[ t]\d\d?:\d\d.{0,56})?$"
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
_NO_DATE = r"^0000-00-00( 00:00:00)?$"  # MySQL's blank.
# Hours from UTC. CST, IST and BST each name several zones, so they are left to be refused.
_ZONES = {
    "hst": -10, "akst": -9, "akdt": -8, "pst": -8, "pdt": -7, "mst": -7, "mdt": -6, "cdt": -5,
    "est": -5, "edt": -4, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "msk": 3,
    "hkt": 8, "sgt": 8, "jst": 9, "kst": 9, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13,
}  # fmt: skip
MOSTLY = 0.9
_MICROSECONDS_A_DAY = 864e8


def date_share(cells: pa.ChunkedArray) -> float:
    """The share of the filled cells that look like dates."""
    if _is_typed(cells):
        return 1.0
    text = without_blanks(cells).drop_null()
    versions = matches(text, r"^(\d\.\d\d?|\d\d\.\d)\.\d\d$")
    return float((matches(text, _DATE) & ~versions).mean()) if len(text) else 0.0


def holds_dates(table: Table, column: str) -> bool:
    """What ``--column`` says, or else whether the column's first cells look like dates."""
    if kind := table.conventions.kind_of(column):
        return kind == "date"
    cells = filled_cells(table, column)
    if not _is_typed(cells) and cells.type != pa.string():
        return False
    return date_share(cells.drop_null()[:5000]) >= MOSTLY


def date_order(table: Table, column: str, known: DateOrder | None = None) -> DateOrder | None:
    """The order that the column shows, or else that of ``--date-order``, or else ``known``.

    Where it matters and nothing settles it, that is a question.
    """
    cells = filled_cells(table, column)
    said = table.conventions.date_order
    if _is_typed(cells):
        return said or known
    orders = _Orders.of(cells)
    if orders.day.any() and orders.month.any():
        rarer = min(orders.day, orders.month, key=np.sum)
        value = quote(cells[int(rarer.argmax())])
        cause = f"{value} in {quote(column)} has the day and the month in another order"
        raise table.error(rarer, cause, _REMEDY)
    if order := orders.shown or said:
        return order
    if orders.dotted.any() and not (orders.unclear & ~orders.dotted).any():
        if known != "month":
            return "day"  # No country puts the month first and then a full stop.
        known = None
    if known is None and orders.unclear.any():
        remedy = "Pass --date-order day or --date-order month, for whichever comes first."
        ask_about_rows(table, orders.unclear, _doubt(table, column, orders.unclear), remedy)
        return "month"
    return known


def shared_order(table: Table) -> DateOrder | None:
    """The order of the table's columns of dates, if all that show one agree."""
    spelled = [c for c in table.columns if table[c].type == pa.string() and holds_dates(table, c)]
    found = [_Orders.of(filled_cells(table, column)) for column in spelled]
    orders = {one.shown or ("day" if one.dotted.any() else None) for one in found} - {None}
    return orders.pop() if len(orders) == 1 else None


def numbering_of(table: Table, column: str) -> Numbering | None:
    """What the column's bare numbers count. Only ``--column`` makes dates of those."""
    cells = filled_cells(table, column)
    if table.conventions.kind_of(column) != "date" or _is_typed(cells):
        return None
    return choose_numbering(bare_numbers(cells))


def read_dates(
    table: Table, column: str, order: DateOrder | None, unit: float = _MICROSECONDS_A_DAY
) -> tuple[np.ndarray, np.ndarray]:
    """Days since 1970 in UTC, with NaN for a blank; and which cells are no date.

    ``unit`` is what to count in place of days, in microseconds.
    """
    cells = filled_cells(table, column)
    if not _is_typed(cells):
        _ask_about_centuries(table, column)
        order = date_order(table, column, order)
    return _days(cells, order, numbering_of(table, column), unit)


def read_as_trained(
    table: Table, column: str, order: DateOrder | None, numbering: Numbering | None
) -> tuple[np.ndarray, np.ndarray]:
    """Like `read_dates`, for new rows. A cell with two readings has ``order``, or is an error."""
    cells = filled_cells(table, column)
    if _is_typed(cells):
        return _days(cells, order, numbering)
    orders = _Orders.of(cells)
    if order is None:  # Training saw no order that the file could overrule.
        is_settled = orders.day.any() != orders.month.any()
        if is_settled:
            return _days(cells, orders.shown, numbering)
        doubtful = orders.unclear & (~orders.dotted | orders.month.any())
    elif order == "day":
        doubtful = orders.unclear & orders.month.any()
    else:
        is_confirmed = orders.month.any() or table.conventions.date_order == "month"
        doubtful = orders.unclear & (orders.day.any() | (orders.dotted & (not is_confirmed)))
    if doubtful.any():
        why = f"this file isn't spelled as in training, with the {order} first"
        cause = f"{_doubt(table, column, doubtful)}, and {why if order else 'training had neither'}"
        raise table.error(doubtful, cause, "Write the dates as 2024-01-31.")
    return _days(cells, order or "day", numbering)


@dataclass(frozen=True, eq=False)
class _Orders:
    """Masks of the cells that must have the day first, or the month, or could have either."""

    day: np.ndarray
    month: np.ndarray
    unclear: np.ndarray
    dotted: np.ndarray

    @staticmethod
    def of(cells: pa.ChunkedArray | pa.Array) -> "_Orders":
        parts = pc.extract_regex(without_blanks(cells), _YEAR_LAST)
        a, b = (np.asarray(pc.struct_field(parts, k).cast(pa.float64()), float) for k in "ab")
        dotted = mask(pc.equal(pc.struct_field(parts, "mark"), "."))
        return _Orders(a > 12, b > 12, (a <= 12) & (b <= 12) & (a != b), dotted)

    @property
    def shown(self) -> DateOrder | None:
        return "day" if self.day.any() else "month" if self.month.any() else None


def _doubt(table: Table, column: str, unclear: np.ndarray) -> str:
    value = quote(table[column][int(unclear.argmax())])
    return f"{value} in {quote(column)} could have the day or the month first"


def _ask_about_centuries(table: Table, column: str) -> None:
    """Years of two digits keep their order, unless they lie on both sides of 39 and 40."""
    text = without_blanks(filled_cells(table, column))
    thirties = matches(text, _SHORT_YEAR.format("3"))
    torn = thirties.any() and matches(text, _SHORT_YEAR.format("4")).any()
    if torn and not table.conventions.kind_of(column):
        value = quote(table[column][int(thirties.argmax())])
        ask_about_rows(
            table,
            thirties,
            f"{value} in {quote(column)} could be in the 1930s or the 2030s",
            "Write the years with four digits. If they run from 1940 to 2039, pass "
            f"--column {quote(f'{column}=date')}.",
        )


def _days(
    cells: pa.ChunkedArray,
    order: DateOrder | None,
    numbering: Numbering | None,
    unit: float = _MICROSECONDS_A_DAY,
) -> tuple[np.ndarray, np.ndarray]:
    if _is_typed(cells):
        micro = cells.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
        return np.asarray(micro.cast(pa.float64(), safe=False)) / unit, np.zeros(len(cells), bool)
    text = without_blanks(cells)
    coded = pc.if_else(matches(text, _NO_DATE), None, text).combine_chunks().dictionary_encode()
    days = _parse_dates(_with_year_first(coded.dictionary, order)) / unit
    if numbering:
        numbered = as_days(bare_numbers(coded.dictionary), numbering) * (_MICROSECONDS_A_DAY / unit)
        days = np.where(np.isnan(days), numbered, days)
    days = np.append(days, np.nan)[np.asarray(coded.indices.fill_null(-1))]
    return days, np.isnan(days) & np.asarray(coded.is_valid())


def _with_year_first(text: pa.Array, order: DateOrder | None) -> pa.Array:
    """Null for what is no date. ``order`` decides only where a cell allows both."""
    text = pc.if_else(matches(text, _DATE), text, None)
    for tens, century in ("0-3", "20"), ("4-9", "19"):
        text = pc.replace_substring_regex(text, _SHORT_YEAR.format(tens), rf"\1{century}\2\3")
    orders = _Orders.of(text)
    return pc.if_else(
        ~orders.month if order == "day" else orders.day,
        pc.replace_substring_regex(text, _YEAR_LAST, r"\4-\3-\1"),
        pc.replace_substring_regex(text, _YEAR_LAST, r"\4-\1-\3"),
    )


def _with_offsets(text: pa.Array) -> pa.Array:
    """Zones as offsets, and null for an unknown one. pandas would drop it, or the whole date."""
    if not matches(text, r":\d\d.*[a-z]{3}").any():
        return text
    text = pc.replace_substring_regex(text, r"([-+]\d\d:?\d\d|z) ?[\[(]?[a-z][\w/ ]+[\])]?$", r"\1")
    # dateutil reads GMT+2 as POSIX does, as two hours west.
    text = pc.replace_substring_regex(text, r"(?:utc|gmt) ?([-+]\d)", r"\1")
    text = pc.replace_substring_regex(text, r" ?(utc|gmt)$", " +00:00")
    for zone, hours in _ZONES.items():
        text = pc.replace_substring_regex(text, rf"([\d ]){zone}$", rf"\1 {hours:+03}:00")
    return pc.if_else(matches(text, r":\d\d.*[a-z]{3}"), None, text)


def _parse_dates(text: pa.Array) -> np.ndarray:
    """Microseconds since 1970."""
    spelled = pc.utf8_upper(_with_offsets(text)).to_pandas()
    micro = np.full(len(text), np.nan)
    for kind in "ISO8601", "mixed":  # The second is much the slower.
        rest = np.isnan(micro)
        times = pd.to_datetime(spelled[rest], format=kind, utc=True, errors="coerce")
        in_utc = times.dt.tz_localize(None).to_numpy("datetime64[us]")
        micro[rest] = (in_utc - np.datetime64(0, "us")) / np.timedelta64(1, "us")
    return micro


def _is_typed(cells: pa.ChunkedArray) -> bool:
    return pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)
