"""A table whose schema is still being found."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.numbers import without_blanks
from gcnkit.data.cells.table import Table, is_plain
from gcnkit.data.database.guessing.names import ColumnName, Words, name_columns
from gcnkit.data.database.keys import is_ascending, read_key_cells
from gcnkit.data.database.records import TableSchema

SAMPLE = 2000


@dataclass(eq=False)
class Draft:
    name: str
    words: Words
    cells: Table
    schema: TableSchema
    settled: frozenset[str]  # The fields of the schema that were declared.
    is_key_tentative: bool = False  # It is a key only if something turns out to refer to it.
    _samples: dict[str, pa.ChunkedArray] = field(default_factory=dict)

    @cached_property
    def column_names(self) -> dict[str, ColumnName]:
        return name_columns(self.cells.columns)

    @property
    def free_columns(self) -> list[str]:
        """Those that have no role yet, and could have one."""
        schema = self.schema
        taken = {schema.key, schema.time, *schema.references, *schema.ignore}
        return [c for c in self.cells.columns if c not in taken and is_plain(self.cells[c].type)]

    def update(self, **changes: Any) -> None:
        self.schema = replace(self.schema, **changes)

    def sample_values(self, column: str) -> pa.ChunkedArray:
        """Some of the column's distinct values, from all over it, and no blanks."""
        if column not in self._samples:
            cells = read_key_cells(self.cells, column).drop_null()
            rows = np.linspace(0, len(cells) - 1, min(len(cells), SAMPLE)).astype(int)
            values = pa.chunked_array([pc.unique(cells.take(rows))])
            self._samples[column] = values.filter(without_blanks(values).is_valid())
        return self._samples[column]

    def measure_distinct_share(self, column: str) -> float:
        """1 where each row has a value of its own."""
        cells = read_key_cells(self.cells, column)
        if not len(cells) or is_ascending(cells):
            return 1.0
        return len(pc.unique(cells).drop_null()) / len(cells)
