"""Reading a column as numbers, in whichever way they are spelled."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.table import Table, as_text, mask, matches
from gcnkit.data.questions import ask
from gcnkit.errors import InputError, quote

_WORDS_FOR_BLANK = r"na n/a nan nat null none unknown missing - ? \n <na>"
_SPREADSHEET_ERRORS = "#n/a #div/0! #value! #ref! #num!"
BLANKS = (*_WORDS_FOR_BLANK.split(), *_SPREADSHEET_ERRORS.split())
_FALSE, _TRUE = ["false", "no", "f", "n", "0"], ["true", "yes", "t", "y", "1"]
# Letters are flags only beside their own words: F and N are two values, not two spellings of one.
_FLAG_FAMILIES = (
    {"false", "true", "no", "yes", "0", "1"},
    {"false", "true", "f", "t"},
    {"no", "yes", "n", "y"},
)
LARGEST = float(np.finfo(np.float32).max)

_SPELLING = r"^[+-]?((\d+|[1-9]\d{{0,2}}([{group} ']\d{{3}})+)({mark}\d*)?|{mark}\d+)(e[+-]?\d+)?$"
_WITH_POINT = _SPELLING.format(group=",", mark=r"\.") + r"|^[+-]?inf(inity)?$"
_WITH_POINT += r"|^[+-]?[1-9]\d?(,\d\d)+,\d{3}(\.\d*)?$"  # Lakhs and crores.
_WITH_COMMA = _SPELLING.format(group=".", mark=",")
_CURRENCY = (
    r"(r|us|a|c|hk|nz)?\p{Sc}|usd|eur|gbp|chf|jpy|inr|pln|sek|nok|dkk|czk|brl|zł|kč|kr\.?|rs\.?"
)
# One number as Python prints it: np.float64(0.5), tensor(0.5) or Decimal('0.5').
PRINTED_NUMBER = r"(?i)(?:(?:np|numpy)\.\w+|tensor|decimal)\('?([-+.\w]+)'?(?:, \w+=[^()]*)?\)"
_HEXADECIMAL = r"^[-+]?0x[\da-f]\.?[\da-f]*p[-+]?\d{1,3}$"


def filled_cells(table: Table, column: str) -> pa.ChunkedArray:
    """The column, with null for each of the user's spellings of a blank."""
    return table.conventions.blank_cells(table[column])


def with_cells(table: Table, column: str, cells: pa.ChunkedArray) -> Table:
    """A table of these cells alone, whose errors name the rows of ``table``."""
    return replace(table, data=pa.table({column: cells}))


def ask_about_rows(table: Table, rows: np.ndarray, cause: str, remedy: str) -> None:
    """A question about the first row of the mask ``rows``, which counts the others."""
    ask(str(table.error(rows, cause, "")).rstrip(), remedy)


