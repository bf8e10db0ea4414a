"""Opening whatever holds a table: a CSV or Parquet file, a data frame, or several of them."""

import os
from collections import Counter
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as parquet

from gcnkit.data.delimited import read_delimited
from gcnkit.data.frames import from_frame
from gcnkit.data.table import Part, Table, concatenate, mask
from gcnkit.errors import InputError, quoted

PARQUET_SUFFIXES = ".parquet", ".pq"
_OTHER_FORMATS = ".xlsx .xls .ods .json .jsonl .xml .graphml .gexf .gml .mtx .npy .npz .pt .zip"


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def as_path(source: Any) -> Path | None:
    return Path(source).expanduser() if isinstance(source, str | os.PathLike) else None


def read_tables(sources: Any, role: str, header: bool = True) -> Table:
    """One table from one source or a list of them. ``role`` names a frame in messages."""
    return concatenate([_read_table(source, role, header) for source in as_list(sources)])


def check_table_format(path: Path) -> None:
    if (suffix := path.suffix.lower()) in _OTHER_FORMATS.split():
        raise InputError(f"{path}: a {suffix} file is not read as a table.\nUse CSV or Parquet.")


def _read_table(source: Any, role: str, header: bool) -> Table:
    path = as_path(source)
    if path is None:
        cells = from_frame(source, role)
        return _tidy(cells, f"the {role} table", np.arange(cells.num_rows) + 1)
    if not path.is_file():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {cause}.\nGive the path of the {role} table.")
    check_table_format(path)
    try:
        if path.suffix.lower() in PARQUET_SUFFIXES:
            with parquet.ParquetFile(path) as file:
                cells = file.read()
            rows = np.arange(cells.num_rows) + 1
        else:
            cells, rows = read_delimited(path, header)
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"{path} can't be read: {error}\nCheck the file, or export it again."
        ) from None
    return _tidy(cells, str(path), rows)


def _tidy(cells: pa.Table, name: str, rows: np.ndarray) -> Table:
    """Trim names and text, make blanks null, and drop empty rows and empty unnamed columns."""
    columns = []
    for position, (title, column) in enumerate(zip(cells.column_names, cells.columns, strict=True)):
        if title.startswith("__index_level_") and pa.types.is_integer(column.type):
            continue  # The row numbers that pandas saves with a selection of rows.
        try:
            column = _tidy_column(column)
        except pa.ArrowException:
            raise InputError(
                f"{name}: the values of {quoted(title)} are of an unusual type.\n"
                "Convert them to numbers or text."
            ) from None
        if title.strip() or column.null_count < len(column):
            columns.append((title.strip() or f"column {position + 1}", column))
    if not columns:
        raise InputError(f"{name} has no columns.\nIt needs column names, and then the data.")
    title, count = Counter(title for title, _ in columns).most_common(1)[0]
    if count > 1:
        raise InputError(f"{name} has {count} columns called {quoted(title)}.\nRename all but one.")

    data = pa.table(dict(columns))
    if all(column.null_count for column in data.columns):
        filled = mask(reduce(pc.or_, (column.is_valid() for column in data.columns)))
        data, rows = data.filter(filled), rows[filled]
    return Table(data, (Part(name, rows),))


def _tidy_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        values = column.type.value_type
        values = pa.string() if pa.types.is_string_view(values) else values
        column = column.cast(pa.dictionary(column.type.index_type, values)).cast(values)
    if column.type in (pa.string(), pa.large_string(), pa.string_view()):
        column = pc.utf8_trim_whitespace(column.cast(pa.string()))
        return pc.if_else(pc.equal(column, ""), None, column)
    return column
