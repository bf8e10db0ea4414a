"""Edge columns as features: those that the user names, or else any that `auto` could try."""

import logging
import warnings
from dataclasses import replace

import numpy as np

from gcnkit.data.cells.table import Table
from gcnkit.data.datasets import Collection, Dataset
from gcnkit.data.features.choice import Chooser, Column
from gcnkit.data.features.encoder import Encoder
from gcnkit.data.features.leaks import make_leak_checks
from gcnkit.data.features.quantities import Number
from gcnkit.data.features.terms import Category
from gcnkit.data.matrices import concat_dense, dense
from gcnkit.data.questions import refusing_doubt
from gcnkit.data.records.columns import Rows
from gcnkit.data.records.labels import Labels
from gcnkit.errors import DataWarning, InputError, quote, quote_all, warn
from gcnkit.runtime import resources

log = logging.getLogger(__name__)

MOST_FEATURES, MOST_UNASKED = 1024, 32


def fit_edge_columns(
    dataset: Dataset, train: np.ndarray, labels: Labels | None, past: np.ndarray | None
) -> tuple[list[Column], Rows]:
    """The columns that can be used, and their features, with a row for each of the table's."""
    table = dataset.edge_features.table
    if table is None or not len(seen := _list_seen_rows(dataset, train, past)):
        return [], Rows()
    chooser = Chooser(table, seen, has_times=past is not None)
    if dataset.asks_for_edge_features:
        chosen = _choose_asked(chooser)
    else:
        chosen = _choose_unasked(chooser)
        if labels is not None and not isinstance(dataset, Collection):
            chosen = [each for each in chosen if not _gives_away(dataset, *each, labels, train)]
    if not chosen:
        return [], Rows()
    columns, blocks = zip(*chosen, strict=True)
    return list(columns), Rows(matrix=concat_dense(blocks, axis=1))


def encode_new_edges(encoder: Encoder, table: Table | None, name: str) -> np.ndarray:
    """By a model that uses edge columns."""
    names = [column.name for column in encoder.edge_columns]
    if table is None or not all(map(table.find, names)):
        raise InputError(
            f"{name}: the model uses the edge columns {quote_all(names, 12)}.\n"
            "Give them for the new edges too."
        )
    of_edges = replace(encoder, columns=encoder.edge_columns, matrix_width=0)
    return dense(of_edges.encode(Rows(table), len(table), name))


def _list_seen_rows(dataset: Dataset, train: np.ndarray, past: np.ndarray | None) -> np.ndarray:
    edges = dataset.edges
    assert edges.rows is not None
    if isinstance(dataset, Collection):
        members = dataset.segments.starts.searchsorted(edges.source, "right") - 1
        return np.unique(edges.rows[np.isin(members, train)])
    if past is None:
        return np.unique(edges.rows)
    return np.unique(edges.rows[np.isin(edges.source, past) & np.isin(edges.target, past)])


def _choose_asked(chooser: Chooser) -> list[tuple[Column, np.ndarray]]:
    table, choices = chooser.table, []
    for name in table.columns:
        choice = chooser.choose(name)
        if isinstance(choice, str):
            warn(f"{table.name}: the edge column {quote(name)} is left out, as {choice}.")
        else:
            choices.append(choice)
    width = sum(len(column.feature_names) for column, _ in choices)
    if width > MOST_FEATURES:
        raise InputError(
            f"{table.name}: the edge columns make {width:,} features, over {MOST_FEATURES:,}.\n"
            "Name fewer with --edge-features."
        )
    resources.check_memory("The edge features", 8 * width * len(table))
    for column, _ in choices:
        log.info(f"The edge column {quote(column.name)} is used as {column.use}.")
    return [(column, dense(column.encode(cells))) for column, cells in choices]


def _choose_unasked(chooser: Chooser) -> list[tuple[Column, np.ndarray]]:
    """Numbers and small categories. A column that leaves any doubt is passed over."""
    chosen, width = [], 0
    for name in chooser.table.columns:
        try:
            with refusing_doubt(), warnings.catch_warnings(action="error", category=DataWarning):
                choice = chooser.choose(name)
        except (InputError, DataWarning):
            continue
        if isinstance(choice, str) or not isinstance(choice[0], Number | Category):
            continue
        column, cells = choice
        if width + len(column.feature_names) <= MOST_UNASKED:
            chosen.append((column, dense(column.encode(cells))))
            width += len(column.feature_names)
    return chosen


def _gives_away(
    dataset: Dataset, column: Column, block: np.ndarray, labels: Labels, train: np.ndarray
) -> bool:
    """Whether one edge alone tells the label of the node at one of its ends."""
    edges = dataset.edges
    values = block[:, 0] if isinstance(column, Number) else block @ np.arange(1, block.shape[1] + 1)
    for ends in edges.source, edges.target:
        of_nodes = np.full(dataset.num_nodes, np.nan)
        of_nodes[ends] = values[edges.rows]
        linked = train[~np.isnan(of_nodes[train])]
        if len(linked) and any(
            each.by_value(of_nodes) for each in make_leak_checks(labels, linked)
        ):
            log.info(
                f"The edge column {quote(column.name)} gives the label away, and is left out. "
                f"If it will be known when you predict, pass --edge-features {quote(column.name)}."
            )
            return True
    return False
