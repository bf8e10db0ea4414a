"""``--features``: a matrix in the order of the nodes, or each id's tokens."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from gcnkit.data.assembly.arrays import validate_features
from gcnkit.data.cells.ids import positions
from gcnkit.data.cells.table import Part, Table
from gcnkit.data.io.array_files.numpy_files import as_array
from gcnkit.data.io.files import as_path, format_of
from gcnkit.data.io.tables.records import read_json
from gcnkit.data.matrices import side_by_side, stack_rows, zeros
from gcnkit.data.records.columns import Rows
from gcnkit.data.schema.names import TOKENS
from gcnkit.errors import InputError, quote, warn


def with_features(rows: Rows, ids: pa.ChunkedArray, source: Any, listed: int | None) -> Rows:
    """``listed`` counts the nodes that have a place in an order; the others came from edges."""
    path = as_path(source)
    name = str(path or "features")
    if (array := as_array(source)) is not None:
        matrix = array[:, None] if array.ndim == 1 else array
        x = validate_features(name, matrix, borrowed=path is None)
        if listed is None:
            raise InputError(
                f"{name} has a row for each node, but only edges name the nodes, in no order.\n"
                "Give a node table too, with the ids in the order of those rows."
            )
        if x.shape[0] != listed:
            raise InputError(
                f"{name} has {x.shape[0]:,} rows, but there are {listed:,} nodes.\n"
                "Give it a row for each node, in the same order."
            )
        x = stack_rows(x, zeros(len(ids) - listed, x.shape[1])) if len(ids) > listed else x
        return replace(rows, matrix=x if rows.matrix is None else side_by_side([rows.matrix, x]))

    tokens = read_json(path) if path is not None and format_of(path) == ".json" else source
    if not isinstance(tokens, Mapping):
        raise InputError(
            f"{name} is neither a matrix nor a JSON object of ids and their tokens.\n"
            'Use .npy, sparse .npz, or JSON such as {"a": ["x"]}. Columns go in the node table.'
        )
    table = rows.table or Table(pa.table({}), (Part(name, np.arange(len(ids)) + 1, "node"),))
    return replace(rows, table=table.with_column(TOKENS, _token_lists(name, tokens, ids)))


def _token_lists(name: str, tokens: Mapping[Any, Any], ids: pa.ChunkedArray) -> pa.Array:
    lists = []
    for key, value in tokens.items():
        value = value.tolist() if hasattr(value, "tolist") else [] if value is None else value
        if not isinstance(value, list | tuple | set) or any(
            isinstance(v, list | dict) for v in value
        ):
            raise InputError(
                f"{name}: the value of {quote(key)} is not a list of tokens.\n"
                'Write each as {"a": ["x", "y"]}.'
            )
        lists.append([_to_text(token) for token in value if token is not None])
    found = positions(ids, pa.chunked_array([list(map(_to_text, tokens))], pa.string()))
    if (missing := found < 0).all():
        raise InputError(f"{name} has none of the ids, such as {quote(ids[0])}.\nCheck --id.")
    if missing.any():
        first = quote(ids[int(missing.argmax())])
        warn(f"{name} has no tokens for {missing.sum():,} of the nodes, such as {first}.")
    return pa.array(lists, pa.list_(pa.string())).take(pa.array(found, mask=missing))


def _to_text(value: object) -> str:
    return str(value).encode(errors="replace").decode()
