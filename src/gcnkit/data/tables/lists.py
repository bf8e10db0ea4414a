"""Cells that hold several values: typed lists, ``[1, 2]``, ``['a', 'b']`` or ``a;b``."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.tables.numbers import without_blanks
from gcnkit.data.tables.table import as_text, mask, matches

ANY_SEPARATOR = "any"  # Between numbers, any of them can only be a separator.
_BRACKETS = r"(?s)^(\[.*\]|\{.*\}|\(.*,.*\))$"


def is_list(cells: pa.ChunkedArray) -> bool:
    kind = cells.type
    return (
        pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    )


def list_separator(cells: pa.ChunkedArray) -> str | None:
    """What separates the values in a column of text that is made of lists, if it is."""
    text = cells.drop_null()[:5000]
    if not len(text):
        return None
    if matches(text, _BRACKETS).mean() > 0.9:
        return next((mark for mark in ",;|" if mask(pc.match_substring(text, mark)).any()), " ")
    for mark in ";|, ":
        if mask(pc.match_substring(text, mark)).mean() < 0.05:
            continue
        rows, values = items(pa.chunked_array([pc.unique(text)]), mark)
        if (
            len(values) > rows.max(initial=0) + 1
            and matches(values, r"^[-+]?\.?\d[-+.\deE]*$").all()
        ):
            return mark
        # Lists repeat their values in new combinations. The clauses of sentences don't.
        distinct = pc.count_distinct(values).as_py()
        if mark != " " and distinct < rows.max(initial=0) + 1 and 3 * distinct <= len(values):
            return mark
    return None


def items(cells: pa.ChunkedArray, separator: str | None) -> tuple[np.ndarray, pa.ChunkedArray]:
    """Every value in the column, and the row that it is in."""
    if not is_list(cells):
        cells = _split(as_text(cells), separator)
    lengths = np.asarray(pc.list_value_length(cells).fill_null(0))
    rows, values = np.arange(len(cells)).repeat(lengths), pc.list_flatten(cells)
    if values.type in (pa.string(), pa.large_string()):
        values = pc.utf8_trim(values.cast(pa.string()), " \t\r\n\"'")
        filled = mask(pc.not_equal(values, ""))
        rows, values = rows[filled], values.filter(filled)
    return rows, values


def _split(text: pa.ChunkedArray, separator: str | None) -> pa.ChunkedArray:
    text = pc.if_else(without_blanks(text).is_valid(), text, None)
    quoted = matches(text, r"""^[\[{(]\s*['"]""").any()
    text = pc.replace_substring_regex(text, r"(?s)^[\[{(](.*)[\]})]$", r"\1")
    if quoted:  # Then a value may have a separator in it.
        return pc.split_pattern_regex(text, r"""['"](\s*,\s*|\s+)['"]""")
    if separator == ANY_SEPARATOR:
        text = pc.replace_substring_regex(text, "[,;|]", " ")
    if separator in (" ", ANY_SEPARATOR):
        return pc.utf8_split_whitespace(text)
    return pc.split_pattern(text, separator or ",")
