"""Data frames as Arrow tables."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.tables.records import as_cells
from gcnkit.errors import InputError


def from_frame(frame: Any, role: str) -> pa.Table:
    if isinstance(frame, pd.DataFrame):
        columns = [*_index_columns(frame), *frame.items()]
        return pa.table([_cells(values) for _, values in columns], [str(n) for n, _ in columns])
    if hasattr(frame, "collect_schema") and hasattr(frame, "collect"):  # A lazy Polars frame.
        frame = frame.collect()
    if hasattr(frame, "__arrow_c_stream__"):
        return pa.table(frame)
    raise InputError(
        f"The {role} table must be a path or a data frame, not a {type(frame).__name__}."
    )


def _index_columns(frame: pd.DataFrame) -> list[tuple[Any, pd.Series]]:
    """The index's levels, except unnamed numbers: those are left over from selecting rows."""
    levels = (frame.index.get_level_values(k) for k in range(frame.index.nlevels))
    return [
        ("" if level.name is None else level.name, pd.Series(level))
        for level in levels
        if level.name not in frame.columns
        and (level.name is not None or not pd.api.types.is_numeric_dtype(level))
    ]


def _cells(values: pd.Series) -> pa.Array:
    """A copy of the column. A sparse one is kept as runs, which `Table` expands one at a time."""
    if not isinstance(values.dtype, pd.CategoricalDtype | pd.SparseDtype):
        return as_cells(values.copy())
    cells = as_cells(pd.Series(np.asarray(values)))
    sparse = isinstance(values.dtype, pd.SparseDtype) and values.dtype.kind in "biuf"
    return pc.run_end_encode(cells) if sparse else cells
