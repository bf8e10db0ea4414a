"""The encoder: all that turns nodes' columns into the matrix that a network takes."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gcnkit.data.cells.conventions import Conventions
from gcnkit.data.cells.table import Table, blank_table, mask
from gcnkit.data.datasets import (
    Dataset,
    NodeDataset,
)
from gcnkit.data.features.choice import CONSTANT, EMPTY, Chooser, Column
from gcnkit.data.features.leaks import LeakCheck, make_leak_checks
from gcnkit.data.features.quantities import Readings
from gcnkit.data.features.terms import Category, Found, Text, Tokens
from gcnkit.data.matrices import Matrix, by_columns, side_by_side, zeros
from gcnkit.data.questions import ask
from gcnkit.data.records.columns import Rows
from gcnkit.data.records.labels import Labels
from gcnkit.data.schema.names import TOKENS, plain
from gcnkit.errors import InputError, pluralise, quote, quote_all, warn

log = logging.getLogger(__name__)

_IMPUTED = "Blanks imputed with the training rows' mean, or with 0 in flags and sparse columns"


@dataclass(frozen=True)
class Encoder:
    """The features are those of ``columns``, and then a matrix that is used as it is given.

    With neither, each of ``identities`` stored nodes has a feature of its own, and new ones none.
    """

    columns: list[Column]
    matrix_width: int = 0
    identities: int = 0
    conventions: Conventions = field(default_factory=Conventions)  # New rows follow them too.
    edge_columns: list[Column] = field(default_factory=list)

    @property
    def feature_names(self) -> list[str]:
        names = [name for column in self.columns for name in column.feature_names]
        return names + self._matrix_names

    @property
    def _matrix_names(self) -> list[str]:
        return [f"x{k}" for k in range(self.matrix_width)]

    def meanings(self) -> tuple[list[str], np.ndarray]:
        """What a reader calls the features, and each one's place in that list.

        A column's features count together, unless they are its words or tokens.
        """
        names: list[str] = []
        places: list[int] = []
        for column in self.columns:
            features = column.feature_names
            if isinstance(column, Text | Tokens):
                places += range(len(names), len(names) + len(features))
                names += features
            else:
                places += [len(names)] * len(features)
                names.append(column.name)
        places += range(len(names), len(names) + self.matrix_width)
        return names + self._matrix_names, np.array(places, np.int64)

    def encode(self, rows: Rows, count: int, name: str) -> Matrix:
        """The features of ``count`` new nodes."""
        width = 0 if rows.matrix is None else rows.matrix.shape[1]
        if width != self.matrix_width:
            raise InputError(
                f"{name} comes with a matrix of {width:,} features, but the model was trained with "
                f"one of {self.matrix_width:,}.\nGive --features as it was given in training."
            )
        table = (rows.table or blank_table([], count)).with_conventions(self.conventions)
        blocks = []
        for column in self.columns:
            if column.name == TOKENS and TOKENS not in table.columns:
                raise InputError("The model was trained with tokens.\nGive them with --features.")
            found = table.require(column.name, "which the model was trained on")
            cells = column.read(table, found)
            blocks.append(by_columns(column.encode(cells)))  # type: ignore[arg-type]
            if isinstance(column, Category):
                _warn_of_unseen(table, found, cells, blocks[-1])
        if rows.matrix is not None:
            blocks.append(rows.matrix)
        return side_by_side(blocks) if blocks else zeros(count, self.identities)

    def blanks(self, count: int) -> Matrix:
        """The features of nodes of which nothing is known."""
        table = blank_table([column.name for column in self.columns], count)
        matrix = zeros(count, self.matrix_width) if self.matrix_width else None
        return self.encode(Rows(table, matrix), count, "")


@dataclass(frozen=True, eq=False)
class Encoded:
    encoder: Encoder
    matrix: Matrix
    uses: dict[str, str]  # How each column is used, or why it is not.
    leaks: list[str]
    overwritten: Sequence[str] = ()  # Columns that seem to have changed after their row's time.


def fit_encoder(
    dataset: Dataset,
    train: np.ndarray,
    labels: Labels | None = None,
    past: np.ndarray | None = None,
) -> Encoded:
    """Decide how each column is used, and say so. Quantities are scaled by the training rows.

    Where the data has times, ``past`` lists the rows that training may know of, in rising order.
    Everything is then fitted on ``train`` alone, so later rows change no earlier row's features.
    """
    table = dataset.features.table
    matrix = dataset.features.matrix
    conventions = (table.conventions if table else dataset.conventions).with_sql_null()
    if not dataset.needs_encoding and matrix is not None:
        return Encoded(Encoder([], matrix.shape[1], conventions=conventions), matrix, {}, [])
    fitting = dataset.fitting_rows(train, labels, past)
    table = (table or blank_table([], 0)).with_conventions(conventions)
    _check_named_columns(dataset, table)
    checks = [] if fitting.labels is None else make_leak_checks(fitting.labels, fitting.checked)
    chooser = Chooser(table, fitting.train, past is not None)
    columns, blocks, uses, leaks = _fit_columns(chooser, checks)
    if leaks and _labels_are_node_types(dataset):
        warn(f"{table.name}: the label is each node's type, which {quote_all(leaks)} give away.")
    else:
        for column in columns:
            if column.name in leaks:
                _ask_about_leak(table, column)
    encoder = Encoder(columns, conventions=conventions)
    if matrix is not None:
        log.info(f"A matrix of {matrix.shape[1]:,} features is used as it is given.")
        encoder = replace(encoder, matrix_width=matrix.shape[1])
        blocks.append(matrix)
    if blocks:
        return Encoded(encoder, side_by_side(blocks), uses, leaks)
    stand_in = dataset.stand_in_features(past)
    return Encoded(replace(encoder, identities=stand_in.shape[1]), stand_in, uses, leaks)


def _check_named_columns(dataset: Dataset, table: Table) -> None:
    columns = list(dict.fromkeys([*dataset.node_roles, *table.columns, *dataset.edge_roles]))
    known = {plain(column) for column in [*columns, *dataset.columns.label]}
    for name in table.conventions.kinds:
        if plain(name) not in known:
            raise InputError(
                f"{dataset.name} has no column {quote(name)} (named by --column).\n"
                f"Its columns are {quote_all(columns, 12)}."
            )


def _fit_columns(
    chooser: Chooser, checks: list[LeakCheck]
) -> tuple[list[Column], list[Matrix], dict[str, str], list[str]]:
    """The fitted columns, their features, each column's use, and those that leak the label."""
    table = chooser.table
    columns = []
    blocks = []
    uses = {}
    leaks = []
    names_by_use = defaultdict(list)
    for name in table.columns:
        choice = chooser.choose(name)
        if isinstance(choice, str):
            uses[name] = f"left out: {choice}"
            names_by_use[f"Left out, as {choice}"].append(name)
            continue
        column, cells = choice
        block = column.encode(cells)
        columns.append(column)
        blocks.append(by_columns(block))
        uses[name] = column.use
        names_by_use[f"Used as {column.use.partition(':')[0]}"].append(name)
        if blanks := _count_blank_rows(cells):
            uses[name] += f"; blanks imputed: {blanks:,}"
            names_by_use[_IMPUTED].append(name)
        if isinstance(column, Category) and (rare := len(_find_unseen_rows(cells, block))):
            uses[name] += f"; rarer values, in {pluralise(rare, 'row')}, count as blanks"
        if any(_gives_away(check, column, cells, block) for check in checks):
            uses[name] += "; it gives the label away"
            leaks.append(name)
    _log_uses(names_by_use)
    return columns, blocks, uses, leaks


