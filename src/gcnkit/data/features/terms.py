"""Columns with a feature for each of their terms: categories, lists of tokens and free text."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from functools import reduce
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from gcnkit.data.cells import lists
from gcnkit.data.cells.ids import as_keys, concat_ids, positions
from gcnkit.data.cells.numbers import filled_cells
from gcnkit.data.cells.table import Table, as_text, mask, matches
from gcnkit.errors import pluralise, quote, warn

# The commonest of a column. The others count as unseen.
MAX_CATEGORIES = 1000
MAX_TERMS = 50_000
# These scripts put no spaces between words, so letters and pairs of letters stand in for words.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"


@dataclass(frozen=True, eq=False)
class Found:
    """Each term in a column, with its row."""

    count: int
    rows: np.ndarray
    terms: pa.ChunkedArray

    def among(self, rows: np.ndarray | slice) -> Found:
        """The terms of these sorted rows, as if there were no others."""
        if isinstance(rows, slice):
            return self
        kept = np.isin(self.rows, rows)
        return Found(len(rows), rows.searchsorted(self.rows[kept]), self.terms.filter(kept))

    def counts(self, vocabulary: pa.ChunkedArray | list[str]) -> sp.csr_array:
        if not isinstance(vocabulary, pa.ChunkedArray):
            vocabulary = pa.chunked_array([vocabulary], pa.string())
        columns = positions(self.terms, vocabulary)
        is_known = columns >= 0
        rows = self.rows[is_known].astype(np.int32)
        ones = np.ones(len(rows), np.float32)
        return sp.csr_array((ones, (rows, columns[is_known])), (self.count, len(vocabulary)))

    def find_common(self, most: int, least: int = 2) -> tuple[list[str], np.ndarray]:
        """The terms that tell rows apart and are in ``least`` or more, and in how many each is."""
        terms = pa.chunked_array([pc.unique(self.terms).sort()], pa.string())
        rows = np.bincount(self.counts(terms).indices, minlength=len(terms))
        ranked = np.argsort(-rows, kind="stable")
        is_telling = (rows[ranked] >= least) & (rows[ranked] < self.count)
        kept = np.sort(ranked[is_telling][:most])
        return terms.take(kept).to_pylist(), rows[kept]


@dataclass(frozen=True)
class Category:
    """A blank or unseen value sets none of the features."""

    kind: ClassVar = "category"

    name: str
    terms: list[str]
    salt: str | None = None  # With one, the terms are hashes of the values.

    def with_hashes(self, salt: str) -> Category:
        return Category(self.name, _hash_terms(self.terms, salt), salt)

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}={term}" for term in self.terms]

    @property
    def use(self) -> str:
        return f"category: {pluralise(len(self.terms), 'value')}, each a feature"

    def read(self, table: Table, column: str) -> Found:
        return find_categories(filled_cells(table, column))

    def encode(self, found: Found) -> sp.csr_array:
        if self.salt:
            coded = found.terms.combine_chunks().dictionary_encode()
            hashes = pa.array(_hash_terms(coded.dictionary.to_pylist(), self.salt), pa.string())
            found = replace(found, terms=pa.chunked_array([hashes.take(coded.indices)]))
        return found.counts(self.terms)


@dataclass(frozen=True)
class Tokens:
    kind: ClassVar = "tokens"

    name: str
    terms: list[str]
    separator: str | None  # None for lists that are typed, or have their values in quotes.

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name} has {term}" for term in self.terms]

    @property
    def use(self) -> str:
        return f"tokens: {pluralise(len(self.terms), 'value')}, each a feature"

    def read(self, table: Table, column: str) -> Found:
        cells = filled_cells(table, column)
        if lists.is_list(cells):
            found = find_tokens(cells, None)
        elif self.separator is None:
            found = self._split_each_row_best(cells)
        else:
            found = find_tokens(cells, self.separator)
            self._refuse_other_separators(table, column, self._count_known(found))
        if len(found.rows) and not self._count_known(found).any():
            warn(f"{table.name}: the model knows none of the tokens in {quote(column)}.")
        return found

    def _count_known(self, found: Found) -> np.ndarray:
        """How many of each row's tokens have a feature."""
        return np.diff(found.counts(self.terms).indptr)

    def _split_each_row_best(self, cells: pa.ChunkedArray) -> Found:
        """Training saw no separator, so a row takes the one that gives it most known tokens."""
        marks = [mark for mark in ";|, " if mark != " " or self._is_in_no_term(mark)]
        ways = [find_tokens(cells, mark) for mark in marks]
        best = np.argmax([self._count_known(way) for way in ways], axis=0)
        kept = [best[way.rows] == k for k, way in enumerate(ways)]
        rows = np.concatenate([way.rows[keep] for way, keep in zip(ways, kept, strict=True)])
        terms = [way.terms.filter(keep) for way, keep in zip(ways, kept, strict=True)]
        return Found(len(cells), rows, reduce(concat_ids, terms))

    def _refuse_other_separators(self, table: Table, column: str, known: np.ndarray) -> None:
        cells = filled_cells(table, column)
        for mark in ";|, ".replace(str(self.separator), ""):
            otherwise = self._count_known(find_tokens(cells, mark))
            # A new token may well hold a known word, or a mark that known tokens hold too.
            least = 1 if mark != " " and self._is_in_no_term(mark) else 2
            whole = ~mask(pc.match_substring(as_text(cells), self.separator))
            may_separate = mark != " " or self._is_in_no_term(mark)
            bad = whole & (known == 0) & (otherwise >= least)
            if may_separate and bad.any():
                raise table.error(
                    bad,
                    f"{quote(cells[int(bad.argmax())])} in {quote(column)} has {quote(mark)} "
                    f"between its values, but training had {quote(self.separator)}",
                    'Write the list as in training, or with quotes, as in ["a", "b"].',
                )

    def _is_in_no_term(self, mark: str) -> bool:
        return not any(mark in term for term in self.terms)

    def encode(self, found: Found) -> sp.csr_array:
        return found.counts(self.terms).sign()


