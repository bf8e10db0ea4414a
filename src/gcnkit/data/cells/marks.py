"""Whether a point or a comma marks a column's decimals."""

from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from gcnkit.data.cells.numbers import (
    ask_about_rows,
    filled_cells,
    non_numbers,
    possible_marks,
    read_each_number,
)
from gcnkit.data.cells.table import Table, matches
from gcnkit.errors import quote

HEAD = 1000
_NAMES = {".": "point", ",": "comma"}
_shared: WeakKeyDictionary[Table, str | None] = WeakKeyDictionary()


def decimal_mark(
    table: Table, column: str, known: str | None = None, whole: Table | None = None
) -> str | None:
    """The mark that the column shows. Where it shows none, as ``1,234`` and ``1.234`` don't, that
    of the format, of ``--decimal`` or of the other columns; or else ``known``.

    ``whole`` has the other columns, where ``table`` was cut from it.
    """
    cells = filled_cells(table, column)
    said = table.conventions.decimal
    if cells.type != pa.string():
        return said or known
    if mark := _shown(cells[:HEAD]):
        return mark
    if not (marked := matches(cells, "[.,]")).any():
        return said or known
    unclear = cells.filter(marked)
    if mark := _shown(unclear):
        return mark
    points = matches(unclear, r"\.").all()
    if points and _is_pointed(table, column):
        return "."
    if mark := said or shared_mark(whole or table):
        return mark
    if matches(unclear, "[$£]").all():
        return "."
    if points and known is None and _could_be_thousands(cells.filter(~marked), len(unclear)):
        value = quote(unclear[0])
        cause = f"the point in {value} of {quote(column)} could mark decimals or thousands"
        remedy = 'Pass --decimal "." for decimals, or --decimal "," for thousands.'
        ask_about_rows(table, marked, cause, remedy)
    return known or ("." if points else None)


def shared_mark(table: Table) -> str | None:
    """The mark of the table's columns of numbers, if all that show one agree."""
    if table not in _shared:
        heads = (table[column][:HEAD] for column in table.columns)
        shown = [(m, head) for head in heads if head.type == pa.string() and (m := _shown(head))]
        marks = {mark for mark, head in shown if non_numbers(head)[0].mean() <= 0.1}
        _shared[table] = marks.pop() if len(marks) == 1 else None
    return _shared[table]


def read_as_trained(
    table: Table, column: str, remedy: str, trained: str | None, whole: Table
) -> np.ndarray:
    """New rows' numbers. A cell with two readings has the mark ``trained``, or is an error."""
    cells = table[column]
    if cells.type != pa.string():
        return read_each_number(table, column, remedy, ".")
    # Only a mark before exactly three digits can be read in two ways.
    if not (marked := matches(cells, r"[.,]\d{3}(\D|$)")).any():
        return read_each_number(table, column, remedy, ".")
    point, comma = possible_marks(cells)
    unclear = marked & point & comma
    if trained is None:
        unclear &= ~matches(cells, "[$£]")
    with_comma = unclear & matches(cells, ",")
    mark = trained or "."
    agrees, differs = (point & ~comma).any(), (comma & ~point).any()
    if mark == ",":
        agrees, differs = differs, agrees
    with_point = unclear & ~with_comma
    if mark == "," and _is_pointed(table, column) and with_point.any():
        # A workbook's numbers have a point whatever the locale, unless they were typed as text.
        if matches(cells, ",").any():
            _refuse(table, column, with_point, "the column has both points and commas")
        return read_each_number(table, column, remedy, ".")
    # Where training saw no mark, the file overrules nothing by showing what its commas are.
    is_open = trained is None and not with_point.any() and not (agrees and differs)
    if is_open and (shown := _shown(cells) or shared_mark(whole)):
        return read_each_number(table, column, remedy, shown)
    if differs or (not agrees and shared_mark(whole) not in (None, mark)):
        why = f"the file has other decimal marks than the {_NAMES[mark]} that the model expects"
        _refuse(table, column, unclear, why)
    if trained is None:
        _refuse(table, column, with_comma, "training had neither")
    return read_each_number(table, column, remedy, mark)


def _refuse(table: Table, column: str, unclear: np.ndarray, why: str) -> None:
    if unclear.any():
        value = quote(table[column][int(unclear.argmax())])
        cause = f"{value} in {quote(column)} could have decimals or thousands, and {why}"
        raise table.error(
            unclear,
            cause,
            "Write the numbers with no thousands separator, and with four decimals or more.",
        )


def _is_pointed(table: Table, column: str) -> bool:
    return all(part.pointed for part in table.parts) and not table.is_declared_text(column)


def _could_be_thousands(unmarked: pa.ChunkedArray, marked: int) -> bool:
    """Whether numbers such as 850 stand beside those such as 1.200.

    A column in which every number has three decimals is as a program rounds them.
    """
    return bool(matches(unmarked, r"^-?[1-9]" if marked > 2 else r"^-?[1-9]\d\d").any())


def _shown(cells: pa.ChunkedArray) -> str | None:
    marked = cells.filter(matches(cells, "[.,]"))
    if not len(marked):
        return None
    point, comma = possible_marks(marked)
    lead = int(point.sum()) - int(comma.sum())
    return None if not lead else "." if lead > 0 else ","
