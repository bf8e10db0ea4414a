"""A database as it was read: rows are nodes, tables are their types, and references are edges."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from gcnkit.data.cells.conventions import DateOrder, Kind
from gcnkit.data.cells.table import Table, blank_table
from gcnkit.data.matrices import Matrix

BLANK, DANGLING = -1, -2  # A reference that is left out, and one that matches no key.
DAY = 86_400_000_000  # Dates count in microseconds since 1970, in UTC.


@dataclass(frozen=True)
class TableSchema:
    key: str | None = None
    time: str | None = None
    references: Mapping[str, str] = field(default_factory=dict)  # Each column, and its table.
    ignore: tuple[str, ...] = ()
    columns: Mapping[str, Kind] = field(default_factory=dict)
    # How the time was spelled, so that a newer copy is read alike.
    date_order: DateOrder | None = None
    decimal: str | None = None

    def within(self, columns: Collection[str]) -> "TableSchema":
        """For a copy of the table that may lack the columns which are ignored anyway."""
        return replace(self, ignore=tuple(name for name in self.ignore if name in columns))


@dataclass(frozen=True, eq=False)
class DatabaseTable:
    schema: TableSchema
    cells: Table  # All its columns, under the names that the schema has for them.
    keys: pa.ChunkedArray | None
    times: np.ndarray | None  # In float64, with NaN for a blank.
    parents: Mapping[str, np.ndarray]  # For each reference, the row that each row points at.
    matrix: Matrix | None = None  # More features, with a row for each.

    def __len__(self) -> int:
        return len(self.cells)

    def without_rows(self) -> "DatabaseTable":
        none = np.zeros(0, np.int32)
        return DatabaseTable(
            self.schema,
            blank_table(self.cells.columns, 0),
            None if self.keys is None else pa.chunked_array([pa.array([], self.keys.type)]),
            None if self.times is None else np.zeros(0),
            dict.fromkeys(self.parents, none),
            None if self.matrix is None else self.matrix[none],
        )

    @property
    def feature_cells(self) -> Table:
        """The columns that have no role, and are not ignored."""
        schema = self.schema
        return self.cells.without([schema.key, schema.time, *schema.references, *schema.ignore])


@dataclass(frozen=True, eq=False)
class Database:
    name: str  # It holds no password.
    tables: Mapping[str, DatabaseTable]  # In the order of their names.
    has_dates: bool = False  # Otherwise any times are plain numbers.
    left_out: tuple[str, ...] = ()  # Tables that the schema says to ignore.

    @property
    def has_times(self) -> bool:
        return any(table.times is not None for table in self.tables.values())
