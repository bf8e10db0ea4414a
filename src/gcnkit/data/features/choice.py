"""Deciding what kind of thing a column holds."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.features import codes, quantities, terms
from gcnkit.data.features.quantities import REMEDY, Date, Number, Vector
from gcnkit.data.features.terms import Category, Text, Tokens
from gcnkit.data.names import TOKENS
from gcnkit.data.tables import dates, lists
from gcnkit.data.tables.marks import decimal_mark
from gcnkit.data.tables.numbers import non_numbers, read_numbers
from gcnkit.data.tables.table import Table, as_text, is_plain, matches
from gcnkit.errors import InputError, quoted, warn

Column: TypeAlias = Number | Date | Vector | Category | Tokens | Text
# A fitted column and its cells as its `read` gives them; or the reason for leaving it out.
Choice: TypeAlias = tuple[Column, Any] | str

MOSTLY = 0.9  # With this share of numbers or dates, a column's other cells are taken for strays.
SAMPLE = 5000
CONSTANT, KEY = "it is the same in every row", "it is a key, whose values hardly repeat"
_WITH_UNIT = r"^[-+]?\d[\d.,]* ?[\pL°][\pL/²³]{0,7}\.?$|^\d+:\d\d(:\d\d)?$"


@dataclass(frozen=True, eq=False)
class Chooser:
    """With ``has_times``, no row outside ``train`` has a say, except in how cells are spelled."""

    table: Table
    train: np.ndarray
    has_times: bool = False

    @cached_property
    def _seen(self) -> np.ndarray | slice:
        """The rows that decisions and statistics come from."""
        return np.sort(self.train) if self.has_times else slice(None)

    @property
    def _train(self) -> np.ndarray:
        """The training rows' places among those."""
        return np.arange(len(self.train)) if self.has_times else self.train

    def _seen_cells(self, name: str) -> pa.ChunkedArray:
        return self.table[name].take(self._seen) if self.has_times else self.table[name]

    def choose(self, name: str) -> Choice:
        cells = self._seen_cells(name)
        if cells.null_count == len(cells):
            return "it is empty"
        if lists.is_list(cells) and is_plain(cells.type.value_type):
            return self._list(name, None)
        if not is_plain(cells.type):
            return "it holds neither numbers nor text"
        if dates.date_share(_sample(cells)) >= MOSTLY:
            return self._date(name)
        words, filled = non_numbers(cells)
        if not filled:
            return "it is empty"
        numbers = 1 - words.sum() / filled
        if numbers >= MOSTLY and codes.is_code(name, cells):
            return self._category(name)
        if numbers >= MOSTLY:
            return self._number(name, bool(words.any()))
        cells = as_text(cells)
        if separator := lists.list_separator(cells):
            return self._list(name, separator)
        distinct = pc.count_distinct(cells).as_py()
        chosen = self._text(name) if _is_prose(cells, distinct) else self._category(name)
        numeric = numbers > 1 - MOSTLY or matches(_sample(cells), _WITH_UNIT).mean() >= MOSTLY
        if numeric and distinct > 10 and not codes.has_code_name(name):
            use = "left out" if isinstance(chosen, str) else f"read as {chosen[0].kind}"
            first = int(words.argmax())
            warn(
                f"{self.table.place(first)}: {quoted(name)} mixes numbers with other text, as in "
                f"{quoted(cells[first])}, and is {use}. For a quantity, leave only numbers in it."
            )
        return chosen

    @cached_property
    def _order(self) -> dates.Order | None:
        orders = set()
        for name in self.table.columns:
            cells = self.table[name]
            if cells.type == pa.string() and dates.date_share(_sample(cells)) >= MOSTLY:
                with suppress(InputError):
                    orders.add(dates.date_order(self.table, name))
        orders.discard(None)
        return orders.pop() if len(orders) == 1 else None

    def _number(self, name: str, has_words: bool) -> Choice:
        mark = decimal_mark(self.table, name)
        may_have_words = has_words or self.has_times
        table = quantities.without_words(self.table, name) if may_have_words else self.table
        values = read_numbers(table, name, REMEDY, mark)
        seen = values[self._seen]
        filled = seen[~np.isnan(seen)]
        if not len(filled) or not np.ptp(filled):  # One value beside blanks is a tick mark.
            return self._category(name) if 0 < len(filled) < len(seen) else CONSTANT
        if codes.is_key(name, filled):
            return KEY
        return Number.fit(name, seen, self._train, mark, has_words), values

    def _date(self, name: str) -> Choice:
        order = dates.date_order(self.table, name, self._order)
        days = quantities.days_of(self.table, name, order)
        seen = days[self._seen]
        if len(np.unique(seen[~np.isnan(seen)])) < 2:
            return self._category(name) if np.isnan(seen).any() else CONSTANT
        return Date.fit(name, seen, self._train, order), days

    def _list(self, name: str, separator: str | None) -> Choice:
        rows, values = lists.items(_sample(self._seen_cells(name)), separator)
        cut = values.type == pa.string() and matches(values, r"^\.\.\.$").any()
        if cut and non_numbers(values)[0].mean() < 0.5:
            warn(f'{self.table.name}: the vectors in {quoted(name)} are cut short with "...".')
            return "its vectors are cut short"
        if length := _vector_length(name, rows, values):
            vectors = quantities.vectors_of(self.table, name, length)
            seen = vectors[self._seen]
            if not (np.fmax.reduce(seen) > np.fmin.reduce(seen)).any():
                return CONSTANT
            return Vector.fit(name, seen, self._train), vectors
        found = terms.tokens(self.table[name], separator)
        common, _ = found.among(self._seen).common(terms.MAX_TERMS)
        return (Tokens(name, common, separator), found) if common else "no token tells rows apart"

    def _text(self, name: str) -> Choice:
        found = terms.words(self.table[name])
        column = Text.fit(name, found.among(self._seen))
        return (column, found) if column.terms else KEY

    def _category(self, name: str) -> Choice:
        found = terms.categories(self.table[name])
        seen = found.among(self._seen)
        common, rows = seen.common(terms.MAX_CATEGORIES)
        if pc.count_distinct(seen.terms).as_py() == 1 and len(seen.rows) == seen.count:
            return CONSTANT
        repeating = rows.sum() >= 0.2 * len(seen.rows) or len(common) == terms.MAX_CATEGORIES
        return (Category(name, common), found) if common and repeating else KEY


