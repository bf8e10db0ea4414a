"""The tables of a SQL database, with the keys that it declares."""

import logging
import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from gcnkit.data.cells.table import Part, Table, as_text
from gcnkit.data.database.sources.constraints import Constraints, ForeignKey, apply_constraints
from gcnkit.data.database.sources.source import SourceTable
from gcnkit.data.io.tables.arrow_types import find_declared_text
from gcnkit.data.io.tables.records import as_cells
from gcnkit.data.io.tables.sources import tidy
from gcnkit.errors import quote, quote_all
from gcnkit.runtime import resources

log = logging.getLogger(__name__)

BATCH_ROWS = 20_000
# What frameworks keep about the database itself.
_BOOKKEEPING = {
    "__EFMigrationsHistory", "_prisma_migrations", "alembic_version", "ar_internal_metadata",
    "django_migrations", "django_session", "flyway_schema_history", "schema_migrations",
}  # fmt: skip
_PARTITIONS = (
    "SELECT relname FROM pg_catalog.pg_class "
    "WHERE relispartition AND pg_catalog.pg_table_is_visible(oid)"
)
_BINARY = sa.LargeBinary, sa.BINARY, sa.VARBINARY


class SqlSource:
    schema_file: Path | None = None

    def __init__(self, connection: sa.Connection, name: str) -> None:
        self.name = name
        self._connection = connection
        self._inspector = sa.inspect(connection)
        self._is_postgresql = connection.dialect.name == "postgresql"
        skipped = set(_BOOKKEEPING)
        if self._is_postgresql:  # A partition's rows are read with its parent's.
            skipped.update(connection.exec_driver_sql(_PARTITIONS).scalars())
        self.table_names = [one for one in self._inspector.get_table_names() if one not in skipped]

    def read_tables(self, names: Collection[str]) -> dict[str, SourceTable]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", sa.exc.SAWarning)  # Of types that it doesn't know.
            types = {name: self._find_types(name) for name in names}
            constraints = {name: self._find_constraints(name) for name in names}
        tables = {name: self._read(name, types[name], constraints[name]) for name in names}
        return apply_constraints(tables, constraints)

    def _find_types(self, name: str) -> dict[str, Any]:
        return {column["name"]: column["type"] for column in self._inspector.get_columns(name)}

    def _find_constraints(self, name: str) -> Constraints:
        foreign_keys = [
            ForeignKey(
                tuple(key["constrained_columns"]),
                ".".join(filter(None, [key["referred_schema"], key["referred_table"]])),
                tuple(key["referred_columns"]),
            )
            for key in self._inspector.get_foreign_keys(name)
        ]
        primary_key = self._inspector.get_pk_constraint(name)["constrained_columns"]
        return Constraints(tuple(primary_key), foreign_keys)

    def _read(self, name: str, types: dict[str, Any], constraints: Constraints) -> Table:
        binary = [column for column, kind in types.items() if isinstance(kind, _BINARY)]
        if unread := [column for column in binary if column not in constraints.columns]:
            log.info(f"The binary columns of {quote(name)} are not read: {quote_all(unread)}.")
        columns = [column for column in types if column not in unread]
        place = f"{self.name}, table {quote(name)}"
        if not columns:
            return Table(pa.table({}), (Part(place, np.zeros(0, int)),))
        query: Any = sa.select(*(self._select(column, types[column]) for column in columns))
        query = query.select_from(sa.table(sa.quoted_name(name, True)))
        # A server returns rows in any order, and the same seed should give the same model.
        query = query.order_by(*map(_quote_column, constraints.primary_key))
        cells = pa.table(self._fetch(query, len(columns), place), columns)
        part = Part(place, np.arange(len(cells)) + 1, pointed=True)
        return tidy(cells, replace(part, declared_text=find_declared_text(cells)))

    def _select(self, name: str, kind: Any) -> Any:
        """Untyped, so that a cell which belies its declared type arrives as it is."""
        column = _quote_column(name)
        if not self._is_postgresql or isinstance(kind, sa.ARRAY | sa.Boolean | sa.Interval):
            return column
        if isinstance(kind, sa.Date | sa.DateTime):  # Python has no date for 'infinity'.
            return sa.case((sa.func.isfinite(column), column))
        return sa.cast(column, sa.Text) if isinstance(kind, sa.JSON) else column

    def _fetch(self, query: Any, width: int, place: str) -> list[pa.ChunkedArray]:
        chunks: list[list[pa.Array]] = [[] for _ in range(width)]
        size = 0
        result = self._connection.execute(query.execution_options(yield_per=BATCH_ROWS))
        for rows in result.partitions(BATCH_ROWS):
            for column, values in zip(chunks, zip(*rows, strict=True), strict=True):
                column.append(_to_arrow(values))
                size += column[-1].nbytes
            resources.check_memory(f"Reading {place}", size)
        return [_join_chunks(column) for column in chunks]


def _quote_column(name: str) -> Any:
    return sa.column(sa.quoted_name(name, True))


def _to_arrow(values: Sequence[Any]) -> pa.Array:
    cells = as_cells(values)
    if not pa.types.is_binary(cells.type):
        return cells
    return as_cells([value.hex() if isinstance(value, bytes) else value for value in values])


def _join_chunks(chunks: list[pa.Array]) -> pa.ChunkedArray:
    """Each batch has the type of its own values: whole numbers may come before fractions."""
    if all(pa.types.is_null(chunk.type) for chunk in chunks):
        return pa.chunked_array([pa.nulls(sum(map(len, chunks)), pa.string())])
    tables = [pa.table({"cells": chunk}) for chunk in chunks]
    try:
        return pa.concat_tables(tables, promote_options="permissive")["cells"]
    except pa.ArrowException:
        return pa.chunked_array([as_text(chunk) for chunk in chunks], pa.string())
