"""A digest of a data set as it was read, which any change of a value changes.

Models, checkpoints and studies store it. So its parts have names of their own, and no class's name
or order of fields has a say. A part that is None is left out, and a new one that is None for
today's data leaves stored digests valid.
"""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from gcnkit.data.cells.conventions import Conventions
from gcnkit.data.cells.table import Table
from gcnkit.data.database.records import DatabaseTable
from gcnkit.data.datasets import (
    ClipDataset,
    Collection,
    DatabaseDataset,
    Dataset,
    Graph,
    LinkDataset,
    Motion,
    SingleGraphDataset,
)
from gcnkit.data.records.columns import Columns, Rows, Sides
from gcnkit.data.records.edges import Edges
from gcnkit.data.records.examples import Examples, Groups
from gcnkit.data.records.labels import Classes, Flags, Quantities
from gcnkit.data.records.segments import Segments
from gcnkit.data.records.times import Times
from gcnkit.model.storage import schema
from gcnkit.model.storage.stored_database import TABLE_SCHEMA
from gcnkit.runtime import scratch

_BLOCK_BYTES = 2**24
_TEXT = pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.binary_view()

Pieces = Iterator[Any]  # Of bytes, or of anything else that has a buffer.


def digest_data(graph: Graph) -> str:
    digest = hashlib.sha256()
    for piece in _split_value(graph):
        digest.update(piece)
    return digest.hexdigest()


def _split_value(value: Any) -> Pieces:
    if isinstance(value, np.generic):
        yield from _split_value(value.item())
    elif value is None or isinstance(value, str | int | float):
        yield f"{value!a};".encode()
    elif isinstance(value, Mapping):
        present = sorted(name for name, part in value.items() if part is not None)
        yield from _split_value([(name, value[name]) for name in present])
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
        yield from _split_value(_name_parts(value))


def _name_parts(record: Any) -> dict[str, Any]:
    match record:
        case Dataset():
            return _name_dataset_parts(record)
        case Edges(source=source, target=target, weight=weight, directed=directed):
            ends = {"source": source, "target": target, "rows": record.rows}
            return ends | {"weight": weight, "directed": directed}
        case Rows():
            return {"table": record.table, "matrix": record.matrix}
        case Table():
            return {"cells": record.data, "conventions": record.conventions}
        case Examples(entity=entity, time=time, label=label, split=split, group=group):
            return {"entity": entity, "time": time, "label": label, "split": split, "group": group}
        case Classes():
            return {"codes": record.codes, "classes": record.classes, "learned": record.learned}
        case Quantities() | Flags():
            return {"task": record.task, "values": record.values, "names": record.names}
        case Groups():
            return {"column": record.column, "keys": record.keys, "ordered": record.ordered}
        case Segments():
            return {"starts": record.starts, "places": record.places}
        case Times():
            return {"values": record.values, **schema.TIMES.write(record)}
        case Columns():
            return schema.COLUMNS.write(record)
        case Conventions():
            return schema.CONVENTIONS.write(record)
        case Motion():
            return schema.MOTION.write(record)
        case DatabaseTable():
            parts = {"cells": record.cells, "times": record.times, "matrix": record.matrix}
            return parts | {"schema": TABLE_SCHEMA.write(record.schema)}
        case Sides():
            return schema.SIDES.write(record)
    raise TypeError(f"the digest has no names for the parts of a {type(record).__name__}")


def _name_dataset_parts(dataset: Dataset) -> dict[str, Any]:
    """Not those that say where the data came from, or describe it in words. A file may move."""
    parts: dict[str, Any] = {
        "unit": dataset.unit,
        "ids": dataset.ids,
        "edges": dataset.edges,
        "features": dataset.features,
        "edge_features": dataset.edge_features.table,
        "edge_matrix": dataset.edge_features.matrix,
        "asks_for_edge_features": dataset.asks_for_edge_features or None,
        "examples": dataset.examples,
        "columns": dataset.columns,
        "conventions": dataset.conventions,
        "transductive": dataset.transductive,
    }
    if isinstance(dataset, SingleGraphDataset):
        parts |= {"sides": dataset.sides, "base": dataset.base}
    if isinstance(dataset, LinkDataset):
        parts |= {"non_links": dataset.non_links, "hides_held_out": dataset.hides_held_out}
        parts |= {"edge_times": dataset.edge_times, "is_late": dataset.is_late}
        parts |= {"has_sides": dataset.has_sides}
    if isinstance(dataset, Collection):
        parts |= {"node_ids": dataset.node_ids, "segments": dataset.segments}
    if isinstance(dataset, ClipDataset):
        parts |= {"motion": dataset.motion, "frame_times": dataset.frame_times}
    if isinstance(dataset, DatabaseDataset):
        parts |= {"tables": dataset.database.tables, "table": dataset.table}
        parts |= {"origin": dataset.origin, "horizon": dataset.horizon, "future": dataset.future}
    return parts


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
