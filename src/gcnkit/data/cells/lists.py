"""Cells that hold several values: typed lists, ``[1, 2]``, ``['a', 'b']`` or ``a;b``."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.numbers import PRINTED_NUMBER, without_blanks
from gcnkit.data.cells.table import as_text, mask, matches

ANY_SEPARATOR = "any"  # Between numbers, any of them can only be a separator.
_BRACKETS = r"(?s)^(\[.*\]|\{.*\}|\(.*,.*\))$"
_QUOTED = r"""^[\[{(]\s*['"]"""
# As NumPy, PyTorch, Spark and R print a vector, with any dtype= or device= after the values.
_PRINTED_VECTOR = (
    r"(?is)^(?:(?:np\.)?array|tensor|densevector|wrappedarray|list|c)"
    r"\((.*?)(?:,\s*\w+=.*)?\)$"
)


def is_list(cells: pa.ChunkedArray) -> bool:
    kind = cells.type
    return (
        pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    )


def is_bracketed(text: pa.ChunkedArray) -> np.ndarray:
    return matches(text, _BRACKETS)


def is_quoted(text: pa.ChunkedArray) -> np.ndarray:
    """Which lists have their values in quotes, and so need no separator to be known."""
    return matches(text, _QUOTED)


def unwrap_vectors(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Printed vectors as plain lists: ``array([1., 2.])`` and ``[np.int64(1)]`` lose the names."""
    if cells.type != pa.string() or not matches(cells, r"\w\(|^\[\s*\[").any():
        return cells
    text = pc.replace_substring_regex(cells, PRINTED_NUMBER, r"\1")
    text = pc.replace_substring_regex(text, _PRINTED_VECTOR, r"[\1]")
    return pc.replace_substring_regex(text, r"^[\[\s]+([^\[\]]*)[\]\s]+$", r"[\1]")


def list_separator(cells: pa.ChunkedArray) -> str | None:
    """What separates the values in a column of text that is made of lists, if it is."""
    text = cells.drop_null()[:5000]
    if not len(text):
        return None
    if is_bracketed(text).mean() > 0.9:
        return first_separator(text, ",;|")
    for mark in ";|, ":
        if mask(pc.match_substring(text, mark)).mean() < 0.05:
            continue
        rows, values = items(pa.chunked_array([pc.unique(text)]), mark)
        if (
            len(values) > rows.max(initial=0) + 1
            and matches(values, r"(?i)^[-+]?(\.?\d[-+.\de]*|\d+,\d+|nan)$").all()
        ):
            return mark
        # Lists repeat their values in new combinations. The clauses of sentences don't.
        distinct = pc.count_distinct(values).as_py()
        if mark != " " and distinct < rows.max(initial=0) + 1 and 3 * distinct <= len(values):
            return mark
    return None


def first_separator(text: pa.ChunkedArray, marks: str) -> str:
    """The first of ``marks`` that any cell holds, or else a space."""
    return next((mark for mark in marks if mask(pc.match_substring(text, mark)).any()), " ")


def items(cells: pa.ChunkedArray, separator: str | None) -> tuple[np.ndarray, pa.ChunkedArray]:
    """Every value in the column, and the row that it is in."""
    if not is_list(cells):
        cells = _split(as_text(cells), separator)
    lengths = np.asarray(pc.list_value_length(cells).fill_null(0))
    rows = np.arange(len(cells)).repeat(lengths)
    values = pc.list_flatten(cells)
    if values.type in (pa.string(), pa.large_string()):
        values = pc.utf8_trim(values.cast(pa.string()), " \t\r\n\"'")
        filled = mask(pc.not_equal(values, ""))
        rows = rows[filled]
        values = values.filter(filled)
    return rows, values


def _split(text: pa.ChunkedArray, separator: str | None) -> pa.ChunkedArray:
    text = pc.if_else(without_blanks(text).is_valid(), text, None)
    quoted = is_quoted(text)
    text = pc.replace_substring_regex(text, r"(?s)^[\[{(](.*)[\]})]$", r"\1")
    plain = _split_at(text, separator)
    if not quoted.any():
        return plain
    # A value in quotes may have a separator in it.
    return pc.if_else(quoted, pc.split_pattern_regex(text, r"""['"](\s*,\s*|\s+)['"]"""), plain)


def _split_at(text: pa.ChunkedArray, separator: str | None) -> pa.ChunkedArray:
    if separator == ANY_SEPARATOR:
        text = pc.replace_substring_regex(text, "[,;|]", " ")
    if separator in (" ", ANY_SEPARATOR):
        return pc.utf8_split_whitespace(text)
    return pc.split_pattern(text, separator or ",")
