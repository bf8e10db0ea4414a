"""A table that knows where each of its rows came from."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import combinations
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.conventions import Conventions
from gcnkit.data.questions import ask
from gcnkit.data.schema.names import LABELS, plain
from gcnkit.errors import InputError, pluralise, quote, quote_all, warn


@dataclass(frozen=True, eq=False)
class Part:
    """Rows from one file, numbered as a spreadsheet would show them."""

    name: str
    rows: np.ndarray
    unit: str = "row"
    headed: Path | None = None  # The file, if its first row was taken for a header.
    pointed: bool = False  # The format itself writes numbers with a decimal point.
    index: np.ndarray | None = None  # A pandas frame's row labels, where they are unnamed numbers.
    declared_text: frozenset[str] = frozenset()  # Columns that the format says are no numbers.
    beside: tuple[Part, ...] = ()  # Files that were joined on; row 0 stands for none.

    def filter(self, keep: np.ndarray) -> Part:
        index = None if self.index is None else self.index[keep]
        beside = tuple(part.filter(keep) for part in self.beside)
        return replace(self, rows=self.rows[keep], index=index, beside=beside)

    def place(self, index: int) -> str:
        others = [part.place(index) for part in self.beside if part.rows[index]]
        return " and ".join([f"{self.name}, {self.unit} {self.rows[index]:,}", *others])


@dataclass(frozen=True, eq=False)
class Table:
    data: pa.Table
    parts: tuple[Part, ...]
    conventions: Conventions = field(default_factory=Conventions)

    def __len__(self) -> int:
        return sum(len(part.rows) for part in self.parts)

    def __bool__(self) -> bool:
        return True  # A table without rows still has columns.

    def __getitem__(self, column: str) -> pa.ChunkedArray:
        cells = self.data[column]
        return pc.run_end_decode(cells) if pa.types.is_run_end_encoded(cells.type) else cells

    @property
    def name(self) -> str:
        files = (one.name for part in self.parts for one in (part, *part.beside) if one.name)
        first, *others = list(dict.fromkeys(files)) or [""]
        return " + ".join([first, *others] if len(others) < 3 else [first, f"{len(others)} more"])

    @property
    def index(self) -> pa.ChunkedArray | None:
        labels = [part.index for part in self.parts]
        return None if any(one is None for one in labels) else pa.chunked_array(labels, pa.int64())

    @cached_property
    def columns(self) -> list[str]:
        return self.data.column_names

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for column in self.columns:
            found[plain(column)].append(column)
        return dict(found)

    def find(self, *names: str) -> str | None:
        """The column with the first of these names, whatever its letter case and spacing."""
        for name in names:
            matches = self._spellings.get(plain(name), [])
            if name in matches:
                return name
            if len(matches) > 1:
                raise InputError(
                    f"{self.name}: {quote_all(matches)} could each be the column {quote(name)}.\n"
                    "Rename one of them."
                )
            if matches:
                return matches[0]
        return None

    def require(self, name: str, purpose: str) -> str:
        if (column := self.find(name)) is None:
            raise InputError(
                f"{self.name} has no column {quote(name)} ({purpose}).\n"
                + (f"Its columns are {quote_all(self.columns, 12)}." if self.columns else "Add it.")
            )
        return column

    def choose(self, given: str | None, flag: str, usual: Sequence[str]) -> str | None:
        """The column that a flag names, or else one with a usual name."""
        return self.find(*usual) if given is None else self.require(given, f"named by {flag}")

    def is_declared_text(self, column: str) -> bool:
        return any(column in part.declared_text for part in self.parts)

    def with_conventions(self, conventions: Conventions) -> Table:
        return replace(self, conventions=conventions)

    def without(self, columns: Sequence[str | None]) -> Table:
        return replace(self, data=self.data.drop_columns(list(set(columns) - {None})))

    def filter(self, keep: np.ndarray) -> Table:
        masks = np.split(keep, np.cumsum([len(part.rows) for part in self.parts[:-1]], dtype=int))
        parts = (p.filter(m) for p, m in zip(self.parts, masks, strict=True))
        cells = pa.table({name: self[name] for name in self.columns})
        return Table(cells.filter(keep) if self.columns else cells, tuple(parts), self.conventions)

    def with_column(self, name: str, cells: pa.Array | pa.ChunkedArray) -> Table:
        return replace(
            self,
            data=pa.table({**dict(zip(self.columns, self.data.columns, strict=True)), name: cells}),
        )

    def with_blank_rows(self, count: int) -> Table:
        return concatenate([self, blank_table(self.columns, count)])

    def place(self, index: int) -> str:
        for part in self.parts:
            if index < len(part.rows):
                return part.place(index)
            index -= len(part.rows)
        raise IndexError(index)

    def error(self, bad: np.ndarray, cause: str, remedy: str) -> InputError:
        """An error at the first row of the mask ``bad``, which counts the others."""
        others = int(bad.sum()) - 1
        more = f" (and {pluralise(others, 'more row')})" if others else ""
        return InputError(f"{self.place(int(bad.argmax()))}: {cause}{more}.\n{remedy}")


def blank_table(columns: Sequence[str], count: int) -> Table:
    return Table(
        pa.table({name: pa.nulls(count, pa.string()) for name in columns}),
        (Part("", np.arange(count)),),
    )


def concatenate(tables: Sequence[Table], varied: bool = False) -> Table:
    """One table from several. A column that one lacks is blank there: expected, if ``varied``."""
    if len(tables) == 1:
        return tables[0]
    pieces: dict[str, dict[int, pa.ChunkedArray]] = {}
    first_spellings: dict[str, str] = {}
    for k, table in enumerate(tables):
        for column in table.columns:
            name = column if column in pieces else first_spellings.setdefault(plain(column), column)
            pieces.setdefault(column if k in pieces.get(name, ()) else name, {})[k] = table[column]
    partial = [name for name, found in pieces.items() if len(found) < len(tables)]
    if partial and len(partial) == len(pieces):
        raise InputError(
            f"{quote_all([table.name for table in tables])} have no column in common.\n"
            "Give each file a header, with the same names."
        )
    if not varied and (renamed := _find_renamed({name: set(pieces[name]) for name in partial})):
        first, second = (f"{quote(n)} in {tables[min(pieces[n])].name}" for n in renamed)
        ask(
            f"{first} and {second} could be one column.",
            "If so, give them one name. If not, add each to the other's file, with blank cells.",
        )
    elif partial and not varied:
        lacking = next(t for k, t in enumerate(tables) if k not in pieces[partial[0]])
        warn(
            f"{lacking.name} lacks columns of the others, so they are blank: {quote_all(partial)}."
        )
    columns = {name: _stack_columns(found, tables) for name, found in pieces.items()}
    parts = tuple(part for table in tables for part in table.parts)
    return Table(pa.table(columns), parts, tables[0].conventions)


def _find_renamed(holders: dict[str, set[int]]) -> tuple[str, str] | None:
    """Two columns with similar names, of which no table has both."""
    for first, second in combinations(list(holders)[:200], 2):
        if holders[first] & holders[second]:
            continue
        short, long = sorted((plain(first), plain(second)), key=len)
        is_longer_form = len(short) > 2 and long.startswith(short)
        is_misspelled = SequenceMatcher(None, short, long).ratio() > 0.8
        if is_longer_form or is_misspelled or {short, long} <= set(LABELS):
            return first, second
    return None


def _stack_columns(found: dict[int, pa.ChunkedArray], tables: Sequence[Table]) -> pa.ChunkedArray:
    found = {k: cells for k, cells in found.items() if cells.null_count < len(cells)}
    if len({cells.type for cells in found.values()}) > 1:
        found = {k: as_text(cells) for k, cells in found.items()}
    kind = next((cells.type for cells in found.values()), pa.string())
    chunks = (
        found[k].chunks if k in found else [pa.nulls(len(t), kind)] for k, t in enumerate(tables)
    )
    return pa.chunked_array([chunk for piece in chunks for chunk in piece], kind)


def is_plain(kind: pa.DataType) -> bool:
    """Whether each cell is one value that can be spelled."""
    return not (pa.types.is_nested(kind) or "binary" in str(kind))


def as_text(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cells as text. A NaN becomes a blank, which is null."""
    if pa.types.is_floating(cells.type):
        cells = cells.cast(pa.float64())
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    try:
        if pa.types.is_timestamp(cells.type) and cells.type.tz:
            return _spell_zoned(cells)
        return cells.cast(pa.string())
    except pa.ArrowException:
        raise InputError(
            f"A column of {cells.type} values can't be read as text.\n"
            "Convert it to numbers or text, or leave it out with --ignore."
        ) from None


def _spell_zoned(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return cells.cast(pa.string())
    except pa.ArrowInvalid:  # On Windows, Arrow may have no database of time zones.
        in_utc = cells.cast(pa.timestamp(cells.type.unit)).cast(pa.string())
        return pc.binary_join_element_wise(in_utc, "Z", "")


def mask(flags: pa.ChunkedArray) -> np.ndarray:
    """Arrow booleans as a NumPy mask, in which null is False."""
    return np.asarray(flags.fill_null(False), bool)


def matches(text: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return mask(pc.match_substring_regex(text, pattern))
