"""Reading a column as numbers, in whichever way they are spelled."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.tables.table import Table, as_text, mask, matches
from gcnkit.errors import quoted

_WORDS_FOR_BLANK = r"na n/a nan nat null none unknown missing - ? \n <na>"
_SPREADSHEET_ERRORS = "#n/a #div/0! #value! #ref! #num!"
BLANKS = (*_WORDS_FOR_BLANK.split(), *_SPREADSHEET_ERRORS.split())
_FALSE, _TRUE = ["false", "no", "f", "n", "0"], ["true", "yes", "t", "y", "1"]
LARGEST = float(np.finfo(np.float32).max)

_SPELLING = r"^[+-]?((\d+|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)({mark}\d*)?|{mark}\d+)(e[+-]?\d+)?$"
_WITH_POINT = _SPELLING.format(group=",", mark=r"\.") + r"|^[+-]?inf(inity)?$"
_WITH_POINT += r"|^[+-]?[1-9]\d?(,\d\d)+,\d{3}(\.\d*)?$"  # Lakhs and crores.
_WITH_COMMA = _SPELLING.format(group=".", mark=",")
_CURRENCY = (
    r"(r|us|a|c|hk|nz)?\p{Sc}|usd|eur|gbp|chf|jpy|inr|pln|sek|nok|dkk|czk|brl|zł|kč|kr\.?|rs\.?"
)


def without_blanks(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """As text in lower case, with null for each word that stands for a blank."""
    text = pc.utf8_lower(as_text(cells))
    return pc.if_else(pc.is_in(text, pa.array(BLANKS)), None, text)


def non_numbers(cells: pa.ChunkedArray) -> tuple[np.ndarray, int]:
    """Which cells are neither numbers nor blanks, and how many cells are not blank."""
    if _is_numeric(cells.type) or _plain_numbers(cells) is not None or _booleans(cells) is not None:
        return np.zeros(len(cells), bool), len(cells) - cells.null_count
    text = _cleaned(cells)
    found = matches(text, _WITH_POINT) | matches(text, _WITH_COMMA)
    return mask(text.is_valid()) & ~found, len(text) - text.null_count


def lead_of_points(cells: pa.ChunkedArray) -> int:
    """The cells that can only have a decimal point, less those that can only have a comma."""
    text = _cleaned(cells)
    return int(matches(text, _WITH_POINT).sum()) - int(matches(text, _WITH_COMMA).sum())


def read_numbers(table: Table, column: str, remedy: str, mark: str | None = None) -> np.ndarray:
    """The column in float64, with NaN for a blank. Anything else is an error.

    ``mark`` is the decimal mark to assume where the cells would allow either.
    """
    cells, parsed = table[column], None
    if pa.types.is_floating(cells.type):
        parsed = cells.to_numpy()
    elif _is_numeric(cells.type):
        parsed = cells.cast(pa.float64(), safe=False)
    elif mark != ",":
        parsed = _plain_numbers(cells)
    parsed = _booleans(cells) if parsed is None else parsed
    parsed = _spelled_numbers(table, column, remedy, mark) if parsed is None else parsed
    values = np.asarray(parsed, float)
    if (huge := np.abs(values) > LARGEST).any():
        cause = f"{quoted(column)} is {values[huge][0]}, which is too large to compute with"
        raise table.error(huge, cause, remedy)
    return values


def _spelled_numbers(table: Table, column: str, remedy: str, mark: str | None) -> pa.ChunkedArray:
    text = _cleaned(table[column])
    filled = mask(text.is_valid())
    not_point = filled & ~matches(text, _WITH_POINT)
    not_comma = filled & ~matches(text, _WITH_COMMA)
    if not_point.any() and not_comma.any():
        bad = min(not_point, not_comma, key=np.sum)
        value = quoted(table[column][int(bad.argmax())])
        raise table.error(bad, f"{quoted(column)} holds numbers, but this cell is {value}", remedy)
    if not_point.any() or (mark == "," and not not_comma.any()):
        text = pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")
    elif mark is None and not not_comma.any() and (unclear := matches(text, ",")).any():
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


def _booleans(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    text = without_blanks(cells)
    if not set(pc.unique(text).drop_null()[:11].to_pylist()) <= {*_FALSE, *_TRUE}:
        return None
    return pc.if_else(text.is_null(), None, pc.is_in(text, pa.array(_TRUE))).cast(pa.float64())


def _cleaned(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    text = pc.replace_substring(without_blanks(cells), "\N{MINUS SIGN}", "-")
    if (wide := matches(text, r"[\x{ff01}-\x{ff5e}]")).any():  # As typed in China and Japan.
        text = pc.if_else(wide, pc.utf8_normalize(text, "NFKD"), text)
    text = pc.replace_substring_regex(text, r"\p{Zs}", " ")
    text = pc.replace_substring_regex(text, rf"({_CURRENCY}) ?([-(]?[.,]?\d)", r"\3")
    text = pc.replace_substring_regex(text, rf"(\d) ?({_CURRENCY})(\)?)$", r"\1\4")
    text = pc.replace_substring(text, "\N{RIGHT SINGLE QUOTATION MARK}", "'")
    text = pc.replace_substring_regex(text, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")  # Accounting.
    return pc.replace_substring_regex(text, r" ?%$", "e-2")
