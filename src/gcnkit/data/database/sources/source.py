"""What every source of tables offers."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from gcnkit.data.cells.table import Table
from gcnkit.data.database.schema_file import Declaration
from gcnkit.data.matrices import Matrix


@dataclass(frozen=True, eq=False)
class SourceTable:
    cells: Table
    declaration: Declaration = field(default_factory=Declaration)  # What the source itself says.
    matrix: Matrix | None = None


class Source(Protocol):
    name: str  # It holds no password.
    table_names: list[str]
    schema_file: Path | None

    def read_tables(self, names: Collection[str]) -> dict[str, SourceTable]: ...
