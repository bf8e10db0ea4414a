"""CSV and its relatives. Every cell is read as text, so `007` and `NA` stay as they are."""

from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from gcnkit.data.limits import ROW_BYTES
from gcnkit.data.tables.layout import COMMENT, Layout, find_layout, find_separator, single_spaced
from gcnkit.data.tables.table import Part, mask, matches
from gcnkit.errors import InputError, quoted, warn

_LAST_ROW = "\aend\a"  # No text has it. It is ASCII, so adding it doesn't widen the string.


def read_delimited(
    path: Path, text: str, header: bool, separator: str | None = None
) -> tuple[pa.Table, Part]:
    """The cells, and each row's number. With ``header``, a first row of names is looked for."""
    separator = separator or find_separator(text)
    text = single_spaced(text) if separator == " " else text
    layout = find_layout(path, text, separator, header)
    # An unclosed quote swallows the rest of the file. A row added at the end shows when one has.
    ending = "" if text.endswith(("\n", "\r")) else "\n"
    text += f"{ending}{_LAST_ROW}{separator * (layout.width - 1)}\n"
    start, body = len(text[: layout.start].encode()), text.encode()
    del text
    cells, rows = _parse(path, memoryview(body)[start:], layout)
    if not len(rows) or cells[0][-1].as_py() != _LAST_ROW:
        raise _unclosed_quote(path, rows[-1] if len(rows) else layout.above + 1)
    if body.count(b"\n", start) > rows[-1] - layout.above:
        _warn_of_swallowed_rows(path, cells, rows, layout)
    if any(body.find(mark, start) >= 0 and b'"' + mark not in body for mark in (b"#", b"%")):
        cells, rows = _without_comments(path, cells, rows, layout)
    if layout.header and pc.index(cells[0], layout.header[0]).as_py() >= 0:
        # Files that were joined end to end repeat their header.
        same = map(pc.equal, cells.columns, layout.header)
        keep = ~mask(reduce(pc.and_, same))
        cells, rows = cells.filter(keep), rows[keep]
    return cells[:-1], Part(str(path), rows[:-1], headed=path if layout.header else None)


def _without_comments(
    path: Path, cells: pa.Table, rows: np.ndarray, layout: Layout
) -> tuple[pa.Table, np.ndarray]:
    """Those that happen to have a row's number of cells."""
    comments = matches(cells[0], COMMENT if layout.separator == " " else r"^[#%]+\s")
    if comments.any() and layout.separator != " ":
        first = int(comments.argmax())
        warn(
            f"{path}, row {rows[first]:,}: {quoted(cells[0][first])} is taken as a comment "
            f"({comments.sum():,} in all). If it is a cell, put it in quotes."
        )
    return cells.filter(~comments), rows[~comments]


def _parse(path: Path, body: memoryview, layout: Layout) -> tuple[pa.Table, np.ndarray]:
    skipped: list[int] = []
    ragged: list[arrow_csv.InvalidRow] = []

    def on_other_width(row: arrow_csv.InvalidRow) -> str:
        if row.text.startswith(("#", "%", "```")) or not row.text.strip(f" \t{layout.separator}"):
            skipped.append(row.number - 1)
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


def _warn_of_swallowed_rows(path: Path, cells: pa.Table, rows: np.ndarray, layout: Layout) -> None:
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
