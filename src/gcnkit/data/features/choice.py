"""Deciding what kind of thing a column holds, where ``--column`` doesn't say."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells import dates, lists, units
from gcnkit.data.cells.conventions import DateOrder, Kind
from gcnkit.data.cells.marks import decimal_mark, shared_mark
from gcnkit.data.cells.numbers import (
    ask_about_rows,
    filled_cells,
    is_flag,
    non_numbers,
    read_numbers,
    with_cells,
    with_flags_as_digits,
)
from gcnkit.data.cells.table import Table, as_text, is_plain, matches
from gcnkit.data.features import codes, quantities, terms
from gcnkit.data.features.quantities import REMEDY, Date, Number, Readings, Vector
from gcnkit.data.features.scale import fit_scale
from gcnkit.data.features.terms import Category, Text, Tokens
from gcnkit.data.questions import ask
from gcnkit.data.schema.names import TOKENS
from gcnkit.errors import InputError, quote, warn

Column: TypeAlias = Number | Date | Vector | Category | Tokens | Text
# A fitted column and its cells as its `read` gives them; or the reason for leaving it out.
Choice: TypeAlias = tuple[Column, Any] | str

MOSTLY = 0.9  # With this share of numbers or dates, a column is one of numbers or dates.
SAMPLE = 5000
FEW_VALUES = 10  # Different numbers.
MOST_WORDS = 20  # Different words among numbers.
CONSTANT = "it is the same in every row"
KEY = "it is a key, whose values hardly repeat"
EMPTY = "it is empty"
_NUMBER_REMEDY = "Correct the cell, make it blank with --na-values, or --ignore the column."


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

    def _among_seen(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        return cells.take(self._seen) if self.has_times else cells

    def _cells(self, name: str) -> pa.ChunkedArray:
        return filled_cells(self.table, name)

    def _kind(self, name: str) -> Kind | None:
        return self.table.conventions.kind_of(name)

    def choose(self, name: str) -> Choice:
        cells = self._among_seen(self._cells(name))
        kind = self._kind(name)
        if cells.null_count == len(cells):
            choice: Choice = EMPTY
        else:
            choice = (
                self._fit_declared_kind(name, kind, cells)
                if kind
                else self._guess_kind(name, cells)
            )
        if self.has_times and choice in (EMPTY, CONSTANT):
            return "it doesn't vary in the training rows"
        return choice

    def _fit_declared_kind(self, name: str, kind: Kind, cells: pa.ChunkedArray) -> Choice:
        is_list = lists.is_list(cells) and is_plain(cells.type.value_type)
        if not is_plain(cells.type) and not (is_list and kind in ("list", "vector")):
            raise InputError(
                f"{self.table.name}: {quote(name)} holds {cells.type} values, which are no "
                f"{kind}.\nGive --column another kind, or leave the column out with --ignore."
            )
        if kind in ("list", "vector"):
            text = None if is_list else lists.unwrap_vectors(as_text(cells))
            separator = text and (lists.list_separator(text) or lists.first_separator(text, ";|,"))
            return self._fit_list(name, separator)
        if kind == "number":
            return self._fit_number(name, units.only_unit(cells))
        readers = {"flag": self._fit_flag, "date": self._fit_date, "text": self._fit_text}
        return readers.get(kind, self._fit_category)(name)

    def _guess_kind(self, name: str, cells: pa.ChunkedArray) -> Choice:
        if lists.is_list(cells) and is_plain(cells.type.value_type):
            return self._fit_list(name, None)
        if not is_plain(cells.type):
            return self._leave_out(name, "it holds neither numbers nor text")
        if dates.date_share(_sample(cells)) >= MOSTLY:
            return self._fit_date(name)
        words, filled = non_numbers(cells)
        if not filled:
            return EMPTY
        numbers = 1 - words.sum() / filled
        if numbers >= MOSTLY and codes.is_code(name, cells):
            return self._fit_category(name)
        if numbers >= MOSTLY and self._are_names(name, cells):
            named = self._fit_category(name)
            reason = "it is declared as text and hardly repeats; --column makes it a number"
            return self._leave_out(name, reason) if named == KEY else named
        if not words.any():
            return self._fit_number(name)
        cells = as_text(cells)
        if not codes.has_code_name(name):
            if unit := units.only_unit(cells):
                return self._fit_number(name, unit)
            if _are_numbers_with_words(cells, words, numbers):
                return self._fit_number(name)
        if separator := lists.list_separator(lists.unwrap_vectors(cells)):
            return self._fit_list(name, separator)
        distinct = pc.count_distinct(cells).as_py()
        chosen = self._fit_text(name) if _is_prose(cells, distinct) else self._fit_category(name)
        if distinct > FEW_VALUES and not codes.has_code_name(name):
            self._doubt_mixture(name, numbers, chosen)
        return chosen

    def _are_names(self, name: str, cells: pa.ChunkedArray) -> bool:
        """Whether the format declares digits to be text. Amounts such as "$1.50" have to be."""
        if not self.table.is_declared_text(name) or is_flag(cells):
            return False
        if matches(as_text(_sample(cells)), r"^\d+$").all():
            return True
        return 2 * pc.count_distinct(cells).as_py() <= len(cells) - cells.null_count

    def _doubt_mixture(self, name: str, numbers: float, chosen: Choice) -> None:
        """``numbers`` is the share of the cells that are."""
        cells = as_text(self._cells(name))
        sample = _sample(self._among_seen(cells))
        measures = units.has_unit(sample) | matches(sample, r"^\d+:\d\d(:\d\d)?$")
        if numbers <= 1 - MOSTLY and measures.mean() < MOSTLY:
            return
        words, _ = non_numbers(cells)
        first = int(words.argmax())
        cause = f"{quote(name)} mixes numbers with other text, as in {quote(cells[first])}"
        if numbers >= MOSTLY:
            remedy = (
                "For a quantity, correct those cells or make them blank with --na-values. "
                f"Otherwise pass --column {quote(f'{name}=category')}, or --ignore it."
            )
            ask_about_rows(self.table, words, cause, remedy)
            return
        use = "left out" if isinstance(chosen, str) else f"read as {chosen[0].kind}"
        warn(
            f"{self.table.place(first)}: {cause}, and is {use}. For a quantity, leave only "
            "numbers in it, with one unit at most."
        )

    def _leave_out(self, name: str, reason: str) -> str:
        warn(f"{self.table.name}: {quote(name)} is left out, as {reason}.")
        return reason

    @cached_property
    def _order(self) -> DateOrder | None:
        return dates.shared_order(self.table)

    def _fit_flag(self, name: str) -> Choice:
        digits = with_cells(self.table, name, with_flags_as_digits(self._cells(name)))
        remedy = "A flag is 0 or 1, yes or no, or blank. Correct the cell, or name another kind."
        values = read_numbers(digits, name, remedy)
        bad = (values != 0) & (values != 1) & ~np.isnan(values)
        if bad.any():
            raise self.table.error(bad, f"{quote(name)} is {values[bad][0]:g}", remedy)
        return self._fit_readings(
            name, Readings(values, quantities.no_words(len(values))), None, None
        )

    def _fit_number(self, name: str, unit: str | None = None) -> Choice:
        cells = units.without_unit(self.table, name, unit, REMEDY) if unit else self._cells(name)
        numbers, words = quantities.split_off_words(cells)
        if len(words.rows) and is_flag(self._among_seen(cells)):
            cells = with_flags_as_digits(cells)
            numbers, words = quantities.split_off_words(cells)
        if self._kind(name) and len(words.rows):
            is_word, filled = non_numbers(cells)
            if not _are_numbers_with_words(cells, is_word, 1 - is_word.sum() / filled):
                numbers = pc.coalesce(numbers, as_text(cells))  # So that the first is refused.
        table = with_cells(self.table, name, numbers)
        mark = decimal_mark(table, name, whole=self.table)
        values = read_numbers(table, name, _NUMBER_REMEDY, mark)
        if mark is None and cells.type == pa.string():
            mark = shared_mark(self.table)
        return self._fit_readings(name, Readings(values, words), mark, unit)

    def _fit_readings(
        self, name: str, readings: Readings, mark: str | None, unit: str | None
    ) -> Choice:
        seen = readings.values[self._seen]
        filled = seen[~np.isnan(seen)]
        words = sorted(pc.unique(readings.words.among(self._seen).terms).to_pylist())
        if not len(filled) or not np.ptp(filled):  # One value beside blanks is a tick mark.
            return self._fit_category(name) if words or 0 < len(filled) < len(seen) else CONSTANT
        if not self._kind(name) and codes.is_key(name, filled):
            return KEY
        self._mention_words(name, readings, words)
        scale = fit_scale(seen, self._train)
        marked = quantities.choose_marked(seen, self._train)
        return Number(name, scale, marked, mark, bool(words), words, unit), readings

    def _mention_words(self, name: str, readings: Readings, known: list[str]) -> None:
        """A word that only one row has is likelier a slip than a value."""
        if not len(readings.words.rows):
            return
        quantities.warn_of_unseen_words(self.table, name, readings.words, known)
        counts = readings.words.counts(known)
        alone = counts @ (counts.sum(axis=0) == 1) > 0
        slips = alone & np.isnan(readings.values)
        if slips.any():
            first = int(slips.argmax())
            warn(
                f"{self.table.place(first)}: {quote(self.table[name][first])} in {quote(name)} "
                "is no number, and gets a feature of its own. If it is a slip, correct it."
            )

    def _fit_date(self, name: str) -> Choice:
        order = dates.date_order(self.table, name, self._order)
        days = quantities.read_days(self.table, name, order)
        seen = days[self._seen]
        if len(np.unique(seen[~np.isnan(seen)])) < 2:
            return self._fit_category(name) if np.isnan(seen).any() else CONSTANT
        return Date.fit(name, seen, self._train, order, dates.numbering_of(self.table, name)), days

    def _fit_list(self, name: str, separator: str | None) -> Choice:
        sample = _sample(self._among_seen(self._cells(name)))
        rows, values = lists.items(lists.unwrap_vectors(sample), separator)
        kind = self._kind(name)
        if kind == "list" or not len(values):
            return self._fit_tokens(name, separator)
        if fault := _fault_of_vectors(rows, values):
            ask(
                f"{self.table.name}: the vectors in {quote(name)} {fault}.",
                "Save every number of each, in lists of one length. Or pass --ignore "
                f"{quote(name)}, or --column {quote(f'{name}=list')} if the numbers are names.",
            )
            return f"its vectors {fault}"
        length = _usual_length(rows) if kind else _vector_length(name, rows, values)
        if not length:
            return self._fit_tokens(name, separator)
        has_commas = values.type == pa.string() and matches(values, r"\d,\d").any()
        separator = separator if separator and has_commas else lists.ANY_SEPARATOR
        vectors = quantities.read_vectors(self.table, name, length, separator)
        seen = vectors[self._seen]
        if not (np.fmax.reduce(seen) > np.fmin.reduce(seen)).any():
            return CONSTANT
        return Vector.fit(name, seen, self._train, separator), vectors

    def _fit_tokens(self, name: str, separator: str | None) -> Choice:
        cells = self._cells(name)
        found = terms.find_tokens(cells, separator)
        seen = found.among(self._seen)
        common, _ = seen.find_common(terms.MAX_TERMS)
        if not common and self._kind(name):
            common, _ = seen.find_common(terms.MAX_TERMS, least=1)
        if not common:
            is_constant = not seen.find_common(1, least=1)[0]
            return CONSTANT if is_constant else self._leave_out(name, "none of its tokens repeats")
        if separator and lists.is_quoted(as_text(_sample(self._among_seen(cells)))).any():
            separator = None
        return Tokens(name, common, separator), found

    def _fit_text(self, name: str) -> Choice:
        found = terms.find_words(self._cells(name))
        column = Text.fit(name, found.among(self._seen))
        if not column.terms and self._kind(name):
            column = Text.fit(name, found.among(self._seen), least=1)
            return (column, found) if column.terms else CONSTANT
        return (column, found) if column.terms else KEY

    def _fit_category(self, name: str) -> Choice:
        found = terms.find_categories(self._cells(name))
        seen = found.among(self._seen)
        common, rows = seen.find_common(terms.MAX_CATEGORIES, least=1 if self._kind(name) else 2)
        if pc.count_distinct(seen.terms).as_py() == 1 and len(seen.rows) == seen.count:
            return CONSTANT
        repeating = rows.sum() >= 0.2 * len(seen.rows) or len(common) == terms.MAX_CATEGORIES
        return (Category(name, common), found) if common and repeating else KEY


def _are_numbers_with_words(cells: pa.ChunkedArray, words: np.ndarray, share: float) -> bool:
    """Whether a quantity has a few words, such as "5+" or "refused", in place of some numbers."""
    if share <= 1 - MOSTLY or pc.count_distinct(cells.filter(words)).as_py() > MOST_WORDS:
        return False
    if share >= MOSTLY:
        return True
    numbers = cells.filter(~words)
    is_list = matches(cells.filter(words), r"\d[;|, ]+\d").any()
    varied = pc.count_distinct(numbers).as_py() > FEW_VALUES
    return (
        varied
        and not is_list
        and not units.has_unit(cells).any()
        and not codes.is_code("", numbers)
    )


def _sample(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Filled cells from all over the column."""
    filled = cells.drop_null()
    return filled.take(np.arange(0, len(filled), len(filled) // SAMPLE + 1))


def _is_prose(cells: pa.ChunkedArray, distinct: int) -> bool:
    """Whether the cells are better told apart by their words than as wholes."""
    sample = _sample(cells)
    filled = len(cells) - cells.null_count
    if matches(sample, rf"\s|{terms.UNSPACED}").mean() < 0.2:
        return False
    long = len(terms.find_words(sample).rows) >= 3 * len(sample)
    return distinct > max(filled // 2, 10) or (long and distinct > 100)


def _usual_length(rows: np.ndarray) -> int:
    return int(np.bincount(np.bincount(rows))[1:].argmax()) + 1


def _share_of_usual_length(rows: np.ndarray) -> float:
    lengths = np.bincount(rows)
    return float(np.mean(lengths[lengths > 0] == _usual_length(rows)))


def _has_fractions(values: pa.ChunkedArray) -> bool:
    return bool(matches(as_text(values), r"[.,]\d*[1-9]|e-").any())


def _fault_of_vectors(rows: np.ndarray, values: pa.ChunkedArray) -> str | None:
    """Why lists of measurements can't be used. As tokens, their sizes would be lost."""
    text = as_text(values)
    bare = pc.utf8_trim(text, "[]() ")
    if non_numbers(bare)[0].mean() >= 0.5:
        return None
    if matches(text, r"^\.\.\.$").any():
        return 'are cut short with "..."'
    if not _has_fractions(values):
        return None
    if matches(text, r"[\[\]]").any():
        return "are lists within lists"
    if 2 * pc.count_distinct(text).as_py() <= len(text):
        return None
    return "differ in length" if _share_of_usual_length(rows) < MOSTLY else None


def _vector_length(name: str, rows: np.ndarray, values: pa.ChunkedArray) -> int:
    """The usual length, if the lists are vectors. Token numbers recur, but not within a list."""
    words = non_numbers(values)[0].mean()
    usual = _usual_length(rows)
    share = _share_of_usual_length(rows)
    if words < 1 - MOSTLY and _has_fractions(values):
        return usual if share >= MOSTLY else 0
    if words > 0.01:
        return 0
    text = as_text(values)
    distinct = pa.chunked_array([pc.unique(text)])
    repeats = terms.Found(int(rows[-1]) + 1, rows, text).counts(distinct).nnz < len(rows)
    even = name != TOKENS and share == 1
    return usual if even and (repeats or 2 * len(distinct) > len(text)) else 0
