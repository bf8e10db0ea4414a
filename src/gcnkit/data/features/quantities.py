"""Columns that measure something: numbers, dates and vectors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells import dates, lists, units
from gcnkit.data.cells.conventions import DateOrder
from gcnkit.data.cells.date_numbers import Numbering
from gcnkit.data.cells.marks import read_as_trained
from gcnkit.data.cells.numbers import (
    ask_about_rows,
    filled_cells,
    read_numbers,
    with_cells,
    with_flags_as_digits,
    words_among_numbers,
)
from gcnkit.data.cells.table import Part, Table, as_text, mask
from gcnkit.data.features.scale import Scale, fit_scale
from gcnkit.data.features.terms import Found, unify_spelling
from gcnkit.data.matrices import Matrix, by_columns, side_by_side
from gcnkit.errors import quote, quote_all, warn

REMEDY = "Correct the cell or leave it blank, or leave the column out with --ignore."
SUSPECT = 8  # As a feature. Without the taming of far values, this is 24 deviations.
CYCLES = {"time of year": 365.2425, "weekday": 7.0, "time of day": 1.0}  # In days.
_BOUND = r"^(?:[<>]=?|[≤≥~]) ?(.+)$|^(.+?) ?\+$"
_DATE_REMEDY = "Write it as 2024-01-31, or as 2024-01-31 10:00 -05:00 with a time and a zone."

# Being blank often means something. The rarer state gets a feature, which so stays sparse.
Marked = Literal["blank", "filled"] | None


@dataclass(frozen=True, eq=False)
class Readings:
    """A column's numbers, with NaN where there is none, and the words that stand among them."""

    values: np.ndarray
    words: Found

    @property
    def blank(self) -> np.ndarray:
        blank = np.isnan(self.values)
        blank[self.words.rows] = False
        return blank


@dataclass(frozen=True)
class Number:
    kind: ClassVar = "number"

    name: str
    scale: Scale
    marked: Marked
    decimal_mark: str | None  # So that "6.500" means the same in a file of one row.
    has_words: bool  # Otherwise a word in a new row is an error.
    words: list[str] | None = None  # Such as "5+", each with a feature. None makes them blanks.
    unit: str | None = None

    @property
    def feature_names(self) -> list[str]:
        words = [f"{self.name}={word}" for word in self.words or []]
        return [self.name, *_name_marks(self.name, self.marked), *words]

    @property
    def is_flag(self) -> bool:
        return self.scale == Scale()

    @property
    def use(self) -> str:
        use = "flag: 0 or 1" if self.is_flag else "number: scaled"
        if self.scale.unit is not None:
            use += ", with its heavy tails tamed"
        if self.unit:
            use += f"; in {quote(self.unit)}"
        if self.words:
            use += f"; a feature each for {quote_all(self.words)}"
        return use

    def read(self, table: Table, column: str) -> Readings:
        cells = filled_cells(table, column)
        if self.unit:
            cells = units.without_unit(table, column, self.unit, REMEDY)
        if self.is_flag and not self.words:
            cells = with_flags_as_digits(cells)
        words = no_words(len(cells))
        if self.has_words:
            cells, words = split_off_words(cells, keep_bounds=self.words is not None)
            warn_of_unseen_words(table, column, words, self.words or [])
        numbers = with_cells(table, column, cells)
        values = read_as_trained(numbers, column, REMEDY, self.decimal_mark, table)
        far = np.abs(self.scale(values)) > SUSPECT
        if far.any():
            warn(
                f"{table.place(int(far.argmax()))}: {values[far][0]:g} in {quote(column)} is far "
                "from the values in training. Check that its unit and spelling are the same."
            )
        return Readings(values, words)

    def encode(self, readings: Readings) -> Matrix:
        features = [self.scale(readings.values), *_encode_marks(readings.values, self.marked)]
        if self.words:
            features.append(readings.words.counts(self.words).toarray())
        return np.column_stack(features)


@dataclass(frozen=True)
class Date:
    kind: ClassVar = "date"

    name: str
    scale: Scale
    marked: Marked
    order: DateOrder | None
    cycles: list[str]
    numbering: Numbering | None = None  # What a cell that is a bare number counts.
    has_words: bool = True  # Otherwise a word in a new row is an error.

    @staticmethod
    def fit(
        name: str,
        days: np.ndarray,
        train: np.ndarray,
        order: DateOrder | None,
        numbering: Numbering | None,
    ) -> Date:
        filled = days[~np.isnan(days)]
        cycles = [
            cycle
            for cycle, period in CYCLES.items()
            if np.ptp(filled) > period and np.ptp(filled % period) > period / 10
        ]
        scale = fit_scale(days, train)
        marked = choose_marked(days, train)
        return Date(name, scale, marked, order, cycles, numbering, has_words=False)

    @property
    def feature_names(self) -> list[str]:
        waves = [f"{self.name}, {cycle} ({f})" for cycle in self.cycles for f in ("sin", "cos")]
        return [self.name, *waves, *_name_marks(self.name, self.marked)]

    @property
    def use(self) -> str:
        return "date: " + ", ".join(["how late", *self.cycles])

    def read(self, table: Table, column: str) -> np.ndarray:
        days, strays = dates.read_as_trained(table, column, self.order, self.numbering)
        if strays.any():
            first = int(strays.argmax())
            cause = f"{quote(table[column][first])} in {quote(column)} is no date"
            if not self.has_words:
                raise table.error(strays, cause, f"{_DATE_REMEDY} Or leave it blank.")
            warn(f"{table.place(first)}: {cause}. Such cells, {strays.sum():,} in all, are blanks.")
        return days

    def encode(self, days: np.ndarray) -> Matrix:
        angles = [2 * np.pi * days / CYCLES[cycle] for cycle in self.cycles]
        waves = [np.nan_to_num(wave(angle)) for angle in angles for wave in (np.sin, np.cos)]
        features = [self.scale(days), *waves, *_encode_marks(days, self.marked)]
        return np.column_stack(features).astype(np.float32)


