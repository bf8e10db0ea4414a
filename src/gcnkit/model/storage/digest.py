"""A digest of a data set as it was read, which any change of a value changes."""

import dataclasses
import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from gcnkit.data.datasets import Graph
from gcnkit.runtime import scratch

# These say where the data came from, or describe it in words. A file may move.
_NOT_DATA = {"name", "arguments", "node_roles", "edge_roles", "parts"}
_BLOCK_BYTES = 2**24
_TEXT = pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.binary_view()

Pieces = Iterator[Any]  # Of bytes, or of anything else that has a buffer.


def digest_data(graph: Graph) -> str:
    digest = hashlib.sha256()
    for piece in _split_value(graph):
        digest.update(piece)
    return digest.hexdigest()


def _split_value(value: Any) -> Pieces:
    if dataclasses.is_dataclass(value):
        yield from _split_value(_chosen_fields(value))
    elif isinstance(value, Mapping):
        yield from _split_value(list(value.items()))
    elif isinstance(value, set | frozenset):
        yield from _split_value(sorted(value))
    elif isinstance(value, list | tuple):
        yield f"[{len(value)}]".encode()
        for item in value:
            yield from _split_value(item)
    elif isinstance(value, pa.Table):
        yield from _split_value(list(zip(value.column_names, value.columns, strict=True)))
    elif isinstance(value, pa.ChunkedArray):
        yield from _split_column(value)
    elif isinstance(value, np.ndarray):
        yield from _split_array(value)
    elif sp.issparse(value):
        matrix = value.tocsr()
        yield from _split_value([matrix.shape, matrix.indptr, matrix.indices, matrix.data])
    else:
        yield f"{value!a};".encode()


def _chosen_fields(record: Any) -> dict[str, Any]:
    """Without those at their defaults, so that a new field leaves stored digests valid."""
    chosen = {}
    for field in dataclasses.fields(record):
        value = getattr(record, field.name)
        default = field.default_factory() if callable(field.default_factory) else field.default
        is_default = type(value) is type(default) and value == default
        if field.name not in _NOT_DATA and not is_default:
            chosen[field.name] = value
    return chosen


def _split_array(array: np.ndarray) -> Pieces:
    if array.dtype == object or not array.ndim:
        yield ascii(array.tolist()).encode()
        return
    yield f"{array.dtype}{array.shape}".encode()
    rows = max(_BLOCK_BYTES // max(array[:1].nbytes, 1), 1)
    for first in range(0, len(array), rows):
        yield np.ascontiguousarray(array[first : first + rows]).reshape(-1).view(np.uint8)
        scratch.page_out(array)


def _split_column(column: pa.ChunkedArray) -> Pieces:
    """By its values: chunks, padding and the bytes behind a blank may differ between readings."""
    if pa.types.is_run_end_encoded(column.type):
        column = pc.run_end_decode(column)
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if column.type in _TEXT:
        column = column.cast(pa.large_binary())
    if column.null_count:
        yield from _split_array(column.is_null().to_numpy())
        column = column.drop_null()
    kind = column.type
    if kind == pa.large_binary():
        yield from _split_array(pc.binary_length(column).to_numpy())
        for chunk in filter(len, column.chunks):
            _, offsets, content = chunk.buffers()
            ends = np.frombuffer(offsets, np.int64)[[chunk.offset, chunk.offset + len(chunk)]]
            yield content[ends[0] : ends[1]] if content else b""
    elif isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        yield from _split_value([pc.list_value_length(column), pc.list_flatten(column)])
    elif pa.types.is_time64(kind):  # Python's times of day have no nanoseconds.
        yield from _split_column(column.cast(pa.int64()))
    elif pa.types.is_nested(kind):
        yield ascii(column.to_pylist()).encode()
    else:
        yield from _split_array(column.to_numpy())
