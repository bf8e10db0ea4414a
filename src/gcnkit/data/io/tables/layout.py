"""Finding a text table's separator and header, from its first rows."""

import csv
import io
import logging
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

from gcnkit.data import limits
from gcnkit.data.cells.numbers import BLANKS
from gcnkit.data.questions import ask
from gcnkit.data.schema import names
from gcnkit.errors import InputError, quote

log = logging.getLogger(__name__)

SEPARATORS = "\t;|,"  # In a tie the earlier one wins: commas turn up inside cells most often.
SAMPLE_ROWS, SAMPLE_SIZE = 1000, 2**18
COMMENT = r"^[#%]+(\s|$)"  # Without the space it may be an id, such as a hashtag.
_NUMBER = re.compile(r"\s*[+-]?(\d+(?:[.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?\s*")

Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    above: int  # Rows before the first row of data.
    start: int  # That row's position in the text.
    header: Row | None


def find_separator(text: str) -> str:
    """The one that gives the most rows the same number of cells. A space stands for any blanks."""
    head = _head(text)
    shapes = {separator: _usual_width(_sample(head, separator)) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda s: shapes[s][::-1])
    top = (row for row, _ in _sample(head, separator)[:10] if not _is_comment(row))
    if any(len(row) > 1 and names.plain(row[0]) in names.USUAL for row in top):
        return separator
    spaced = _usual_width(_sample(single_spaced(head), " "))[1]
    # Tabs may be mixed with spaces, but another separator that most rows have is meant as one.
    share = shapes[separator][1]
    if spaced > share and re.match(r'"[^"\n]*" "', head):
        return " "
    if spaced > 0.9 and separator not in re.sub(r'(?<= )"[^"\n]*"', "", head):
        return " "  # The other separator is only within quoted cells.
    return " " if spaced > max(share, 0.9) and (separator == "\t" or share < 0.5) else separator


def single_spaced(text: str) -> str:
    """With one space between cells, and none at the ends of a line."""
    text = text.replace("\t", " ")
    while "  " in text:
        text = text.replace("  ", " ")
    for end in "\r\n":
        text = text.replace(f" {end}", end).replace(f"{end} ", end)
    return text.strip(" ")


def find_layout(path: Path, text: str, separator: str, header: bool) -> Layout:
    """With ``header``, a first row of names is looked for."""
    sample = _sample(_head(text), separator)
    rows = [row for row, _ in sample]
    width, _ = _usual_width(sample)
    limits.check_count(str(path), width, limits.COLUMNS, "columns")
    above = next((k for k, row in enumerate(rows) if not _is_title(row, width)), None)
    if above is None:
        raise InputError(f"{path} has no rows.\nIt needs a row of column names, and then the data.")
    # A title may be as wide as the table by chance. The usual names then tell the header.
    near = range(above, min(above + 5, len(rows)))
    after_gap = {k for k in near if k > above and not "".join(rows[k - 1]).strip()}
    above = next((k for k in near if _is_surely_header(rows[k], width, k in after_gap)), above)
    first = rows[above]
    below = [r for r in rows[above + 1 :][:100] if len(r) == len(first) and not _is_comment(r)]
    if _is_surely_header(first, width, after_gap=False):
        below = [row for row in below if row != first]
    if header and above and not _has_usual_name(first, below):
        marked = rows[above - 1]
        commented = re.sub(COMMENT, "", separator.join(marked)).split(separator)
        if _is_comment(marked) and len(marked) == len(first) and separator != " ":
            # It may be a header whose first name is "#" or "% share".
            is_like_data = any(map(is_number, marked[1:])) or any(
                cell == row[k] for row in (first, *below) for k, cell in enumerate(marked)
            )
            plainly = marked[0].strip() == "#" or not (_is_header(first, below) or is_like_data)
            if plainly or _has_usual_name(commented, below):
                return Layout(separator, len(first), above, sample[above - 1][1], marked)
        elif len(commented) == len(first) and _has_usual_name(commented, below):
            return Layout(separator, len(first), above, sample[above - 1][1], commented)
    # R quotes its names, and writes none for the column of row names.
    if (
        header
        and text.startswith('"')
        and len(rows[0]) == width - 1
        and _has_row_names(text, sample)
    ):
        return Layout(separator, width, 1, sample[0][1], ["", *rows[0]])
    if header and _is_header(first, below):
        if any("".join(row).strip() for row in rows[:above]):
            log.info(f"{path}: the header is in row {above + 1}; the text above it is passed over.")
        return Layout(separator, len(first), above + 1, sample[above][1], first)

    if header and _is_numbering(first, below) and len(rows) != len(first) + 1:
        return Layout(separator, len(first), above + 1, sample[above][1], first)
    if header:
        log.info(f"{path} has no header, so its columns are called 1 to {len(first)}.")
    above = _find_first_data(path, rows, above, separator)
    return Layout(separator, len(first), above, sample[above - 1][1] if above else 0, None)


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def is_filled(cell: str) -> bool:
    return cell.strip().lower() not in ("", *BLANKS)