def _log_uses(names_by_use: dict[str, list[str]]) -> None:
    for use, names in names_by_use.items():
        in_full = use.startswith("Left out") and not use.endswith((CONSTANT, EMPTY))
        log.info(f"{use}: {quote_all(names, len(names)) if in_full else quote_all(names)}.")


def _labels_are_node_types(dataset: Dataset) -> bool:
    """Whether the label is a graph database's type of node, and the types differ in properties.

    Every node then comes with its type's properties, so they are no leak from the future.
    """
    table = dataset.features.table
    labels = dataset.examples.label
    is_type = any(plain(name) in (":label", "~label") for name in dataset.columns.label)
    if not (is_type and table and labels) or not isinstance(dataset, NodeDataset):
        return False
    rows = np.flatnonzero(labels.known)
    types = labels.strata(rows)
    type_count = len(np.unique(types))
    for name in table.columns:
        is_filled = mask(table[name].is_valid())[rows]
        if 0 < len(np.unique(types[is_filled])) < type_count:
            return True
    return False


def _ask_about_leak(table: Table, column: Column) -> None:
    name = column.name
    if table.conventions.kind_of(name):
        return
    kind = "list" if isinstance(column, Tokens) else column.kind
    drop = "leave out --features" if name == TOKENS else f"pass --ignore {quote(name)}"
    ask(
        f"{table.name}: the column {quote(name)} gives the label away.",
        f"If it won't be known when you predict, {drop}. "
        f"If it will, keep it with --column {quote(f'{name}={kind}')}.",
    )


def _count_blank_rows(cells: np.ndarray | Found | Readings) -> int:
    if isinstance(cells, Found):
        return 0
    if isinstance(cells, Readings):
        return int(cells.blank.sum())
    return int(np.isnan(cells).reshape(len(cells), -1).any(axis=1).sum())


def _gives_away(check: LeakCheck, column: Column, cells: Any, block: Matrix) -> bool:
    if isinstance(column, Category):
        cells = block @ np.arange(1.0, block.shape[1] + 1)
    elif isinstance(cells, Readings):
        cells = cells.values
    is_single = isinstance(cells, np.ndarray) and cells.ndim == 1
    return (is_single and check.by_value(cells)) or check.by_feature(block)


def _find_unseen_rows(cells: Found, block: Matrix) -> np.ndarray:
    """The rows whose category has no feature."""
    return cells.rows[block.sum(axis=1)[cells.rows] == 0]


def _warn_of_unseen(table: Table, column: str, cells: Any, block: Matrix) -> None:
    unseen = _find_unseen_rows(cells, block)
    if len(unseen):
        warn(
            f"{table.place(unseen[0])}: the model doesn't know the {quote(column)} "
            f"{quote(table[column][int(unseen[0])])}. Such values, {len(unseen):,} in all, count "
            "as blanks."
        )
