"""Stored nodes with the features that a table now gives them, for `evaluate`."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnkit.data.assembly.extra_features import with_features
from gcnkit.data.assembly.new_features import feature_rows, without_roles
from gcnkit.data.cells.table import Table
from gcnkit.data.datasets import (
    SingleGraphDataset,
)
from gcnkit.data.features.encoder import Encoder
from gcnkit.data.matrices import Matrix, concat_dense, dense
from gcnkit.data.records.columns import Rows
from gcnkit.data.schema.time_columns import read_new_times

log = logging.getLogger(__name__)


def update_stored_nodes(
    stored: SingleGraphDataset,
    encoder: Encoder,
    nodes: np.ndarray,
    table: Table,
    labels: Sequence[str],
    features: Any,
) -> SingleGraphDataset:
    """The stored graph, in which ``nodes`` have the features and times that the table gives."""
    if (times := stored.examples.time) and table.find(times.column):
        values = times.values.copy()
        found = read_new_times(times, table, len(nodes))
        values[nodes] = np.where(np.isinf(found), values[nodes], found)
        stored = stored.with_examples(time=replace(times, values=values))
    rest = without_roles(stored, table, labels)
    rows = Rows(table)
    if features is not None:
        rows = with_features(rows, stored.ids.take(nodes), features, len(nodes))
    elif encoder.matrix_width and not encoder.columns and rest.columns:
        rows = feature_rows(stored, encoder, table, labels, None)
    is_given = [bool(rows.table and rows.table.find(column.name)) for column in encoder.columns]
    if not any(is_given) and rows.matrix is None:
        log.info(f"{table.name} has none of the model's columns, so the stored features are used.")
        return stored
    given_columns = list(compress(encoder.columns, is_given))
    matrix_width = 0 if rows.matrix is None else encoder.matrix_width
    new = replace(encoder, columns=given_columns, matrix_width=matrix_width).encode(
        rows, len(nodes), table.name
    )
    widths = [len(column.feature_names) for column in encoder.columns] + [encoder.matrix_width]
    places = np.flatnonzero(np.repeat([*is_given, rows.matrix is not None], widths))
    log.info(f"The columns of {table.name} take the place of those that are stored.")
    return stored.with_changes(
        features=Rows(matrix=_replace_block(stored.feature_matrix, nodes, places, new))
    )


def _replace_block(x: Matrix, rows: np.ndarray, columns: np.ndarray, block: Matrix) -> Matrix:
    """A copy of ``x`` with ``block`` in these rows and columns."""
    if isinstance(x, np.ndarray):
        x = concat_dense([x], axis=0)
        x[np.ix_(rows, columns)] = dense(block)
        return x
    old = x.tocoo()
    new = sp.coo_array(block)
    kept = ~(np.isin(old.row, rows) & np.isin(old.col, columns))
    places = np.append(old.row[kept], rows[new.row]), np.append(old.col[kept], columns[new.col])
    return sp.csr_array((np.append(old.data[kept], new.data), places), x.shape, x.dtype)
