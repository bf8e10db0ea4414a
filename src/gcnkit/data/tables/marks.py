"""Whether a point or a comma marks a column's decimals."""

from weakref import WeakKeyDictionary

import pyarrow as pa

from gcnkit.data.tables.numbers import lead_of_points, non_numbers
from gcnkit.data.tables.table import Table, matches
from gcnkit.errors import quoted, warn

HEAD = 1000
_shared: WeakKeyDictionary[Table, str | None] = WeakKeyDictionary()


def decimal_mark(table: Table, column: str, known: str | None = None) -> str | None:
    """The mark that the column shows. Where it shows none, as ``1,234`` and ``1.234`` don't, that
    of the other columns or the format; or else ``known``, which is that of an earlier file.
    """
    cells = table[column]
    if cells.type != pa.string():
        return known
    if mark := _shown(cells[:HEAD]):
        return mark
    if not (marked := matches(cells, "[.,]")).any():
        return known
    unclear = cells.filter(marked)
    if mark := _shown(unclear) or shared_mark(table):
        return mark
    points = matches(unclear, r"\.").all()
    if matches(unclear, "[$£]").all() or (points and all(part.pointed for part in table.parts)):
        return "."
    if points and (known == "," or (known is None and len(unclear) > 2)):
        meant = "thousands, as in training" if known else "decimals"
        warn(
            f"{table.place(int(marked.argmax()))}: the point in {quoted(unclear[0])} of "
            f"{quoted(column)} is taken to mark {meant}. If it doesn't, save the numbers with no "
            "thousands separator, or with four decimals."
        )
    return known


def shared_mark(table: Table) -> str | None:
    """The mark of the table's columns of numbers, if all that show one agree."""
    if table not in _shared:
        heads = (table[column][:HEAD] for column in table.columns)
        shown = [(m, head) for head in heads if head.type == pa.string() and (m := _shown(head))]
        marks = {mark for mark, head in shown if non_numbers(head)[0].mean() <= 0.1}
        _shared[table] = marks.pop() if len(marks) == 1 else None
    return _shared[table]


def _shown(cells: pa.ChunkedArray) -> str | None:
    marked = cells.filter(matches(cells, "[.,]"))
    lead = lead_of_points(marked) if len(marked) else 0
    return None if not lead else "." if lead > 0 else ","
