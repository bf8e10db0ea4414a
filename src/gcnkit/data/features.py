"""Columns as features. What is fitted here is plain data, stored with the model and used again."""

from __future__ import annotations

import logging
import re
from collections import defaultdict
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from gcnkit.data.graph import Graph, Matrix
from gcnkit.data.ids import as_keys, positions
from gcnkit.data.numbers import decimal_mark, numeric_share, read_numbers
from gcnkit.data.table import Table, as_text, mask
from gcnkit.errors import listed, quoted, warn

log = logging.getLogger(__name__)

MAX_CATEGORIES = 1000  # The commonest values of a column. The others count as unseen.
MOSTLY = 0.9  # With this share of numbers, a column's other cells are taken for mistakes.
_CODE_NAME = re.compile(r"(^|[\W_])(zip|postal|(zip|post|postal)[\W_]?code)$", re.IGNORECASE)
_KEY_NAME = re.compile(r"(^|[\W_])(?i:id|key|index)$|[a-z](Id|ID)$")
_REMEDY = "Correct the cell or leave it blank, or leave the column out with --ignore."


@dataclass(frozen=True)
class Number:
    """One feature, ``(value - centre) / scale``. A blank counts as the training rows' mean."""

    name: str
    mean: float
    centre: float
    scale: float
    decimal_mark: str | None  # So that "6.500" means the same in a file of one row.

    def encode(self, values: np.ndarray) -> np.ndarray:
        return (np.where(np.isnan(values), self.mean, values) - self.centre) / self.scale


@dataclass(frozen=True)
class Category:
    """One feature for each value. A blank or unseen value sets none of them."""

    name: str
    values: list[str]

    def encode(self, cells: pa.ChunkedArray) -> sp.csr_array:
        found = positions(_categories(cells), pa.chunked_array([self.values], pa.string()))
        rows = np.flatnonzero(found >= 0)
        ones = np.ones(len(rows), np.float32)
        return sp.csr_array((ones, (rows, found[rows])), (len(cells), len(self.values)))


@dataclass(frozen=True)
class Encoder:
    """Turns a table into a feature matrix: the numbers first, and then the categories."""

    numbers: list[Number]
    categories: list[Category]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.numbers] + [c.name for c in self.categories]

    @property
    def feature_names(self) -> list[str]:
        pairs = [f"{c.name}={value}" for c in self.categories for value in c.values]
        return [number.name for number in self.numbers] + pairs

    def encode(self, table: Table, new: bool = False) -> Matrix:
        """With ``new`` rows, a category that the model doesn't know gets a warning."""
        found = {name: table.require(name, "which the model was trained on") for name in self.names}
        dense, gaps = np.empty((len(table), len(self.numbers)), np.float32), []
        for k, number in enumerate(self.numbers):
            values = read_numbers(table, found[number.name], _REMEDY, number.decimal_mark)
            dense[:, k] = number.encode(values)
            gaps += [number.name] if np.isnan(values).any() else []
        if gaps:
            log.info(f"Blanks imputed with the training rows' mean: {listed(gaps)}.")
        blocks = []
        for category in self.categories:
            cells = table[found[category.name]]
            blocks.append(category.encode(cells))
            unseen = (np.diff(blocks[-1].indptr) == 0) & mask(_categories(cells).is_valid())
            if new and unseen.any():
                warn(
                    f"{table.place(int(unseen.argmax()))}: the model doesn't know the "
                    f"{quoted(category.name)} {quoted(cells[int(unseen.argmax())])}. Such values, "
                    f"{unseen.sum():,} in all, count as blanks."
                )
        return sp.hstack([sp.csr_array(dense), *blocks], format="csr") if blocks else dense

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @staticmethod
    def from_json(stored: dict[str, Any]) -> Encoder:
        numbers = [Number(**column) for column in stored["numbers"]]
        return Encoder(numbers, [Category(**column) for column in stored["categories"]])


def encoded_features(
    graph: Graph, train: np.ndarray, labels: np.ndarray | None = None
) -> tuple[Encoder | None, Matrix]:
    """The graph's feature matrix, and the encoder that made it unless it was given as one."""
    if graph.features is None:
        encoder = Encoder([], [])
    elif isinstance(graph.features, Table):
        encoder = fit_encoder(graph.features, train, labels)
        if encoder.names:
            return encoder, encoder.encode(graph.features)
    else:
        return None, graph.features
    log.info("There are no features, so each node gets one of its own.")
    return encoder, sp.eye_array(graph.num_nodes, dtype=np.float32, format="csr")


