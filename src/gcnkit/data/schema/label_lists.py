"""A label column whose cells hold several labels, as in ``a;b``."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data import limits
from gcnkit.data.cells import lists
from gcnkit.data.cells.ids import as_keys, positions
from gcnkit.data.cells.numbers import non_numbers
from gcnkit.data.cells.table import Table, as_text, mask, matches
from gcnkit.data.records.labels import Flags
from gcnkit.data.schema.label_doubts import ask_about_classes
from gcnkit.errors import InputError, quote, quote_all

_RANGE = r"^[\[(][-+.\deinf]+, ?[-+.\deinf]+[\])]$"  # As pandas.cut names its bins.


def holds_lists(cells: pa.ChunkedArray) -> bool:
    if cells.type != pa.string():
        return lists.is_list(cells)
    distinct = pa.chunked_array([pc.unique(cells.drop_null())], pa.string())
    if not len(distinct):
        return False
    bare = pc.replace_substring_regex(distinct, r"&#?\w+;", "")  # As in "R&amp;D".
    if matches(bare, r"[^;|][;|][^;|]").any() or lists.is_quoted(distinct).any():
        return True
    if not (several := matches(distinct, ",")).any() or not non_numbers(distinct)[0].any():
        return False
    if (
        matches(distinct, _RANGE).all()
        or matches(distinct.filter(several), r"^\(.*\]$|^\[.*\)$").any()
    ):
        return False
    if lists.is_bracketed(distinct).all():
        return True
    # Names have commas too, as "Portland, OR" does. The later parts of a list also come first.
    rows, values = lists.items(distinct, ",")
    is_first = np.diff(rows, prepend=-1) != 0
    later = pa.chunked_array([pc.unique(values.filter(~is_first))], pa.string())
    return bool(len(later) and np.mean(positions(later, values.filter(is_first)) >= 0) >= 0.5)


def read_lists(table: Table, column: str, cells: pa.ChunkedArray) -> Flags:
    """A flag for each label that occurs. A blank cell is unknown, and ``[]`` has no label."""
    separator = None if lists.is_list(cells) else lists.first_separator(as_text(cells), ";|,")
    rows, labels = _split(table, cells, "," if separator == " " else separator)
    names = sorted(pc.unique(labels).to_pylist())
    limits.check_count(table.name, len(names), limits.CLASSES, "labels")
    flags = _flags(cells, rows, positions(labels, pa.chunked_array([names], pa.string())), names)
    is_vector = set(names) <= {"0", "1"} or matches(labels, r"^-?\d*\.\d+$").any()
    if len(names) < 2 or (is_vector and not non_numbers(labels)[0].any()):
        raise InputError(
            f"{table.name}, {quote(column)} holds lists, but not of several labels' names.\n"
            "Give each node one class or number, a list of names, or a --label column of 0 and 1 "
            "for each of several labels."
        )
    ask_about_classes(table, column, names)
    return flags


def lists_like(stored: Flags, table: Table, column: str, cells: pa.ChunkedArray) -> Flags:
    """More rows for a fitted model. Any mark that is in none of its labels separates them."""
    if not lists.is_list(cells):
        cells = as_text(cells)
        marks = [mark for mark in ";|," if not any(mark in name for name in stored.names)] or [";"]
        unified = pc.replace_substring_regex(cells, f"[{''.join(marks)}]", marks[0])
        cells = pc.if_else(lists.is_quoted(cells), cells, unified)
    rows, labels = _split(table, cells, None if lists.is_list(cells) else marks[0])
    places = positions(labels, pa.chunked_array([stored.names], pa.string()))
    if (unseen := places < 0).any():
        raise table.error(
            np.isin(np.arange(len(cells)), rows[unseen]),
            f"{quote(labels[int(unseen.argmax())])} in {quote(column)} is none of the model's "
            f"labels, {quote_all(stored.names)}",
            "List only those, or pass a --label column of 0 and 1 for each.",
        )
    return _flags(cells, rows, places, stored.names)


def _split(
    table: Table, cells: pa.ChunkedArray, separator: str | None
) -> tuple[np.ndarray, pa.ChunkedArray]:
    """Each label, and its row."""
    if separator:  # In brackets, a word such as "unknown" is kept for the question about it.
        cells = as_text(cells)
        bracketed = pc.binary_join_element_wise("[", cells, "]", "")
        cells = pc.if_else(lists.is_bracketed(cells), cells, bracketed)
    rows, values = lists.items(cells, separator)
    labels = table.conventions.blank_cells(as_text(as_keys(values)))
    return rows[mask(labels.is_valid())], labels.drop_null()


def _flags(cells: pa.ChunkedArray, rows: np.ndarray, places: np.ndarray, names: list[str]) -> Flags:
    values = np.zeros((len(cells), len(names)), np.int8)
    values[rows, places] = 1
    values[mask(cells.is_null())] = -1
    return Flags(values, names)