def _sample(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Filled cells from all over the column."""
    filled = cells.drop_null()
    return filled.take(np.arange(0, len(filled), len(filled) // SAMPLE + 1))


def _is_prose(cells: pa.ChunkedArray, distinct: int) -> bool:
    """Whether the cells are better told apart by their words than as wholes."""
    sample, filled = _sample(cells), len(cells) - cells.null_count
    if matches(sample, rf"\s|{terms.UNSPACED}").mean() < 0.2:
        return False
    long = len(terms.words(sample).rows) >= 3 * len(sample)
    return distinct > max(filled // 2, 10) or (long and distinct > 100)


def _vector_length(name: str, rows: np.ndarray, values: pa.ChunkedArray) -> int:
    """The usual length, if the lists are vectors. Token numbers recur, but not within a list."""
    if not len(values) or non_numbers(values)[0].mean() > 0.01:
        return 0
    lengths = np.bincount(np.bincount(rows))
    usual = int(lengths[1:].argmax()) + 1
    text = as_text(values)
    if matches(text, r"\.\d*[1-9]|e-").any():
        return usual if lengths[usual] >= MOSTLY * lengths[1:].sum() else 0
    distinct = pa.chunked_array([pc.unique(text)])
    repeats = terms.Found(int(rows[-1]) + 1, rows, text).counts(distinct).nnz < len(rows)
    even = name != TOKENS and lengths[usual] == lengths[1:].sum()
    return usual if even and (repeats or 2 * len(distinct) > len(text)) else 0
