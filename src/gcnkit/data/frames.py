"""Data frames as Arrow tables."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gcnkit.errors import InputError


def from_frame(frame: Any, role: str) -> pa.Table:
    if isinstance(frame, pd.DataFrame):
        columns = [*_index_columns(frame), *frame.items()]
        return pa.table([_cells(values) for _, values in columns], [str(n) for n, _ in columns])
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
    """A copy of the column. Values that Arrow has no plain type for become text."""
    if isinstance(values.dtype, pd.CategoricalDtype | pd.SparseDtype):
        values = pd.Series(np.asarray(values))
    try:
        cells = pa.array(values.copy(), from_pandas=True)
        if not isinstance(cells.type, pa.BaseExtensionType):
            return cells
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    return pa.array(values.astype("string"), from_pandas=True)
