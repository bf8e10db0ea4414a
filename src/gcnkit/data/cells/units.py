"""Numbers with a unit after them, as in ``63 kg``."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.numbers import filled_cells, words_among_numbers
from gcnkit.data.cells.table import Table, as_text, mask, matches
from gcnkit.errors import quote

_WITH_UNIT = (
    r"^(?P<number>[-+\x{2212}]?[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][-+]?\d+)?)\p{Zs}?"
    r"(?P<unit>[\pL°][\pL°/²³]{0,11}|[ck]?m[23]|sq\.? ?\pL+)\.?$"
)
# Beside a bare number, these change the size or make a name: 900 and 2k, or 12 and 12b.
_NO_UNIT_BESIDE_NUMBERS = (
    r"(?i)^(\pL|[mb]n|mm|mio|mill?|[mb]illion|thousand|lakh|crore|st|nd|rd|th)$"
)


def has_unit(cells: pa.ChunkedArray) -> np.ndarray:
    return matches(cells, _WITH_UNIT)


def only_unit(cells: pa.ChunkedArray) -> str | None:
    """The column's unit, if it has one and no other."""
    if cells.type != pa.string():
        return None
    is_word = words_among_numbers(cells)
    units = _units(cells.filter(is_word)).drop_null()
    distinct = pa.chunked_array([pc.unique(units)])
    if len(distinct) != 1 or len(units) < 0.9 * is_word.sum():
        return None
    has_bare = matches(cells.filter(~is_word), "[1-9]").any()
    if has_bare and matches(distinct, _NO_UNIT_BESIDE_NUMBERS).all():
        return None
    return str(distinct[0])


def without_unit(table: Table, column: str, unit: str, remedy: str) -> pa.ChunkedArray:
    """The cells without ``unit``. Another unit is an error."""
    cells = filled_cells(table, column)
    if cells.type != pa.string():
        return cells
    units = _units(cells)
    if (other := mask(pc.not_equal(units, unit))).any():
        value = quote(cells[int(other.argmax())])
        cause = f"{quote(column)} is in {quote(unit)}, but this cell is {value}"
        raise table.error(other, cause, remedy)
    return pc.replace_substring_regex(cells, _WITH_UNIT, r"\1")


def _units(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each cell's unit, in the singular. Letter case counts, as mW is not MW."""
    units = pc.struct_field(pc.extract_regex(as_text(cells), _WITH_UNIT), "unit")
    return pc.replace_substring_regex(units, r"^(\pL{3,}|lb|kg|hr|yr)s$", r"\1")
