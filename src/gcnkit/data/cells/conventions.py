"""What the user has said about a table's cells, where the cells alone leave room for doubt."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.schema.names import plain
from gcnkit.errors import InputError, quote

Kind = Literal["number", "category", "flag", "date", "text", "list", "vector"]
DateOrder = Literal["day", "month"]  # Which comes first in 01/02/2024.

SQL_NULL = r"\N"  # As MySQL, PostgreSQL and Hive export it.


@dataclass(frozen=True)
class Conventions:
    kinds: Mapping[str, Kind] = field(default_factory=dict)  # By column name, as it was typed.
    na_values: tuple[str, ...] = ()  # More spellings of a blank.
    classes: tuple[str, ...] = ()  # Labels that look like a blank, and are none.
    decimal: str | None = None
    date_order: DateOrder | None = None

    def __post_init__(self) -> None:
        for name, kind in self.kinds.items():
            if kind not in get_args(Kind):
                raise InputError(
                    f"--column calls {quote(name)} a {quote(kind)}.\n"
                    f"Write NAME=KIND, with one of these kinds: {', '.join(get_args(Kind))}."
                )
        if self.decimal not in (None, ".", ","):
            raise InputError(f'--decimal is {quote(self.decimal)}. Use "." or ",".')
        if self.date_order not in (None, *get_args(DateOrder)):
            raise InputError(f"--date-order is {quote(self.date_order)}. Use day or month.")
        for text in set(self.na_values) & set(self.classes):
            raise InputError(f"--na-values and --class both name {quote(text)}.\nLeave one out.")

    def kind_of(self, column: str) -> Kind | None:
        """What ``--column`` calls the column, whatever the name's letter case and spacing."""
        if column in self.kinds:
            return self.kinds[column]
        alike = (kind for name, kind in self.kinds.items() if plain(name) == plain(column))
        return next(alike, None)

    def with_kinds(self, kinds: Mapping[str, Kind]) -> Conventions:
        """With more kinds of columns. Those that the user gave for this run prevail."""
        unsaid = {name: kind for name, kind in kinds.items() if self.kind_of(name) is None}
        return replace(self, kinds={**unsaid, **self.kinds})

    def with_sql_null(self) -> Conventions:
        return replace(self, na_values=tuple(dict.fromkeys([*self.na_values, SQL_NULL])))

    def blank_cells(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """The cells, with null for each of ``na_values``."""
        if not self.na_values:
            return cells
        blank = is_among(cells, self.na_values)
        return pc.if_else(blank, None, cells) if pc.any(blank).as_py() else cells


def is_among(cells: pa.ChunkedArray, spellings: tuple[str, ...]) -> pa.ChunkedArray:
    """Which cells have one of these spellings, or are the same number: -1.0 is -1."""
    numbers = []
    for spelling in spellings:
        with suppress(ValueError):
            numbers.append(float(spelling))
    kind = cells.type
    if kind == pa.string():
        whole = [f"{number:.0f}" for number in numbers if number.is_integer()]
        padded = [f"{w}{mark}{'0' * zeros}" for w in whole for mark in ".," for zeros in (1, 2)]
        return pc.is_in(cells, pa.array([*spellings, *whole, *padded], pa.string()))
    if numbers and pa.types.is_float32(kind):
        return pc.is_in(cells, pa.array(numbers, kind))
    if numbers and (
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    ):
        return pc.is_in(cells.cast(pa.float64(), safe=False), pa.array(numbers))
    return pa.chunked_array([pa.repeat(False, len(cells))])
