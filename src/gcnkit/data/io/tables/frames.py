"""Data frames as Arrow tables."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.table import Part
from gcnkit.data.io.tables.arrow_types import find_declared_text
from gcnkit.data.io.tables.records import as_cells
from gcnkit.errors import InputError


def from_frame(frame: Any, role: str) -> tuple[pa.Table, Part]:
    name = f"the {role} table"
    index = None
    if hasattr(frame, "collect_schema") and hasattr(frame, "collect"):  # A lazy Polars frame.
        frame = frame.collect()
    if isinstance(frame, pd.Index):
        frame = pd.DataFrame(index=frame)
    if isinstance(frame, pd.Series):
        frame = frame.to_frame()
    if isinstance(frame, pd.DataFrame):
        columns = [*_index_columns(frame), *frame.items()] or [("id", pd.Series(frame.index))]
        # Plain text declares nothing here: it is what `read_csv(dtype=str)` makes of any column.
        declared = frozenset(str(n) for n, v in columns if isinstance(v.dtype, pd.CategoricalDtype))
        cells = pa.table([_cells(values) for _, values in columns], [str(n) for n, _ in columns])
        if frame.index.name is None and frame.index.dtype.kind in "iu":
            index = np.array(frame.index, np.int64)
    elif hasattr(frame, "__arrow_c_stream__"):
        try:
            cells = pa.table(frame.to_arrow() if hasattr(frame, "to_arrow") else frame)
        except pa.ArrowException as error:
            raise InputError(
                f"A column of {name} has an unusual type ({error}).\nCast it to numbers or text."
            ) from None
        declared = find_declared_text(cells)
    else:
        raise InputError(
            f"The {role} table must be a path or a data frame, not a {type(frame).__name__}."
        )
    return cells, Part(name, np.arange(cells.num_rows) + 1, index=index, declared_text=declared)


def _index_columns(frame: pd.DataFrame) -> list[tuple[Any, pd.Series]]:
    """The index's levels, except unnamed numbers: those may be left over from selecting rows."""
    levels = (frame.index.get_level_values(k) for k in range(frame.index.nlevels))
    return [
        ("" if level.name is None else level.name, pd.Series(level))
        for level in levels
        if level.name not in frame.columns
        and (level.name is not None or not pd.api.types.is_numeric_dtype(level))
    ]


def _cells(values: pd.Series) -> pa.Array:
    """A copy of the column. A sparse one is kept as runs, which `Table` expands one at a time."""
    if isinstance(values.dtype, np.dtype) and values.dtype.kind in "biuf":
        return as_cells(values.to_numpy(copy=True))
    if not isinstance(values.dtype, pd.CategoricalDtype | pd.SparseDtype):
        return as_cells(values.copy())
    cells = as_cells(pd.Series(np.asarray(values)))
    sparse = isinstance(values.dtype, pd.SparseDtype) and values.dtype.kind in "biuf"
    return pc.run_end_encode(cells) if sparse else cells