def without_blanks(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """As text in lower case, with null for each word that stands for a blank."""
    text = pc.utf8_lower(as_text(cells))
    return pc.if_else(pc.is_in(text, pa.array(BLANKS)), None, text)


def non_numbers(cells: pa.ChunkedArray) -> tuple[np.ndarray, int]:
    """Which cells are neither numbers nor blanks, and how many cells are not blank."""
    filled = len(cells) - cells.null_count
    if pa.types.is_temporal(cells.type) and not pa.types.is_duration(cells.type):
        return mask(cells.is_valid()), filled
    if _is_plain_numbers(cells):
        return np.zeros(len(cells), bool), filled
    if is_flag(cells):
        return np.zeros(len(cells), bool), len(cells) - without_blanks(cells).null_count
    text = _clean_text(cells)
    return _words(text), len(text) - text.null_count


def words_among_numbers(cells: pa.ChunkedArray) -> np.ndarray:
    """Which cells are neither numbers nor blanks, each judged alone. "yes" is a word here."""
    return np.zeros(len(cells), bool) if _is_plain_numbers(cells) else _words(_clean_text(cells))


def is_flag(cells: pa.ChunkedArray) -> bool:
    """Whether the cells say yes and no, and nothing else."""
    values = set(pc.unique(without_blanks(cells)).drop_null()[:7].to_pylist())
    return any(values <= family for family in _FLAG_FAMILIES)


def with_flags_as_digits(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if _is_plain_numbers(cells):
        return cells
    text = as_text(cells)
    lowered = pc.utf8_lower(text)
    for spellings, digit in (_FALSE, "0"), (_TRUE, "1"):
        text = pc.if_else(pc.is_in(lowered, pa.array(spellings)), digit, text)
    return text


def possible_marks(cells: pa.ChunkedArray) -> tuple[np.ndarray, np.ndarray]:
    """Which cells are numbers if a point marks decimals, and which if a comma does."""
    text = _clean_text(cells)
    return matches(text, _WITH_POINT), matches(text, _WITH_COMMA)


def read_numbers(table: Table, column: str, remedy: str, mark: str | None = None) -> np.ndarray:
    """The column in float64, with NaN for a blank. Anything else is an error.

    ``mark`` is the decimal mark to assume where the cells would allow either.
    """
    cells = filled_cells(table, column)
    mark = mark or table.conventions.decimal
    parsed = _typed_or_plain(cells, mark)
    if parsed is None:
        cells = with_flags_as_digits(cells) if is_flag(cells) else cells
        parsed = _parse_text(with_cells(table, column, cells), column, remedy, mark)
    return _to_finite_array(table, column, parsed, remedy)


def read_each_number(table: Table, column: str, remedy: str, mark: str) -> np.ndarray:
    """Like `read_numbers`, but no cell has a say in how another is read."""
    cells = filled_cells(table, column)
    parsed = _typed_or_plain(cells, mark)
    if parsed is None:
        text = _clean_text(cells)
        if (words := _words(text)).any():
            raise _no_number(table, column, words, remedy)
        point, comma = matches(text, _WITH_POINT), matches(text, _WITH_COMMA)
        parsed = _parse_plain(pc.if_else(comma if mark == "," else ~point, _with_point(text), text))
    return _to_finite_array(table, column, parsed, remedy)


def _typed_or_plain(cells: pa.ChunkedArray, mark: str | None) -> pa.ChunkedArray | None:
    if pa.types.is_floating(cells.type):
        return cells.to_numpy()
    if _is_numeric(cells.type):
        return cells.cast(pa.float64(), safe=False)
    return None if mark == "," else _plain_numbers(cells)


def _to_finite_array(table: Table, column: str, parsed: pa.ChunkedArray, remedy: str) -> np.ndarray:
    values = np.asarray(parsed, float)
    if (huge := np.abs(values) > LARGEST).any():
        cause = f"{quote(column)} is {values[huge][0]}, which is too large to compute with"
        raise table.error(huge, cause, remedy)
    return values


def _parse_text(table: Table, column: str, remedy: str, mark: str | None) -> pa.ChunkedArray:
    text = _clean_text(table[column])
    filled = mask(text.is_valid())
    not_point = filled & ~matches(text, _WITH_POINT)
    not_comma = filled & ~matches(text, _WITH_COMMA)
    if not_point.any() and not_comma.any():
        raise _no_number(table, column, min(not_point, not_comma, key=np.sum), remedy)
    if not_point.any() or (mark == "," and not not_comma.any()):
        text = _with_point(text)
    elif mark is None and not not_comma.any() and (unclear := matches(text, ",")).any():
        value = quote(text[int(unclear.argmax())])
        cause = f"the comma in {value} of {quote(column)} could mark decimals or thousands"
        remedy = 'Pass --decimal "," for decimals, or --decimal "." for thousands.'
        ask_about_rows(table, unclear, cause, remedy)
    return _parse_plain(text)


def _no_number(table: Table, column: str, bad: np.ndarray, remedy: str) -> InputError:
    value = quote(table[column][int(bad.argmax())])
    return table.error(bad, f"{quote(column)} holds numbers, but this cell is {value}", remedy)


def _with_point(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring(pc.replace_substring(text, ".", ""), ",", ".")


def _parse_plain(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(text, r"[, ']|^\+", "").cast(pa.float64())


def _words(text: pa.ChunkedArray) -> np.ndarray:
    return mask(text.is_valid()) & ~matches(text, _WITH_POINT) & ~matches(text, _WITH_COMMA)


def _is_plain_numbers(cells: pa.ChunkedArray) -> bool:
    return _is_numeric(cells.type) or _plain_numbers(cells) is not None


def _is_numeric(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def _plain_numbers(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        return as_text(cells).cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _without_program_notation(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Plain decimals for Python's wrapped numbers, Fortran's 1.5d-03 and C's 0x1.8p+1."""
    text = pc.replace_substring_regex(text, f"^{PRINTED_NUMBER}$", r"\1")
    text = pc.replace_substring_regex(text, r"^([-+]?\d*\.\d+)d([-+]\d+)$", r"\1e\2")
    if not (hexadecimal := matches(text, _HEXADECIMAL)).any():
        return text
    decimals = [f"{float.fromhex(cell):.17e}" for cell in text.filter(hexadecimal).to_pylist()]
    return pa.chunked_array([pc.replace_with_mask(text.combine_chunks(), hexadecimal, decimals)])


def _clean_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    text = pc.replace_substring(without_blanks(cells), "\N{MINUS SIGN}", "-")
    if (wide := matches(text, r"[\x{ff01}-\x{ff5e}]")).any():  # As typed in China and Japan.
        text = pc.if_else(wide, pc.utf8_normalize(text, "NFKD"), text)
    if matches(text, r"\w\(|0x|\dd[-+]").any():
        text = _without_program_notation(text)
    text = pc.replace_substring_regex(text, r"\p{Zs}", " ")
    text = pc.replace_substring_regex(text, rf"({_CURRENCY}) ?([-(]?[.,]?\d)", r"\3")
    text = pc.replace_substring_regex(text, rf"(\d) ?({_CURRENCY})(\)?)$", r"\1\4")
    text = pc.replace_substring(text, "\N{RIGHT SINGLE QUOTATION MARK}", "'")
    text = pc.replace_substring_regex(text, r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2")  # Accounting.
    return pc.replace_substring_regex(text, r" ?%$", "e-2")
