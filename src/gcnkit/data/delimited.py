"""CSV and its relatives. Every cell is read as text, so `007` and `NA` stay as they are."""

import csv
import io
import logging
import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from gcnkit.errors import InputError, warn

log = logging.getLogger(__name__)

SEPARATORS = "\t;|,"  # In a tie the earlier one wins: commas turn up inside cells most often.
SAMPLE_ROWS = 100
MAX_ROW_BYTES = 2**24
_NUMBER = re.compile(r"\s*[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?\s*")
_LAST_ROW = "\ufffe"  # A character that no text has.


@dataclass(frozen=True)
class _Layout:
    separator: str
    width: int
    above: int  # Rows before the first row of data.
    header: list[str] | None


def read_delimited(path: Path, header: bool = True) -> tuple[pa.Table, np.ndarray]:
    """The cells, and each row's number. With ``header``, a first row of names is looked for."""
    with pa.input_stream(path) as stream:
        content = stream.read()
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        row = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, row {row:,}: this is not UTF-8 text.\n"
            'Save the table as "CSV UTF-8", or as Parquet.'
        ) from None
    del content
    layout, start = _layout(path, text[:MAX_ROW_BYTES], header)
    # An unclosed quote swallows the rest of the file. A row added at the end shows when one has.
    ending = "" if text.endswith(("\n", "\r")) else "\n"
    body = f"{text[start:]}{ending}{_LAST_ROW}{layout.separator * (layout.width - 1)}\n".encode()
    del text
    cells, rows = _parse(path, body, layout)
    if not len(rows) or cells[0][-1].as_py() != _LAST_ROW:
        raise _unclosed_quote(path, rows[-1] if len(rows) else layout.above + 1)
    if body.count(b"\n") > rows[-1] - layout.above:
        _warn_of_swallowed_rows(path, cells, rows, layout)
    return cells[:-1], rows[:-1]


def _parse(path: Path, body: bytes, layout: _Layout) -> tuple[pa.Table, np.ndarray]:
    skipped: list[int] = []
    ragged: list[arrow_csv.InvalidRow] = []

    def on_other_width(row: arrow_csv.InvalidRow) -> str:
        if row.text.startswith("#") or not row.text.strip(f" \t{layout.separator}"):
            skipped.append(row.number - 1)
            return "skip"
        ragged.append(row)
        return "error"

    numbers = [str(k + 1) for k in range(layout.width)]
    try:
        cells = arrow_csv.read_csv(
            pa.BufferReader(body),
            # On one thread, the reader can tell the number of a bad row.
            arrow_csv.ReadOptions(
                column_names=numbers, use_threads=False, block_size=MAX_ROW_BYTES
            ),
            arrow_csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_other_width,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(numbers, pa.string())),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise InputError(
                f"{path} has a row of more than {MAX_ROW_BYTES >> 20} MiB.\n"
                "Look for a quote that is opened and never closed."
            ) from None
        row = ragged[0]
        if _LAST_ROW in row.text:
            raise _unclosed_quote(path, layout.above + row.number) from None
        raise InputError(
            f"{path}, row {layout.above + row.number:,}: there are {row.actual_columns} cells, but "
            f"the table has {layout.width} columns.\nGive every row the same number of cells, and "
            f"put quotes around a cell that contains {layout.separator!r}."
        ) from None
    rows = np.delete(np.arange(cells.num_rows + len(skipped)), skipped) + layout.above + 1
    return cells.rename_columns(layout.header or numbers), rows


def _warn_of_swallowed_rows(path: Path, cells: pa.Table, rows: np.ndarray, layout: _Layout) -> None:
    """Two stray quotes make one cell of all between them, with a row's separators for each line."""
    for column in cells.columns:
        lines, separators = (
            np.asarray(pc.count_substring(column, s)) for s in ("\n", layout.separator)
        )
        if (odd := (lines > 0) & (separators == lines * (layout.width - 1))).any():
            warn(
                f"{path}, row {rows[odd][0]:,}: a quoted cell runs on over {lines[odd][0]:,} more "
                "lines, which look like rows. If they are, remove the stray quote."
            )


def _unclosed_quote(path: Path, row: int) -> InputError:
    return InputError(
        f"{path}, row {row:,}: a quote is opened and never closed.\n"
        'Close it. Inside a quoted cell, write a quote as "".'
    )


def _layout(path: Path, text: str, header: bool) -> tuple[_Layout, int]:
    """The layout, and the position in the text at which the data begins."""
    samples = {separator: _sample(text, separator) for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda s: _usual_width(samples[s])[::-1])
    sample = samples[separator]
    width, _ = _usual_width(sample)
    above = next((k for k, (row, _) in enumerate(sample) if not _is_title(row, width)), None)
    if above is None:
        raise InputError(f"{path} has no rows.\nIt needs a row of column names, and then the data.")
    first = sample[above][0]
    below = [row for row, _ in sample[above + 1 :] if len(row) == len(first)]
    if header and _is_header(first, below):
        if any("".join(row).strip() for row, _ in sample[:above]):
            log.info(f"{path}: the header is in row {above + 1}; the text above it is passed over.")
        return _Layout(separator, len(first), above + 1, first), sample[above][1]

    # Without a header, a title can't be told from a row with blanks, so that counts as a row.
    above = next(k for k, (row, _) in enumerate(sample) if len(row) == len(first))
    log.info(f"{path} has no header, so its columns are called 1 to {len(first)}.")
    if len(first) > 1 and first == [str(k) for k in range(len(first))]:
        warn(
            f"{path}: the first row, {separator.join(first)[:20]}, is read as data. If these are "
            "the column names that pandas gives by default, use other names."
        )
    return _Layout(separator, len(first), above, None), sample[above - 1][1] if above else 0


def _sample(text: str, separator: str) -> list[tuple[list[str], int]]:
    """The first rows, each with the position at which it ends."""
    stream, rows = io.StringIO(text, newline=""), []
    try:
        for row in islice(csv.reader(stream, delimiter=separator), SAMPLE_ROWS):
            rows.append((row, stream.tell()))
    except csv.Error:  # A very long cell, perhaps only with this separator. Arrow will judge it.
        pass
    return rows


def _usual_width(sample: list[tuple[list[str], int]]) -> tuple[int, float]:
    """The commonest number of cells, and the share of rows that have it; 0 for one column."""
    widths = [len(row) for row, _ in sample if "".join(row).strip()]
    if not widths:
        return 1, 0
    width, count = max(Counter(widths).items(), key=lambda item: item[::-1])
    return width, count / len(widths) if width > 1 else 0


def _is_title(row: list[str], width: int) -> bool:
    """Whether a row above the table is empty, a comment, or too sparse to be its header."""
    filled = sum(bool(cell.strip()) for cell in row)
    if filled == 0 or (row[0].startswith("#") and len(row) != width):
        return True
    return bool(row[0].strip()) and filled < width and filled <= max(width // 4, 1) + (width > 4)


def _is_header(first: list[str], below: list[list[str]]) -> bool:
    """A row is a header unless it starts with a number and has one in every numeric column."""
    if not _NUMBER.fullmatch(first[0]):
        return True
    for column, name in enumerate(first):
        values = [row[column] for row in below if row[column].strip()]
        numeric = values and all(_NUMBER.fullmatch(value) for value in values)
        if numeric and name.strip() and not _NUMBER.fullmatch(name):
            return True
    return False
