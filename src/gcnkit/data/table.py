"""A table that knows where each of its rows came from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.errors import InputError, listed, quoted


@dataclass(frozen=True, eq=False)
class Part:
    """Rows from one file, numbered as a spreadsheet would show them."""

    name: str
    rows: np.ndarray


@dataclass(frozen=True, eq=False)
class Table:
    data: pa.Table
    parts: tuple[Part, ...]

    def __len__(self) -> int:
        return sum(len(part.rows) for part in self.parts)

    def __getitem__(self, column: str) -> pa.ChunkedArray:
        return self.data[column]

    @property
    def name(self) -> str:
        return " + ".join(part.name for part in self.parts if part.name)

    @property
    def columns(self) -> list[str]:
        return self.data.column_names

    def find(self, *names: str) -> str | None:
        """The column with the first of these names, whatever its letter case and spacing."""
        for name in names:
            if self.data.schema.get_field_index(name) >= 0:
                return name
            matches = [column for column in self.columns if plain(column) == plain(name)]
            if len(matches) > 1:
                raise InputError(
                    f"{self.name}: {listed(matches)} could each be the column {quoted(name)}.\n"
                    "Rename one of them."
                )
            if matches:
                return matches[0]
        return None

    def require(self, name: str, purpose: str) -> str:
        if (column := self.find(name)) is None:
            raise InputError(
                f"{self.name} has no column {quoted(name)} ({purpose}).\n"
                f"Its columns are {listed(self.columns, 12)}."
            )
        return column

    def choose(self, given: str | None, flag: str, usual: Sequence[str]) -> str | None:
        """The column that a flag names, or else one with a usual name."""
        return self.find(*usual) if given is None else self.require(given, f"named by {flag}")

    def without(self, columns: Sequence[str | None]) -> Table:
        return replace(self, data=self.data.drop_columns(list(set(columns) - {None})))

    def with_blank_rows(self, count: int) -> Table:
        blank = pa.table({field.name: pa.nulls(count, field.type) for field in self.data.schema})
        data = pa.concat_tables([self.data, blank], promote_options="default")
        return Table(data if self.columns else self.data, (*self.parts, Part("", np.arange(count))))

    def place(self, index: int) -> str:
        for part in self.parts:
            if index < len(part.rows):
                return f"{part.name}, row {part.rows[index]:,}"
            index -= len(part.rows)
        raise IndexError(index)

    def error(self, bad: np.ndarray, cause: str, remedy: str) -> InputError:
        """An error at the first row of the mask ``bad``, which counts the others."""
        others = int(bad.sum()) - 1
        more = f" (and {others:,} more row{'s' * (others > 1)})" if others else ""
        return InputError(f"{self.place(int(bad.argmax()))}: {cause}{more}.\n{remedy}")


def plain(name: str) -> str:
    """A column name without letter case, spaces, hyphens and underscores."""
    return "".join(name.casefold().replace("_", " ").replace("-", " ").split())


def concatenate(tables: Sequence[Table]) -> Table:
    """One table from an export in several files, which must have the same columns."""
    first, *others = tables
    if not others:
        return first
    pieces = [first.data]
    for table in others:
        order = [table.require(name, f"as in {first.name}") for name in first.columns]
        for name in table.columns:
            first.require(name, f"as in {table.name}")
        pieces.append(table.data.select(order).rename_columns(first.columns))
    columns = {}
    for name in first.columns:
        cells = [piece[name] for piece in pieces]
        if len({column.type for column in cells}) > 1:
            cells = [as_text(column) for column in cells]
        columns[name] = pa.chunked_array([c for one in cells for c in one.chunks], cells[0].type)
    return Table(pa.table(columns), tuple(part for table in tables for part in table.parts))


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells as text. A NaN becomes a blank, which is null."""
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64())
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    try:
        return cells.cast(pa.string())
    except pa.ArrowException:
        raise InputError(
            f"A column of {cells.type} values can't be read as text.\n"
            "Convert it to numbers or text, or leave it out with --ignore."
        ) from None


def mask(flags: pa.ChunkedArray) -> np.ndarray:
    """Arrow booleans as a NumPy mask, in which null is False."""
    return np.asarray(flags.fill_null(False), bool)
