"""Reading a column as numbers, in whichever way they are spelled."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.table import Table, as_text, mask
from gcnkit.errors import quoted

BLANKS = pa.array(["na", "n/a", "#n/a", "nan", "null", "none", "unknown", "missing", "-", "?"])
LARGEST = float(np.finfo(np.float32).max)

_SPELLING = r"^[+-]?((\d+|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)({mark}\d*)?|{mark}\d+)(e[+-]?\d+)?$"
_WITH_POINT = _SPELLING.format(group=",", mark=r"\.") + r"|^[+-]?inf(inity)?$"
_WITH_COMMA = _SPELLING.format(group=".", mark=",")


def numeric_share(cells: pa.ChunkedArray) -> float:
    """The share of the filled cells that are numbers."""
    if _is_numeric(cells.type) or _plain_numbers(cells) is not None:
        return 1.0
    text = _cleaned(cells)
    found = _matches(text, _WITH_POINT) | _matches(text, _WITH_COMMA)
    return found.sum() / max(len(text) - text.null_count, 1)


def decimal_mark(cells: pa.ChunkedArray) -> str | None:
    """The mark that a column of numbers shows itself to use, if it does."""
    if _is_numeric(cells.type):
        return None
    if _plain_numbers(cells) is not None:
        return "." if _matches(as_text(cells), r"\.").any() else None
    text = _cleaned(cells).drop_null()
    if _matches(text, _WITH_POINT).all():
        return "." if _matches(text, r"\.").any() or not _matches(text, _WITH_COMMA).all() else None
    return ","


def read_numbers(table: Table, column: str, remedy: str, mark: str | None = None) -> np.ndarray:
    """The column in float64, with NaN for a blank. Anything else is an error.

    ``mark`` is the decimal mark to assume where the cells would allow either.
    """
    cells, parsed = table[column], None
    if _is_numeric(cells.type):
        parsed = cells.cast(pa.float64(), safe=False)
    elif mark != ",":
        parsed = _plain_numbers(cells)
    parsed = _spelled_numbers(table, column, remedy, mark) if parsed is None else parsed
    values = np.asarray(parsed, float)
    if (huge := np.abs(values) > LARGEST).any():
        cause = f"{quoted(column)} is {values[huge][0]}, which is too large to compute with"
        raise table.error(huge, cause, remedy)
    return values


def _spelled_numbers(table: Table, column: str, remedy: str, mark: str | None) -> pa.ChunkedArray:
    text = _cleaned(table[column])
    filled = mask(text.is_valid())
    not_point = filled & ~_matches(text, _WITH_POINT)
    not_comma = filled & ~_matches(text, _WITH_COMMA)
    if not_point.any() and not_comma.any():
        bad = min(not_point, not_comma, key=np.sum)
        value = quoted(table[column][int(bad.argmax())])
        raise table.error(bad, f"{quoted(column)} holds numbers, but this cell is {value}", remedy)
    if not_point.any() or (mark == "," and not not_comma.any()):
        text = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    elif mark is None and not not_comma.any() and (unclear := _matches(text, ",")).any():
        value = quoted(text[int(unclear.argmax())])
        raise table.error(
            unclear,
            f"the comma in {value} of {quoted(column)} could mark decimals or thousands",
            "Save the numbers with a decimal point and no thousands separator.",
        )
    return pc.replace_substring_regex(text, r"[, ']|^\+", "").cast(pa.float64())


def _is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _plain_numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        return as_text(cells).cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _cleaned(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    text = pc.replace_substring(pc.utf8_lower(as_text(cells)), "\N{MINUS SIGN}", "-")
    text = pc.replace_substring_regex(text, r"\p{Zs}", " ")
    text = pc.if_else(pc.is_in(text, BLANKS), None, text)
    text = pc.replace_substring_regex(text, r" ?\p{Sc} ?", "")  # Currency signs.
    text = pc.replace_substring_regex(text, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")  # Accounting.
    return pc.replace_substring_regex(text, r" ?%$", "e-2")


def _matches(text: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return mask(pc.match_substring_regex(text, pattern))