def fit_encoder(table: Table, train: np.ndarray, labels: np.ndarray | None) -> Encoder:
    """Decide how each column is used, and say so. Numbers are scaled by the training rows."""
    encoder, uses = Encoder([], []), defaultdict(list)
    for name in table.columns:
        fitted = _fit_column(table, name, train)
        if isinstance(fitted, str):
            uses[f"Left out, as {fitted}"].append(name)
            continue
        if isinstance(fitted, Number):
            encoder.numbers.append(fitted)
            uses["Numbers"].append(name)
        else:
            encoder.categories.append(fitted)
            uses["Categories"].append(name)
        if labels is not None and _gives_away(_categories(table[name].take(train)), labels[train]):
            warn(
                f"{table.name}: the column {quoted(name)} gives the label away, so the scores will "
                "be too good. If new nodes won't have it, leave it out with --ignore."
            )
    for use, names in uses.items():
        log.info(f"{use}: {listed(names)}.")
    return encoder


def _fit_column(table: Table, name: str, train: np.ndarray) -> Number | Category | str:
    """The column's encoding, or the reason for leaving it out."""
    cells = table[name]
    if pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type):
        return "neither numbers nor text"
    share = 0 if _is_code(name, cells) else numeric_share(cells)
    if share >= MOSTLY:
        values = read_numbers(table, name, _REMEDY)
        # One value beside blanks is a tick mark, which is a category.
        if len(np.unique(values)) != 2 or not np.isnan(values).any():
            return _fit_number(name, values, train, decimal_mark(cells))
    counts = pc.value_counts(_categories(cells).drop_null())
    filled = len(cells) - cells.null_count
    distinct = len(counts) > max(filled // 2, 10)
    if 1 - MOSTLY < share < MOSTLY and len(counts) > 10:
        use = "left out" if distinct else "read as categories"
        warn(f"{table.name}: {quoted(name)} mixes numbers with other text, and is {use}.")
    if distinct:
        return "keys or free text"
    if len(counts) + (cells.null_count > 0) < 2:
        return "constant"
    ranked = sorted(counts.to_pylist(), key=lambda item: (-item["counts"], item["values"]))
    common = sorted(item["values"] for item in ranked[:MAX_CATEGORIES] if item["counts"] > 1)
    return Category(name, common) if common else "keys or free text"


def _fit_number(name: str, values: np.ndarray, train: np.ndarray, mark: str | None) -> Number | str:
    filled = values[~np.isnan(values)]
    if not len(filled) or (span := np.ptp(filled)) == 0:
        return "constant"
    whole = len(filled) > 20 and not (filled % 1).any()
    counts_rows = span == len(filled) - 1
    if whole and (counts_rows or _KEY_NAME.search(name)) and len(np.unique(filled)) == len(filled):
        return "keys or free text"
    sample = values[train][~np.isnan(values[train])]
    sample = sample if len(sample) and np.ptp(sample) else filled
    mean = float(sample.mean())
    if np.isin(filled, (0, 1)).all():  # Flags keep their zeros, and so stay sparse.
        return Number(name, mean, 0.0, 1.0, mark)
    return Number(name, mean, mean, float(sample.std()) or 1.0, mark)


def _is_code(name: str, cells: pa.ChunkedArray) -> bool:
    """Whether digits name something, as a postal code does, instead of measuring it."""
    if _CODE_NAME.search(name):
        return True
    if cells.type != pa.string() or not pc.all(pc.utf8_is_decimal(cells)).as_py():
        return False
    return pc.any(pc.match_substring_regex(cells, r"^0\d")).as_py()


def _categories(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """One spelling for each value, whichever program wrote it: 7.0 is 7, and true is 1."""
    text = pc.utf8_lower(pc.utf8_normalize(as_text(as_keys(cells)), "NFKD"))
    for pattern, spelling in (r"^(-?\d+)\.0$", r"\1"), ("^true$", "1"), ("^false$", "0"):
        text = pc.replace_substring_regex(text, pattern, spelling)
    return text


def _gives_away(values: pa.ChunkedArray, labels: np.ndarray) -> bool:
    """Whether a column of few values tells every training row's class."""
    codes = positions(values, pa.chunked_array([pc.unique(values)])).astype(np.int64)
    distinct = int(codes.max()) + 1
    pairs = len(np.unique(codes * (labels.max() + 1) + labels))
    return pairs == distinct and 5 * distinct <= len(labels)