def _find_first_data(path: Path, rows: list[Row], first_full: int, separator: str) -> int:
    """Without a header, only an empty row after it tells a title from a row with blanks."""
    width = len(rows[first_full])
    gap = max((k for k in range(first_full) if not "".join(rows[k]).strip()), default=0)
    shaped = [k for k, row in enumerate(rows) if len(row) == width and not _is_comment(row)]
    ids = [rows[k][0] for k in shaped if k >= first_full]
    # Whether a title could be a node: ids don't repeat, and are numbers throughout or not.
    for k in (k for k in shaped if k < gap and rows[k][0].strip()):
        if len(set(ids)) == len(ids) and is_number(rows[k][0]) == all(map(is_number, ids)):
            ask(
                f"{path}, row {k + 1}: {quote(rows[k][0])} could be a title or a row of data.",
                "Put a row of column names above the data.",
            )
    first = next(k for k in shaped if k >= gap)
    # A marked row as wide as the table may be data, which only the other rows can show.
    while first and separator != " " and _is_comment(above := rows[first - 1]):
        if len(above) != width or not "".join(above[1:]).strip():
            break
        first -= 1
    return first


def _is_numbering(first: Row, below: list[Row]) -> bool:
    """Whether the row is 0, 1, 2 and so on, as pandas names columns, over cells of other kinds."""
    if first != [str(k) for k in range(max(len(first), 2))] or not below:
        return False
    if not any(is_number(cell) for row in below for cell in row[:2]):
        return True
    return len(first) > 3 and not any(row[-1].strip().lstrip("-").isdecimal() for row in below)


def _head(text: str) -> str:
    """Whole lines from the top: a few of them, however long they are."""
    end = 0
    for line in islice(re.compile(r"[\r\n]+").finditer(text, 0, 2 * limits.ROW_BYTES), SAMPLE_ROWS):
        end = line.end()
        if end > SAMPLE_SIZE and text.count(line[0][-1], 0, end) > 10:
            break
    return text if len(text) <= SAMPLE_SIZE else text[: end or limits.ROW_BYTES]


def _sample(text: str, separator: str) -> list[tuple[Row, int]]:
    """The first rows, each with the position at which it ends."""
    stream = io.StringIO(text, newline="")
    rows = []
    try:
        for row in islice(csv.reader(stream, delimiter=separator), SAMPLE_ROWS):
            rows.append((row, stream.tell()))
    except csv.Error:  # A very long cell, perhaps only with this separator. Arrow will judge it.
        pass
    return rows


def _usual_width(sample: list[tuple[Row, int]]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows that have it; 0 for one column."""
    widths = [len(row) for row, _ in sample if "".join(row).strip() and not _is_comment(row)]
    if not widths:
        return 1, 0
    width, count = max(Counter(widths).items(), key=lambda item: item[::-1])
    return width, count / len(widths) if width > 1 else 0


def _is_comment(row: Row) -> bool:
    return bool(row and re.match(COMMENT, row[0]))


def _is_title(row: Row, width: int) -> bool:
    """Whether a row above the table is empty, a comment, or too sparse to be its header."""
    filled = sum(bool(cell.strip()) for cell in row)
    if filled == 0 or (row[0].startswith(("#", "%")) and len(row) != width) or _is_comment(row):
        return True
    return bool(row[0].strip()) and filled < width and filled <= max(width // 4, 1) + (width > 4)


def _has_row_names(text: str, sample: list[tuple[Row, int]]) -> bool:
    (header, _), *rest = sample
    quoted_names = all(text.startswith('"', start) for _, start in sample[:-1])
    return len(header) > 1 and quoted_names and all(row and row[-1] for row, _ in rest)


def _is_surely_header(row: Row, width: int, after_gap: bool) -> bool:
    found = {names.plain(cell) for cell in row} & names.USUAL
    return len(row) == width and len(found) >= 2 - after_gap and not _is_comment(row)


def _has_usual_name(first: Row, below: list[Row]) -> bool:
    return any(
        names.plain(name) in names.USUAL and all(row[column] != name for row in below)
        for column, name in enumerate(first)
    )


def _is_header(first: Row, below: list[Row]) -> bool:
    """A row is a header unless it is like the rows below it."""
    if not first[0].strip() or _has_usual_name(first, below):
        return True
    numbers = []
    recurs = False
    for column, name in enumerate(first):
        values = [row[column] for row in below if is_filled(row[column])]
        if not values or not all(map(is_number, values)):
            recurs |= name in values
        elif is_number(name):
            numbers.append(name.strip())
        elif is_filled(name):
            return True
    if is_number(first[0]) or recurs:
        return False
    if len(numbers) < 2:
        return not numbers
    # Rising whole numbers name columns, as years do.
    return all(map(str.isdecimal, numbers)) and all(a < b for a, b in pairwise(map(float, numbers)))
