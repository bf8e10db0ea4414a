"""Opening whatever holds a table: a file, a data frame, or several of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data import limits
from gcnkit.data.cells.table import Part, Table, concatenate, mask
from gcnkit.data.io.files import as_path, format_of, read_text, reading
from gcnkit.data.io.tables import arrow_types, excel, graph_exports, multipart, parquet, records
from gcnkit.data.io.tables.delimited import read_delimited
from gcnkit.data.io.tables.frames import from_frame
from gcnkit.data.schema.names import USUAL, plain
from gcnkit.errors import InputError, quote
from gcnkit.runtime import resources

SUFFIXES = ".csv", ".tsv", ".txt", *parquet.SUFFIXES, *excel.SUFFIXES, *records.SUFFIXES
_UNNAMED = "__index_level_0__"
_Column = tuple[str, pa.ChunkedArray]
_OTHER_FORMATS = ".xml .graphml .gexf .gml .mtx .npy .npz .pt .pkl .pickle .tar"


def combine(tables: Sequence[Table], qualify: bool) -> Table:
    """A database exports a file for each kind of node or edge, each with its own columns."""
    varied = all(map(graph_exports.is_export, tables))
    return concatenate([graph_exports.with_plain_names(table, qualify) for table in tables], varied)


def read_table(source: Any, role: str, header: bool = True) -> Table:
    """``role`` is "node" or "edge". Without ``header``, a text file's first row is data."""
    if isinstance(source, Table):
        return source
    path = as_path(source)
    suffix = format_of(source)
    if path is None:
        return tidy(*from_frame(source, role), role)
    if path.is_dir() and (files := multipart.find_parts(path)):
        parts = (multipart.with_partitions(read_table(f, role, header), f, path) for f in files)
        return concatenate(list(parts), varied=True)
    if suffix in _OTHER_FORMATS.split():
        raise InputError(
            f"{path}: a {suffix} file is not read as a {role} table.\n"
            "Use CSV, Parquet, Excel or JSON Lines."
        )
    if suffix in parquet.SUFFIXES:
        return tidy(*_read_parquet(path), role)
    if suffix in records.SUFFIXES:
        return tidy(*records.read_records(path))
    if suffix in excel.SUFFIXES:
        text = excel.sheet_as_csv(path, role)
        cells, part = read_delimited(path, text, header, ",", well_formed=True)
        return tidy(cells, replace(part, pointed=True), role)
    return tidy(*read_delimited(path, read_text(path), header), role)


def read_under_header(path: Path, header_file: Path) -> Table:
    """Neo4j's import tool keeps the column names in a file of their own."""
    names = read_table(header_file, "node").columns
    cells, part = read_delimited(path, read_text(path), header=False)
    if cells.num_columns != len(names):
        raise InputError(
            f"{part.place(0)}: there are {cells.num_columns} cells, but {header_file} names "
            f"{len(names)} columns.\nName each header file just before its files of data."
        )
    return tidy(cells.rename_columns(names), part)


def without_header(table: Table, role: str) -> Table:
    """The same files again, with their first rows as data, unless those are plainly headers."""
    paths = [part.headed for part in table.parts]
    if not all(paths) or USUAL & set(map(plain, table.columns[:2])):
        return table
    return concatenate([read_table(path, role, header=False) for path in paths])


def _read_parquet(path: Path) -> tuple[pa.Table, Part]:
    with reading(path, LookupError, TypeError, ValueError), parquet.open_file(path) as file:
        facts = file.metadata
        limits.check_count(str(path), facts.num_columns, limits.COLUMNS, "columns")
        stored = sum(facts.row_group(k).total_byte_size for k in range(facts.num_row_groups))
        resources.check_memory(f"Reading {path}", stored + 8 * facts.num_rows * facts.num_columns)
        cells = file.read()
        declared = arrow_types.find_declared_text(cells)
        rows = np.arange(cells.num_rows)
        index = None
        # pandas saves an index that is a range as a description, and any other as a column.
        for level in (cells.schema.pandas_metadata or {}).get("index_columns", ()):
            if isinstance(level, dict) and level["name"] not in cells.column_names:
                index = level["start"] + level["step"] * rows
                if level["name"] is not None:
                    cells = cells.add_column(0, str(level["name"]), [index])
                    index = None
            elif level == _UNNAMED and pa.types.is_integer(cells[level].type):
                cells, index = cells.drop_columns(level), np.asarray(cells[level], np.int64)
    if not cells.num_columns and index is not None:
        cells = pa.table({"id": index})
    return cells, Part(str(path), rows + 1, index=index, declared_text=declared)


