"""A table's keys, and the rows that references to it point at."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.ids import as_keys, positions
from gcnkit.data.cells.numbers import filled_cells, without_blanks
from gcnkit.data.cells.table import Table, as_text, is_plain, mask
from gcnkit.data.database.records import BLANK, DANGLING, DatabaseTable
from gcnkit.errors import InputError, quote


def read_key_cells(table: Table, column: str) -> pa.ChunkedArray:
    """A column of keys or of references, with null for a blank."""
    if not is_plain(table[column].type):
        raise InputError(
            f"{table.name}: {quote(column)} holds lists or bytes, which can't be keys.\n"
            "Give each cell one number or text. Several references go in a table of their own."
        )
    return as_keys(filled_cells(table, column))


def read_keys(table: Table, column: str) -> pa.ChunkedArray:
    keys = read_key_cells(table, column)
    otherwise = "If it is not the table's key, name another with --schema, or write key = false."
    if keys.null_count:
        cause = f"the key {quote(column)} is blank"
        raise table.error(mask(keys.is_null()), cause, f"Fill it in or remove the row. {otherwise}")
    if is_ascending(keys):
        return keys
    first = positions(keys, keys)
    repeated = first != np.arange(len(keys))
    if repeated.any():
        row = int(repeated.argmax())
        cause = f"the key {quote(keys[row])} in {quote(column)} is also at "
        cause += table.place(first[row])
        raise table.error(repeated, cause, f"Give each key one row. {otherwise}")
    return keys


def is_ascending(keys: pa.ChunkedArray) -> bool:
    """Most keys are counters, which are seen to be distinct without a hash table."""
    if keys.null_count or not pa.types.is_integer(keys.type):
        return False
    return bool(pc.all(pc.less(keys[:-1], keys[1:])).as_py())


def find_rows(table: DatabaseTable, cells: pa.ChunkedArray) -> np.ndarray:
    """The row that has each of these keys, or else `BLANK` or `DANGLING`."""
    if table.keys is None:
        raise InputError(f"{table.cells.name} has no key.\nName its column with --schema.")
    return match_keys(as_keys(table.cells.conventions.blank_cells(cells)), table.keys)


def match_keys(cells: pa.ChunkedArray, keys: pa.ChunkedArray) -> np.ndarray:
    rows = np.array(positions(cells, keys), np.int32)
    unmatched = np.flatnonzero(rows < 0)
    # A word such as NULL is a blank only where it is no key: NA is Namibia.
    is_blank = mask(without_blanks(cells.take(unmatched)).is_null())
    rows[unmatched[is_blank]] = BLANK
    unmatched = unmatched[~is_blank]
    if len(unmatched):
        found = positions(_drop_decimals(cells.take(unmatched)), _drop_decimals(keys))
        rows[unmatched] = np.where(found < 0, DANGLING, found)
    return rows


def _drop_decimals(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """pandas writes 7 as 7.0 in a column that has a blank."""
    if pa.types.is_integer(cells.type):
        return cells
    return pc.replace_substring_regex(as_text(cells), r"^(-?\d+)[.,]0+$", r"\1")
