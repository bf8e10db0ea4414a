"""Which cells of a new table are a stored model's features."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from gcnkit.data.cells.numbers import LARGEST, read_numbers
from gcnkit.data.cells.table import Table
from gcnkit.data.datasets import (
    SingleGraphDataset,
)
from gcnkit.data.features.encoder import Encoder
from gcnkit.data.records.columns import Rows
from gcnkit.data.schema.split_columns import find_split
from gcnkit.errors import InputError


def feature_rows(
    stored: SingleGraphDataset, encoder: Encoder, table: Table, labels: Sequence[str], features: Any
) -> Rows:
    if encoder.matrix_width and not encoder.columns and features is None:
        return Rows(matrix=_as_matrix(without_roles(stored, table, labels), encoder.matrix_width))
    return Rows(table)


def without_roles(stored: SingleGraphDataset, table: Table, labels: Sequence[str]) -> Table:
    roles = *labels, stored.columns.split, stored.columns.split_by
    table = table.without([table.find(name or "") for name in roles])
    return table.without(list(find_split(table, None, is_used=False).roles))


def _as_matrix(table: Table, width: int) -> np.ndarray:
    if len(table.columns) != width:
        raise InputError(
            f"{table.name} has {len(table.columns):,} columns beside the id, but the model was "
            f"trained on a matrix of {width:,}.\nGive those, in the same order, or pass --features."
        )
    remedy = "The model was trained on a matrix, so every cell needs a number."
    x = None
    if set(table.data.schema.types) <= {pa.float64(), pa.int64()} and not table.conventions.kinds:
        x = (
            np.asarray(table.data.combine_chunks().to_batches()[0].to_tensor(null_to_nan=True))
            if len(table)
            else None
        )
    if x is None or not (np.abs(x) < LARGEST).all() or len(table.conventions.na_values) > 1:
        x = np.column_stack([read_numbers(table, column, remedy) for column in table.columns])
    if (blank := np.isnan(x).any(axis=1)).any():
        raise table.error(blank, "a feature is blank", remedy)
    return x.astype(np.float32)