def tidy(cells: pa.Table, part: Part, role: str = "node") -> Table:
    """Trim names and text, make blanks null, and drop empty rows and empty unnamed columns."""
    name = part.name
    columns = []
    limits.check_count(name, cells.num_rows, limits.EDGES, "rows")
    for _ in range(limits.NESTING):
        if not any(map(pa.types.is_struct, cells.schema.types)):
            break
        cells = cells.flatten()
    limits.check_count(name, cells.num_columns, limits.COLUMNS, "columns")
    cells = arrow_types.with_spark_vectors(cells, part)
    cells = cells.rename_columns(graph_exports.rename_apoc_columns(cells.column_names))
    for position, (title, column) in enumerate(zip(cells.column_names, cells.columns, strict=True)):
        try:
            column = _tidy_column(column)
        except pa.ArrowException:
            raise InputError(
                f"{name}: the values of {quote(title)} are of an unusual type.\n"
                "Convert them to numbers or text."
            ) from None
        if title.strip() or column.null_count < len(column):
            columns.append((title.strip() or f"column {position + 1}", column))
    if not columns:
        raise InputError(f"{name} has no columns.\nIt needs column names, and then the data.")
    columns = _with_distinct_ends(columns, role)
    title, count = Counter(title for title, _ in columns).most_common(1)[0]
    if count > 1:
        raise InputError(f"{name} has {count} columns called {quote(title)}.\nRename all but one.")

    table = Table(pa.table(dict(columns)), (part,))
    if all(column.null_count for _, column in columns):
        return table.filter(mask(reduce(pc.or_, (column.is_valid() for _, column in columns))))
    return table


def _with_distinct_ends(columns: list[_Column], role: str) -> list[_Column]:
    """Both ends of an edge may have one name. The second then gets ``.1``, as in pandas."""
    start = int(columns[0][0] == "column 1")  # After the unnamed index of pandas.
    index = columns[:start]
    ends = columns[start : start + 2]
    rest = columns[start + 2 :]
    if len(ends) < 2 or ends[0][0] != ends[1][0]:
        return columns
    (title, sources), (_, targets) = ends
    if role == "edge" or not (index or rest or sources.equals(targets)):
        return [*index, (title, sources), (f"{title}.1", targets), *rest]
    return columns


def _tidy_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type):
        return column
    if column.type in (pa.uuid(), pa.binary(16)):
        return arrow_types.spell_uuids(column)
    if isinstance(column.type, pa.FixedShapeTensorType):
        return column.cast(column.type.storage_type)
    if pa.types.is_dictionary(column.type):
        values = column.type.value_type
        values = pa.string() if pa.types.is_string_view(values) else values
        column = column.cast(pa.dictionary(column.type.index_type, values)).cast(values)
    if column.type in (pa.string(), pa.large_string(), pa.string_view()):
        column = column.cast(pa.string())
        if any(map(_may_have_spaces, column.chunks)):  # Trimming copies the text.
            column = pc.utf8_trim_whitespace(column)
        blank = pc.equal(column, "")
        return pc.if_else(blank, None, column) if pc.any(blank).as_py() else column
    if pa.types.is_duration(column.type):
        return pc.divide(column.cast(pa.duration("us"), safe=False).cast(pa.int64()), 1e6)
    return column


def _may_have_spaces(text: pa.StringArray) -> bool:
    # As signed numbers, the bytes of every kind of space are 32 or less.
    return bool(np.frombuffer(text.buffers()[2] or b"", np.int8).min(initial=33) <= 32)
