"""Columns that measure something: numbers, dates and vectors."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.features.scale import Scale, fit_scale
from gcnkit.data.matrices import Matrix, by_columns, side_by_side
from gcnkit.data.tables import dates, lists
from gcnkit.data.tables.marks import decimal_mark
from gcnkit.data.tables.numbers import non_numbers, read_numbers
from gcnkit.data.tables.table import Part, Table
from gcnkit.errors import quoted, warn

REMEDY = "Correct the cell or leave it blank, or leave the column out with --ignore."
SUSPECT = 8  # As a feature. Without the taming of far values, this is 24 deviations.
CYCLES = {"time of year": 365.2425, "weekday": 7.0, "time of day": 1.0}  # In days.

# Being blank often means something. The rarer state gets a feature, which so stays sparse.
Marked = Literal["blank", "filled"] | None


@dataclass(frozen=True)
class Number:
    kind: ClassVar = "number"

    name: str
    scale: Scale
    marked: Marked
    decimal_mark: str | None  # So that "6.500" means the same in a file of one row.
    has_words: bool  # Otherwise a word in a new row is an error.

    @staticmethod
    def fit(
        name: str, values: np.ndarray, train: np.ndarray, mark: str | None, has_words: bool
    ) -> Number:
        return Number(name, fit_scale(values, train), _marked(values, train), mark, has_words)

    @property
    def feature_names(self) -> list[str]:
        return [self.name, *_mark_names(self.name, self.marked)]

    @property
    def use(self) -> str:
        if self.scale == Scale():
            return "flag: 0 or 1"
        return "number: scaled" + ", with its heavy tails tamed" * (self.scale.unit is not None)

    def read(self, table: Table, column: str) -> np.ndarray:
        mark = decimal_mark(table, column, self.decimal_mark)
        table = without_words(table, column) if self.has_words else table
        values = read_numbers(table, column, REMEDY, mark)
        if (far := np.abs(self.scale(values)) > SUSPECT).any():
            warn(
                f"{table.place(int(far.argmax()))}: {values[far][0]:g} in {quoted(column)} is far "
                "from the values in training. Check that its unit and spelling are the same."
            )
        return values

    def encode(self, values: np.ndarray) -> Matrix:
        return np.column_stack([self.scale(values), *_marks(values, self.marked)])


@dataclass(frozen=True)
class Date:
    kind: ClassVar = "date"

    name: str
    scale: Scale
    marked: Marked
    order: dates.Order | None
    cycles: list[str]

    @staticmethod
    def fit(name: str, days: np.ndarray, train: np.ndarray, order: dates.Order | None) -> Date:
        filled = days[~np.isnan(days)]
        cycles = [
            cycle
            for cycle, period in CYCLES.items()
            if np.ptp(filled) > period and np.ptp(filled % period) > period / 10
        ]
        return Date(name, fit_scale(days, train), _marked(days, train), order, cycles)

    @property
    def feature_names(self) -> list[str]:
        waves = [f"{self.name}, {cycle} ({f})" for cycle in self.cycles for f in ("sin", "cos")]
        return [self.name, *waves, *_mark_names(self.name, self.marked)]

    @property
    def use(self) -> str:
        return "date: " + ", ".join(["how late", *self.cycles])

    def read(self, table: Table, column: str) -> np.ndarray:
        return days_of(table, column, self.order)

    def encode(self, days: np.ndarray) -> Matrix:
        angles = [2 * np.pi * days / CYCLES[cycle] for cycle in self.cycles]
        waves = [np.nan_to_num(wave(angle)) for angle in angles for wave in (np.sin, np.cos)]
        features = [self.scale(days), *waves, *_marks(days, self.marked)]
        return np.column_stack(features).astype(np.float32)


@dataclass(frozen=True)
class Vector:
    kind: ClassVar = "vector"

    name: str
    scales: list[Scale]

    @staticmethod
    def fit(name: str, values: np.ndarray, train: np.ndarray) -> Vector:
        return Vector(name, [fit_scale(position, train) for position in values.T])

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}[{k}]" for k in range(len(self.scales))]

    @property
    def use(self) -> str:
        return f"vector: {len(self.scales):,} numbers, each scaled"

    def read(self, table: Table, column: str) -> np.ndarray:
        return vectors_of(table, column, len(self.scales))

    def encode(self, values: np.ndarray) -> Matrix:
        pairs = zip(self.scales, values.T, strict=True)
        return side_by_side([by_columns(scale(position)[:, None]) for scale, position in pairs])


def without_words(table: Table, column: str) -> Table:
    """The column alone, with a blank for each cell that is no number."""
    words, _ = non_numbers(table[column])
    _warn_of_strays(table, column, words, "number")
    return replace(table, data=pa.table({column: pc.if_else(words, None, table[column])}))


def days_of(table: Table, column: str, order: dates.Order | None) -> np.ndarray:
    days, strays = dates.read_dates(table, column, order)
    _warn_of_strays(table, column, strays, "date")
    return days


def vectors_of(table: Table, column: str, length: int) -> np.ndarray:
    """A row for each cell, of NaN where that is blank."""
    rows, values = lists.items(table[column], lists.ANY_SEPARATOR)
    lengths = np.bincount(rows, minlength=len(table))
    if (odd := (lengths != 0) & (lengths != length)).any():
        cause = f"{quoted(column)} has {lengths[odd][0]:,} values, where {length:,} are usual"
        raise table.error(odd, cause, REMEDY)
    places, start = [], 0
    for part in table.parts:
        inside = rows[(rows >= start) & (rows < start + len(part.rows))]
        places.append(Part(part.name, part.rows[inside - start], part.unit))
        start += len(part.rows)
    found = np.full((len(table), length), np.nan)
    flat = Table(pa.table({column: values}), tuple(places))
    found[lengths > 0] = read_numbers(flat, column, REMEDY, ".").reshape(-1, length)
    return found


def _warn_of_strays(table: Table, column: str, strays: np.ndarray, what: str) -> None:
    if strays.any():
        first = int(strays.argmax())
        warn(
            f"{table.place(first)}: {quoted(table[column][first])} in {quoted(column)} is no "
            f"{what}. Such cells, {strays.sum():,} in all, count as blanks."
        )


def _marked(values: np.ndarray, train: np.ndarray) -> Marked:
    blanks = int(np.isnan(values[train]).sum())
    if min(blanks, len(train) - blanks) < 2:
        return None
    return "blank" if 2 * blanks < len(train) else "filled"


def _marks(values: np.ndarray, marked: Marked) -> list[np.ndarray]:
    return [(np.isnan(values) == (marked == "blank")).astype(np.float32)] if marked else []


def _mark_names(name: str, marked: Marked) -> list[str]:
    return [f"{name} is {marked}"] if marked else []
