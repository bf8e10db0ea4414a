"""Node ids and labels: whole numbers or booleans where the source has that type, or else text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.table import Table, as_text, mask, matches
from gcnkit.errors import InputError, quote

_FORMULA_START = "[-=+@]"


def as_keys(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Floats count as whole numbers where all are: pandas makes floats of integers with a gap."""
    if pa.types.is_boolean(cells.type):
        return cells
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64())
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    elif not pa.types.is_integer(cells.type):
        return as_text(cells)
    try:
        return cells.cast(pa.int64())
    except pa.ArrowInvalid:
        return as_text(cells)


def number_ids(start: int, stop: int) -> pa.ChunkedArray:
    return pa.chunked_array([np.arange(start, stop)], pa.int64())


def positions(keys: pa.ChunkedArray, ids: pa.ChunkedArray) -> np.ndarray:
    """Where each key is among the ids, or -1.

    Results in CSV have an apostrophe before an id such as ``@ann``, lest a spreadsheet run it.
    Either spelling finds the other, unless it is an id itself.
    """
    keys, ids = _comparable(keys, ids)
    found = _find_exactly(keys, ids)
    if keys.type != pa.string() or not (missing := found < 0).any():
        return found
    if not matches(keys.filter(missing), f"^'?{_FORMULA_START}").any():
        return found
    return np.where(missing, _find_exactly(_unescape(keys), _unescape(ids)), found)


def _unescape(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(text, f"^'({_FORMULA_START})", r"\1")


def _find_exactly(keys: pa.ChunkedArray, ids: pa.ChunkedArray) -> np.ndarray:
    if len(keys) < len(ids) / 16:  # A hash table of all the ids would take much longer.
        wanted = mask(pc.is_in(ids, keys.combine_chunks()))
        places = np.append(np.flatnonzero(wanted), -1).astype(np.int32)
        return places[_look_up(keys, ids.filter(wanted))]
    return _look_up(keys, ids)


def _look_up(keys: pa.ChunkedArray, ids: pa.ChunkedArray) -> np.ndarray:
    return np.asarray(pc.index_in(keys, ids.combine_chunks()).fill_null(-1), np.int32)


def position_of(key: str | int, ids: pa.ChunkedArray, place: str) -> int:
    (found,) = positions(pa.chunked_array([[str(key).strip()]]), ids)
    if found < 0:
        raise InputError(
            f"{quote(key)} is not an id in {place}.\nIts ids look like {quote(ids[0])}."
        )
    return int(found)


def concat_ids(first: pa.ChunkedArray, second: pa.ChunkedArray) -> pa.ChunkedArray:
    first, second = _comparable(first, second)
    return pa.chunked_array([*first.chunks, *second.chunks], first.type)


def filled_keys(table: Table, column: str) -> pa.ChunkedArray:
    keys = as_keys(table[column])
    if keys.null_count:
        blank = mask(keys.is_null())
        raise table.error(blank, f"{quote(column)} is blank", "Fill it in, or remove the row.")
    return keys


def in_natural_order(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Sorted, with shorter ids first, so that 2 comes before 10."""
    keys = pa.table({"length": pc.utf8_length(ids.cast(pa.string())), "id": ids})
    return keys.sort_by([("length", "ascending"), ("id", "ascending")])["id"]


def read_ids(table: Table, column: str) -> pa.ChunkedArray:
    ids = filled_keys(table, column)
    first = positions(ids, ids)
    if (repeated := first != np.arange(len(ids))).any():
        index = int(repeated.argmax())
        raise table.error(
            repeated,
            f"the id {quote(ids[index])} is also at {table.place(first[index])}",
            f"Give each node one row. If {quote(column)} is not the id column, name it with --id.\n"
            "If the rows are the nodes of many graphs, name the graphs' column with --graph.",
        )
    return ids


def _comparable(a: pa.ChunkedArray, b: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    return (a, b) if a.type == b.type else (as_text(a), as_text(b))
