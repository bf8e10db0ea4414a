"""Telling a comment from a row of data whose first cell starts with ``#`` or ``%``."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.table import mask, matches
from gcnkit.data.io.tables.layout import COMMENT, SAMPLE_ROWS, Layout, is_filled, is_number
from gcnkit.data.questions import ask
from gcnkit.errors import pluralise, quote


def could_be_data(line: str, separator: str, cells: pa.Table) -> bool:
    """Whether a marked line of the wrong width is likelier a faulty row than a comment."""
    is_spaced = bool(re.match(COMMENT, line))
    if (separator == " " and is_spaced) or not line.startswith(("#", "%")):
        return False
    if separator != " " and re.match(rf"[#%][^\s#%{separator}]+[{separator}](\S|$)", line):
        return True
    start = rf"^{line[0]}\s" if is_spaced else rf"^{line[0]}[^\s#%]"
    first_cells = cells[0][:SAMPLE_ROWS]
    is_usual_start = matches(first_cells, start).mean() > 0.1
    return is_usual_start and (separator in line or " " not in line.strip())


def find_comments(path: Path, cells: pa.Table, rows: np.ndarray, layout: Layout) -> np.ndarray:
    """The comments among rows that have the table's width. Doubtful ones are asked about."""
    marked = matches(cells[0], COMMENT)
    if not marked.any():
        return marked
    others, suspects = cells.filter(~marked), cells.filter(marked)
    numeric = np.array([_holds_numbers(column) for column in others.columns])
    filled = _test_cells(suspects, is_filled)
    numbers = _test_cells(suspects, lambda cell: is_number(re.sub(COMMENT, "", cell)))
    # An id may recur in either end's column, but any other value only in its own.
    ends = others.columns[:2]
    homes = [ends if k < 2 else [column] for k, column in enumerate(others.columns)]
    seen = np.column_stack(list(map(_is_among, suspects.columns, homes)))
    clashes = (numeric & filled & ~numbers)[:, 1:].any(axis=1)
    agrees = (filled & np.where(numeric, numbers, seen))[:, 1:].any(axis=1) & ~clashes
    if layout.separator == " ":  # Here the first cell is the bare mark, as in any comment.
        is_data = seen[:, 0]
        is_comment = ~is_data & (numeric[0] | ~agrees)
    else:
        is_data = seen[:, 0] | (agrees & ~numeric[0]) | marked.all()
        # Above a table without a header, words are the columns' names.
        on_top = np.logical_and.accumulate(marked)[marked] & (layout.header is None)
        # One row of numbers doesn't show that the ids are numbers, and a bare mark says nothing.
        has_words = ~matches(suspects[0], r"^[#%]+$") | ~filled[:, 1:].any(axis=1)
        is_among_numbers = numeric[0] & (len(others) > 1) & has_words
        is_comment = ~is_data & (is_among_numbers | on_top) & ~numbers.any(axis=1)
    if (doubtful := ~is_data & ~is_comment).any():
        first, count = int(doubtful.argmax()), int(doubtful.sum())
        more = f" (and {pluralise(count - 1, 'more row')})" if count > 1 else ""
        ask(
            f"{path}, row {rows[marked][first]:,}: {quote(suspects[0][first])} could start a "
            f"comment or a row of data{more}.",
            "Remove the comment, or put the cell in quotes.",
        )
    marked[marked] = ~is_data
    return marked


def _holds_numbers(column: pa.ChunkedArray) -> bool:
    sample = list(filter(is_filled, column[:100].to_pylist()))
    return bool(sample) and all(map(is_number, sample))


def _test_cells(cells: pa.Table, test: Callable[[str], bool]) -> np.ndarray:
    return np.array([list(map(test, column.to_pylist())) for column in cells.columns]).T


def _is_among(column: pa.ChunkedArray, others: list[pa.ChunkedArray]) -> np.ndarray:
    wanted = pc.unique(column)
    found = [pc.unique(other.filter(pc.is_in(other, wanted))) for other in others]
    return mask(pc.is_in(column, pa.concat_arrays(found)))