@dataclass(frozen=True)
class Vector:
    kind: ClassVar = "vector"

    name: str
    scales: list[Scale]
    separator: str = lists.ANY_SEPARATOR  # A certain one, where commas mark decimals.

    @staticmethod
    def fit(name: str, values: np.ndarray, train: np.ndarray, separator: str) -> Vector:
        return Vector(name, [fit_scale(position, train) for position in values.T], separator)

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}[{k}]" for k in range(len(self.scales))]

    @property
    def use(self) -> str:
        return f"vector: {len(self.scales):,} numbers, each scaled"

    def read(self, table: Table, column: str) -> np.ndarray:
        return read_vectors(table, column, len(self.scales), self.separator)

    def encode(self, values: np.ndarray) -> Matrix:
        pairs = zip(self.scales, values.T, strict=True)
        return side_by_side([by_columns(scale(position)[:, None]) for scale, position in pairs])


def no_words(count: int) -> Found:
    return Found(count, np.zeros(0, np.int64), pa.chunked_array([], pa.string()))


def split_off_words(
    cells: pa.ChunkedArray, keep_bounds: bool = True
) -> tuple[pa.ChunkedArray, Found]:
    """The cells that are numbers, and the others. A bound such as "5+" or "<0.1" is both."""
    is_word = words_among_numbers(cells)
    if not is_word.any():
        return cells, no_words(len(cells))
    text = as_text(cells)
    words = Found(len(cells), np.flatnonzero(is_word), unify_spelling(text.filter(is_word)))
    if keep_bounds:
        text = pc.if_else(is_word, pc.replace_substring_regex(text, _BOUND, r"\1\2"), text)
    return pc.if_else(words_among_numbers(text), None, text), words


def warn_of_unseen_words(table: Table, column: str, words: Found, known: list[str]) -> None:
    unseen = ~mask(pc.is_in(words.terms, pa.array(known, pa.string())))
    rows = words.rows[unseen]
    if len(rows):
        warn(
            f"{table.place(rows[0])}: {quote(table[column][int(rows[0])])} in {quote(column)} is "
            f"no number, and wasn't in training. Such cells, {len(rows):,} in all, have no feature."
        )


def read_days(table: Table, column: str, order: DateOrder | None) -> np.ndarray:
    """Days since 1970, with NaN for a blank. A cell that is no date is a question."""
    days, strays = dates.read_dates(table, column, order)
    if strays.any():
        value = quote(table[column][int(strays.argmax())])
        remedy = f"{_DATE_REMEDY} If it stands for a blank, pass --na-values {value}."
        ask_about_rows(table, strays, f"{value} in {quote(column)} is no date", remedy)
    return days


def read_vectors(table: Table, column: str, length: int, separator: str) -> np.ndarray:
    """A row for each cell, of NaN where that is blank."""
    rows, values = lists.items(lists.unwrap_vectors(filled_cells(table, column)), separator)
    lengths = np.bincount(rows, minlength=len(table))
    odd = (lengths != 0) & (lengths != length)
    if odd.any():
        cause = f"{quote(column)} has {lengths[odd][0]:,} values, where {length:,} are usual"
        raise table.error(odd, cause, REMEDY)
    places = []
    start = 0
    for part in table.parts:
        inside = rows[(rows >= start) & (rows < start + len(part.rows))]
        places.append(Part(part.name, part.rows[inside - start], part.unit))
        start += len(part.rows)
    found = np.full((len(table), length), np.nan)
    flat = Table(pa.table({column: values}), tuple(places))
    mark = "." if separator == lists.ANY_SEPARATOR else ","
    found[lengths > 0] = read_numbers(flat, column, REMEDY, mark).reshape(-1, length)
    return found


def choose_marked(values: np.ndarray, train: np.ndarray) -> Marked:
    blanks = int(np.isnan(values[train]).sum())
    if min(blanks, len(train) - blanks) < 2:
        return None
    return "blank" if 2 * blanks < len(train) else "filled"


def _encode_marks(values: np.ndarray, marked: Marked) -> list[np.ndarray]:
    return [(np.isnan(values) == (marked == "blank")).astype(np.float32)] if marked else []


def _name_marks(name: str, marked: Marked) -> list[str]:
    return [f"{name} is {marked}"] if marked else []
