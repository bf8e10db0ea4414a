"""A model's tables as Parquet files, which are numbered in the order of the tables' names."""

import json
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from gcnkit.data.cells.conventions import Conventions, Kind
from gcnkit.data.cells.table import Part, Table
from gcnkit.data.database.keys import read_key_cells
from gcnkit.data.database.records import DANGLING, Database, DatabaseTable, TableSchema
from gcnkit.data.io.tables import parquet
from gcnkit.data.matrices import Matrix
from gcnkit.errors import quote
from gcnkit.training.storage.schema import TEXT, ListOf, MapOf, OneOf, OrNull, Record

TABLE_SCHEMA = Record(
    TableSchema,
    {
        "key": OrNull(TEXT),
        "time": OrNull(TEXT),
        "references": MapOf(TEXT),
        "ignore": ListOf(TEXT, tuple),
        "columns": MapOf(OneOf(*get_args(Kind))),
        "date_order": OrNull(OneOf("day", "month")),
        "decimal": OrNull(OneOf(".", ",")),
    },
)
TABLE_FILE = re.compile(r"table-\d+(-matrix)?\.parquet")  # The names of all that is written here.
_FACTS = b"gcnkit"


def write_database(
    database: Database, folder: Path, columns: Mapping[str, Collection[str]]
) -> list[str]:
    """Write the tables in ``columns`` with just those features, and return the files' names."""
    files = []
    for number, name in enumerate(sorted(columns)):
        table = database.tables[name]
        cells_file, matrix_file = _name_files(number)
        _write_table(name, table, columns[name], folder / cells_file)
        files.append(cells_file)
        if table.matrix is not None:
            _write_matrix(table.matrix, folder / matrix_file)
            files.append(matrix_file)
    return files


def restore_database(
    folder: Path,
    name: str,
    schemas: Mapping[str, TableSchema],
    has_dates: bool,
    conventions: Conventions | None = None,
) -> Database:
    """``schemas`` has the tables that were written. Files that don't fit raise `ValueError`."""
    conventions = conventions or Conventions()
    tables = {
        table: _restore_table(folder, number, table, schemas[table], conventions)
        for number, table in enumerate(sorted(schemas))
    }
    for table in tables.values():
        for column, rows in table.parents.items():
            parent = tables.get(table.schema.references[column])
            if parent is not None and ((rows < DANGLING) | (rows >= len(parent))).any():
                raise ValueError(f"{quote(column)} points past the end of its table")
    return Database(name, tables, has_dates)


def _name_files(number: int) -> tuple[str, str]:
    return f"table-{number}.parquet", f"table-{number}-matrix.parquet"


def _write_table(name: str, table: DatabaseTable, features: Collection[str], path: Path) -> None:
    """Times and parents are stored as they were read, so no later rule can read them otherwise."""
    schema = table.schema
    cells = table.cells
    kept = {schema.key, schema.time, *schema.references, *features}
    names = [column for column in cells.columns if column in kept]
    arrays = {f"cells.{column}": cells[column] for column in names}
    arrays |= {f"parents.{column}": rows for column, rows in table.parents.items()}
    if table.times is not None:
        arrays["times"] = table.times
    facts = {
        "name": name,
        "rows": len(table),
        "columns": names,
        "declared_text": list(filter(cells.is_declared_text, names)),
        "pointed": all(part.pointed for part in cells.parts),
        "has_matrix": table.matrix is not None,
    }
    _write_file(path, arrays, facts)


def _restore_table(
    folder: Path, number: int, name: str, schema: TableSchema, conventions: Conventions
) -> DatabaseTable:
    cells_file, matrix_file = _name_files(number)
    arrays, facts = _read_file(folder / cells_file)
    if facts["name"] != name:
        raise ValueError(f"{cells_file} doesn't hold the table {quote(name)}")
    part = Part(
        f"the stored table {quote(name)}",
        np.arange(facts["rows"]) + 1,
        pointed=facts["pointed"],
        declared_text=frozenset(facts["declared_text"]),
    )
    columns = pa.table({column: arrays[f"cells.{column}"] for column in facts["columns"]})
    cells = Table(columns, (part,), conventions.with_kinds(schema.columns))
    return DatabaseTable(
        schema.within(cells.columns),
        cells,
        keys=read_key_cells(cells, schema.key) if schema.key else None,
        times=np.array(arrays["times"], float) if schema.time else None,
        parents={c: np.array(arrays[f"parents.{c}"], np.int32) for c in schema.references},
        matrix=_read_matrix(folder / matrix_file) if facts["has_matrix"] else None,
    )


def _write_matrix(matrix: Matrix, path: Path) -> None:
    if isinstance(matrix, np.ndarray):
        arrays = {"value": matrix.ravel()}
    else:
        entries = matrix.tocoo()
        arrays = {"value": entries.data, "row": entries.row, "column": entries.col}
    _write_file(path, arrays, {"shape": list(map(int, matrix.shape))})


def _read_matrix(path: Path) -> Matrix:
    arrays, facts = _read_file(path)
    values = np.array(arrays["value"], np.float32)
    if "row" not in arrays.column_names:
        return values.reshape(facts["shape"])
    places = np.array(arrays["row"]), np.array(arrays["column"])
    return sp.csr_array((values, places), shape=tuple(facts["shape"]))


def _write_file(path: Path, arrays: Mapping[str, Any], facts: Mapping[str, Any]) -> None:
    parquet.write(pa.table(dict(arrays), metadata={_FACTS: json.dumps(facts)}), path)


def _read_file(path: Path) -> tuple[pa.Table, dict[str, Any]]:
    with parquet.open_file(path) as file:
        arrays = file.read()
    return arrays, json.loads(arrays.schema.metadata[_FACTS])
