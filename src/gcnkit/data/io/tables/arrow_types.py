"""What the types of a Parquet file or a frame say: text for categories, UUIDs, Spark's vectors."""

from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data import limits
from gcnkit.data.cells.table import Part, mask, matches
from gcnkit.errors import InputError, quote
from gcnkit.runtime import resources

_SPARK_FIELDS = "type", "size", "indices", "values"


def find_declared_text(cells: pa.Table) -> frozenset[str]:
    """Categorical columns, and numerals that are typed as text beside typed numbers.

    Other text may still be numbers: pandas leaves a column as text for one stray "?" in it, and
    some programs write every column as text.
    """
    described = (cells.schema.pandas_metadata or {}).get("columns", ())
    declared = {str(c["field_name"]) for c in described if c["pandas_type"] == "categorical"}
    types = cells.schema.types
    has_numbers = any(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in types)
    for name, column in zip(cells.column_names, cells.columns, strict=True):
        if pa.types.is_dictionary(column.type) or (has_numbers and _is_numerals(column)):
            declared.add(name)
    return frozenset(name.strip() for name in declared)


def _is_numerals(column: pa.ChunkedArray) -> bool:
    if column.type not in (pa.string(), pa.large_string(), pa.string_view()):
        return False
    text = column.cast(pa.large_string()).drop_null()
    return all(matches(cells, r"^-?\d+(\.\d+)?$").all() for cells in (text[:100], text))


def spell_uuids(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """In the usual form with hyphens, so that they match the ids of a text file."""
    coded = column.cast(pa.binary(16)).combine_chunks().dictionary_encode()
    spelled = pa.array([str(UUID(bytes=key)) for key in coded.dictionary.to_pylist()], pa.string())
    return pa.chunked_array([spelled.take(coded.indices)])


def with_spark_vectors(cells: pa.Table, part: Part) -> pa.Table:
    """Each of Spark ML's vectors as one column of lists, in place of its flattened fields."""
    for name in [c.removesuffix(".values") for c in cells.column_names if c.endswith(".values")]:
        fields = {
            f: cells[f"{name}.{f}"] for f in _SPARK_FIELDS if f"{name}.{f}" in cells.schema.names
        }
        if not _is_spark_vector(fields):
            continue
        if name in cells.column_names and cells[name].null_count == len(cells):
            cells = cells.drop_columns(name)  # The blanks of JSON.
        place = cells.column_names.index(f"{name}.type")
        cells = cells.set_column(place, name, _densify(fields, name, part))
        cells = cells.drop_columns([f"{name}.{field}" for field in fields if field != "type"])
    return cells


def _is_spark_vector(fields: dict[str, pa.ChunkedArray]) -> bool:
    if "type" not in fields or not pa.types.is_integer(fields["type"].type):
        return False
    types = set(pc.unique(fields["type"]).drop_null().to_pylist())
    if not types <= {0, 1} or (0 in types and len(fields) < len(_SPARK_FIELDS)):
        return False
    item = getattr(fields["values"].type, "value_type", pa.string())
    return pa.types.is_floating(item) or pa.types.is_integer(item) or pa.types.is_null(item)


def _densify(fields: dict[str, pa.ChunkedArray], name: str, part: Part) -> pa.ChunkedArray:
    """Type 1 lists all its values. Type 0 lists those at ``indices``, of ``size`` in all."""
    values = fields["values"]
    is_sparse = mask(pc.equal(fields["type"], 0))
    if not is_sparse.any():
        return values
    count = len(values)
    values = values.cast(pa.list_(pa.float64()))
    indices = fields["indices"].cast(pa.list_(pa.int64()))
    lengths, listed = (np.asarray(pc.list_value_length(c).fill_null(0)) for c in (values, indices))
    sizes = np.asarray(fields["size"].cast(pa.int64()).fill_null(-1))
    sizes = np.where(is_sparse, sizes, lengths)
    _check_vectors((sizes < 0) | (listed != lengths * is_sparse), name, part)
    resources.check_memory(f"Reading {quote(name)} of {part.name}", 16 * sizes.sum(dtype=float))
    limits.check_count(part.name, int(sizes.sum()), limits.EDGES, f"numbers in {quote(name)}")
    rows = np.arange(count).repeat(lengths)
    places = np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows]
    places[is_sparse[rows]] = np.asarray(pc.list_flatten(indices).fill_null(-1))
    outside = (places < 0) | (places >= sizes[rows])
    _check_vectors(np.isin(np.arange(count), rows[outside]), name, part)
    offsets = np.append(0, np.cumsum(sizes))
    dense = np.zeros(offsets[-1])
    dense[offsets[rows] + places] = pc.list_flatten(values).to_numpy()
    is_blank = pa.array(mask(fields["type"].is_null()))
    return pa.chunked_array([pa.ListArray.from_arrays(offsets, dense, mask=is_blank)])


def _check_vectors(bad: np.ndarray, name: str, part: Part) -> None:
    if bad.any():
        raise InputError(
            f"{part.place(int(bad.argmax()))}: the indices of the sparse vector {quote(name)} "
            "don't fit its size or its values.\nExport it again."
        )