@dataclass(frozen=True)
class Text:
    """TF-IDF: (1 + log count) times each word's rarity, in rows of length 1."""

    kind: ClassVar = "text"

    name: str
    terms: list[str]
    rarities: list[float]

    @staticmethod
    def fit(name: str, found: Found, least: int = 2) -> Text:
        terms, rows = found.find_common(MAX_TERMS, least)
        rarities = 1 + np.log((1 + found.count) / (1 + rows))
        return Text(name, terms, rarities.round(4).tolist())

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name} has {term}" for term in self.terms]

    @property
    def use(self) -> str:
        return f"text: TF-IDF of {pluralise(len(self.terms), 'word')}"

    def read(self, table: Table, column: str) -> Found:
        return find_words(filled_cells(table, column))

    def encode(self, found: Found) -> sp.csr_array:
        x = found.counts(self.terms)
        x.data = (1 + np.log(x.data)) * np.array(self.rarities, np.float32)[x.indices]
        lengths = np.sqrt(x.power(2).sum(axis=1))
        x.data /= lengths.repeat(np.diff(x.indptr))
        return x


def name_left_out(place: int) -> str:
    """What stands for a term that an export leaves out. No real one has a capital letter."""
    return f"RARE{place}"


def is_left_out(term: str) -> bool:
    return term.startswith("RARE")


def _hash_terms(terms: list[str], salt: str) -> list[str]:
    return [hashlib.sha256(f"{salt}{term}".encode()).hexdigest()[:24] for term in terms]


def find_categories(cells: pa.ChunkedArray) -> Found:
    terms = unify_spelling(cells)
    return Found(len(cells), np.flatnonzero(np.asarray(terms.is_valid())), terms.drop_null())


def find_tokens(cells: pa.ChunkedArray, separator: str | None) -> Found:
    rows, values = lists.items(cells, separator)
    found = find_categories(values)
    return Found(len(cells), rows[found.rows], found.terms)


def find_words(cells: pa.ChunkedArray) -> Found:
    text = pc.replace_substring_regex(_fold_case(as_text(cells)), r"[^\pL\pM\pN\p{So}]+", " ")
    text = pc.replace_substring_regex(text, rf"({UNSPACED}\pM*|\p{{So}})", r" \1 ")
    rows, terms = lists.items(text, " ")
    letters = matches(terms, f"^{UNSPACED}")
    firsts = np.flatnonzero(letters[:-1] & letters[1:] & (rows[:-1] == rows[1:]))
    pairs = pc.binary_join_element_wise(terms.take(firsts), terms.take(firsts + 1), "")
    return Found(len(cells), np.append(rows, rows[firsts]), concat_ids(terms, pairs))


def unify_spelling(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """One spelling for each value, whichever program wrote it: 7.0 is 7, and true is 1."""
    coded = as_text(as_keys(cells)).combine_chunks().dictionary_encode()
    text = pc.replace_substring_regex(_fold_case(coded.dictionary), r"(\pL)\.$", r"\1")
    for pattern, spelling in (r"^(-?\d+)\.0$", r"\1"), ("^true$", "1"), ("^false$", "0"):
        text = pc.replace_substring_regex(text, pattern, spelling)
    return pa.chunked_array([text.take(coded.indices)])


def _fold_case(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_lower(pc.utf8_normalize(text, "NFKD"))
