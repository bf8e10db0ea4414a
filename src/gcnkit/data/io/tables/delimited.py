"""CSV and its relatives. Every cell is read as text, so `007` and `NA` stay as they are."""

import re
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from gcnkit.data.cells.table import Part, mask, matches
from gcnkit.data.io.tables.comments import could_be_data, find_comments
from gcnkit.data.io.tables.layout import Layout, find_layout, find_separator, single_spaced
from gcnkit.data.limits import ROW_BYTES
from gcnkit.data.questions import ask
from gcnkit.errors import InputError

_LAST_ROW = "\aend\a"  # No text has it. It is ASCII, so adding it doesn't widen the string.


def read_delimited(
    path: Path, text: str, header: bool, separator: str | None = None, well_formed: bool = False
) -> tuple[pa.Table, Part]:
    """The cells, and each row's number. With ``header``, a first row of names is looked for.

    In text that is ``well_formed``, no quote is a stray one.
    """
    separator = separator or find_separator(text)
    text = single_spaced(text) if separator == " " else text
    layout = find_layout(path, text, separator, header)
    # An unclosed quote swallows the rest of the file. A row added at the end shows when one has.
    ending = "" if text.endswith(("\n", "\r")) else "\n"
    text += f"{ending}{_LAST_ROW}{separator * (layout.width - 1)}\n"
    start = len(text[: layout.start].encode())
    body = text.encode()
    del text
    cells, rows = _parse(path, memoryview(body)[start:], layout)
    if not len(rows) or cells[0][-1].as_py() != _LAST_ROW:
        raise _unclosed_quote(path, rows[-1] if len(rows) else layout.above + 1)
    has_quotes = not well_formed and b'"' in body
    if has_quotes and max(body.count(b"\n"), body.count(b"\r") + 1) > rows[-1]:
        _ask_about_swallowed_rows(path, cells, rows, layout)
    cells, rows = cells[:-1], rows[:-1]
    if any(body.find(mark, start) >= 0 for mark in (b"#", b"%")):
        cells, rows = _without_comments(path, cells, rows, layout, body)
    if layout.header and pc.index(cells[0], layout.header[0]).as_py() >= 0:
        # Files that were joined end to end repeat their header.
        same = map(pc.equal, cells.columns, layout.header)
        keep = ~mask(reduce(pc.and_, same))
        cells = cells.filter(keep)
        rows = rows[keep]
    return cells, Part(str(path), rows, headed=path if layout.header else None)


def _without_comments(
    path: Path, cells: pa.Table, rows: np.ndarray, layout: Layout, body: bytes
) -> tuple[pa.Table, np.ndarray]:
    """Those that happen to have a row's number of cells. A cell in quotes starts none."""
    in_quotes = {found.decode() for found in re.findall(rb'"([#%][^"]*)"', body)}
    bare = ~mask(pc.is_in(cells[0], pa.array(in_quotes, pa.string())))
    keep = np.ones(len(rows), bool)
    keep[bare] = ~find_comments(path, cells.filter(bare), rows[bare], layout)
    return (cells, rows) if keep.all() else (cells.filter(keep), rows[keep])


def _parse(path: Path, body: memoryview, layout: Layout) -> tuple[pa.Table, np.ndarray]:
    skipped: list[arrow_csv.InvalidRow] = []
    ragged: list[arrow_csv.InvalidRow] = []

    def on_other_width(row: arrow_csv.InvalidRow) -> str:
        # A quote in a comment would take the next lines with it.
        is_comment = re.fullmatch(r"(#|%|```)[^\r\n]*[\r\n]*", row.text)
        if is_comment or not row.text.strip(f" \t{layout.separator}"):
            skipped.append(row)
            return "skip"
        ragged.append(row)
        return "error"

    numbers = [str(k + 1) for k in range(layout.width)]
    try:
        cells = arrow_csv.read_csv(
            pa.BufferReader(body),
            # On one thread, the reader can tell the number of a bad row.
            arrow_csv.ReadOptions(column_names=numbers, use_threads=False, block_size=ROW_BYTES),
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
                f"{path} has a row of more than {ROW_BYTES >> 20} MiB.\n"
                "Look for a quote that is opened and never closed."
            ) from None
        raise _ragged_row(path, ragged[0], layout) from None
    for row in skipped:
        if could_be_data(row.text, layout.separator, cells):
            raise _ragged_row(path, row, layout)
    rows = np.arange(layout.above + 1, layout.above + 1 + cells.num_rows + len(skipped))
    if skipped:
        rows = np.delete(rows, [row.number - 1 for row in skipped])
    return cells.rename_columns(layout.header or numbers), rows


def _ask_about_swallowed_rows(
    path: Path, cells: pa.Table, rows: np.ndarray, layout: Layout
) -> None:
    """Two stray quotes make one cell of all between them."""
    if layout.header:
        names = pa.table([[name] for name in layout.header], cells.column_names)
        cells = pa.concat_tables([names, cells])
        rows = np.append(layout.above, rows)
    for position, column in enumerate(cells.columns):
        runs_on = matches(column, r"[\r\n]")
        if not runs_on.any():
            continue
        text = column.filter(runs_on)
        first_line = pc.replace_substring_regex(text, r"(?s)[\r\n].*", "")
        last_line = pc.replace_substring_regex(text, r"(?s)^.*[\r\n]", "")
        # The first line would end one row, and the last line begin another.
        ends_a_row = _count_separators(first_line, layout) == layout.width - 1 - position
        begins_a_row = _count_separators(last_line, layout) == position
        swallowed = ends_a_row & begins_a_row
        is_prose = runs_on.sum() > 10 and swallowed.mean() < 0.5
        if swallowed.any() and not is_prose:
            ask(
                f"{path}, row {rows[runs_on][swallowed][0]:,}: a quoted cell runs on over lines "
                "that look like rows.",
                "If they are rows, remove the stray quote. "
                "If they are one cell, remove its line breaks, or save the table as Parquet.",
            )


def _count_separators(lines: pa.ChunkedArray, layout: Layout) -> np.ndarray:
    """Without those that a space follows, as in prose, unless the header is written so."""
    count = np.asarray(pc.count_substring(lines, layout.separator))
    is_padded = any(name.startswith(" ") for name in layout.header or " ")
    if is_padded or layout.separator not in ",;":
        return count
    in_prose = np.asarray(pc.count_substring(lines, f"{layout.separator} "))
    return np.where(in_prose == count, 0, count)


def _ragged_row(path: Path, row: arrow_csv.InvalidRow, layout: Layout) -> InputError:
    number = layout.above + row.number
    if _LAST_ROW in row.text:
        return _unclosed_quote(path, number)
    remedy = (
        "It runs on over several lines, so look for a stray quote in it."
        if re.search(r"[\r\n].", row.text)
        else "Give every row the same number of cells, and put quotes around a cell that "
        f"contains {layout.separator!r}."
    )
    return InputError(
        f"{path}, row {number:,}: there are {row.actual_columns} cells, but the table has "
        f"{layout.width} columns.\n{remedy}"
    )


def _unclosed_quote(path: Path, row: int) -> InputError:
    return InputError(
        f"{path}, row {row:,}: a quote is opened and never closed.\n"
        'Close it. Inside a quoted cell, write a quote as "".'
    )
