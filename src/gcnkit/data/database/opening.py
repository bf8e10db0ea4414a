"""`open_database`, and what the rest of gcnkit needs to work with its result."""

import logging
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from gcnkit.data import limits
from gcnkit.data.cells.conventions import Conventions
from gcnkit.data.cells.table import Table
from gcnkit.data.database.description import describe_database
from gcnkit.data.database.guessing.schemas import complete_schemas
from gcnkit.data.database.keys import find_rows
from gcnkit.data.database.linking import link_tables
from gcnkit.data.database.moments import (
    format_duration,
    format_moments,
    parse_duration,
    parse_moment,
    read_moments,
)
from gcnkit.data.database.records import DANGLING, Database, TableSchema
from gcnkit.data.database.schema_file import (
    Declaration,
    read_declarations,
    require_table,
    resolve_columns,
    write_schema,
)
from gcnkit.data.database.sources.folder import FolderSource, holds_database
from gcnkit.data.database.sources.frames import FrameSource
from gcnkit.data.database.sources.source import Source, SourceTable
from gcnkit.data.database.sources.urls import as_url, without_password
from gcnkit.data.io.files import as_path, reading
from gcnkit.data.questions import asking_together
from gcnkit.errors import InputError, pluralise, quote, quote_all

__all__ = [
    "describe_database",
    "find_rows",
    "format_duration",
    "format_moments",
    "is_database",
    "open_database",
    "parse_duration",
    "parse_moment",
    "read_moments",
    "require_table",
    "without_password",
    "write_schema",
]

log = logging.getLogger(__name__)

_SQLITE_HEADER = b"SQLite format 3\0"


def is_database(source: Any) -> bool:
    """False for whatever holds a graph, such as a folder with a table of nodes."""
    if isinstance(source, Mapping) or as_url(source):
        return True
    path = as_path(source)
    if path is None:
        return False
    # Unlike `Path.is_dir`, this is False for a name that is too long.
    return holds_database(path) if os.path.isdir(path) else _is_sqlite(path)  # noqa: PTH112


def open_database(
    source: Any,
    schema: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    conventions: Conventions | None = None,
    like: Mapping[str, TableSchema] | None = None,
    other_files: Collection[Path] = (),
) -> Database:
    """Read the tables, and find whichever keys, references and times are not declared.

    Args:
        source: A folder of tables, a dict of frames, a SQLite file or a SQLAlchemy URL.
        schema: A TOML file, or a dict of that form, which overrides the source and the guesses.
        conventions: How the cells are spelled.
        like: A model's schema. Just its tables are read, and nothing is guessed.
        other_files: Files that are no tables even if they lie in the folder, such as the targets.
    """
    conventions = conventions or Conventions()
    with asking_together(), _opening(source, other_files) as opened:
        if like is not None:
            return _read_like(opened, like, conventions)
        database = _read_and_guess(opened, schema, conventions)
    _log_schema(database)
    return database


@contextmanager
def _opening(source: Any, other_files: Collection[Path]) -> Iterator[Source]:
    if isinstance(source, Mapping):
        yield FrameSource(source)
        return
    address = as_url(source) or as_path(source)
    if isinstance(address, Path) and address.is_dir():
        yield FolderSource(address, other_files)
        return
    if address is None or (isinstance(address, Path) and not _is_sqlite(address)):
        named = f"A {type(source).__name__}" if address is None else without_password(address)
        fault = "is not a database" if address is None or address.exists() else "does not exist"
        raise InputError(
            f"{named} {fault}.\nGive a folder of tables, a SQLite file, a URL such as "
            "postgresql://user@host/name or, in Python, a dict of data frames."
        )
    # Imported late, as they bring SQLAlchemy.
    from gcnkit.data.database.sources.connection import connecting
    from gcnkit.data.database.sources.sql import SqlSource

    with connecting(address) as connection:
        yield SqlSource(connection, without_password(address))


def _is_sqlite(path: Path) -> bool:
    if not os.path.isfile(path):  # noqa: PTH113
        return False  # A pipe can be read only once.
    with reading(path), path.open("rb") as file:
        return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER


def _read_and_guess(source: Source, schema: Any, conventions: Conventions) -> Database:
    said = dict.fromkeys(sorted(source.table_names), Declaration())
    for layer in source.schema_file, schema:
        if layer is not None:
            for name, declaration in read_declarations(layer, source.table_names).items():
                said[name] = said[name].override(declaration)
    left_out = tuple(name for name in said if said[name].is_left_out)
    names = [name for name in said if name not in left_out]
    if not names:
        raise InputError(
            f"{source.name} has no tables.\n"
            "A folder needs a CSV, Parquet, Excel or JSON Lines file for each."
        )
    limits.check_count(source.name, len(names), limits.TABLES, "tables")
    tables = source.read_tables(names)
    declarations = {name: _merge_declarations(name, tables, said) for name in names}
    cells = {
        name: tables[name].cells.with_conventions(
            conventions.with_kinds(declaration.schema.columns)
        )
        for name, declaration in declarations.items()
    }
    schemas = complete_schemas(cells, declarations)
    tables = {name: _follow_schema(tables[name], schemas[name], conventions) for name in names}
    return replace(link_tables(source.name, tables, schemas), left_out=left_out)


def _merge_declarations(
    name: str, tables: Mapping[str, SourceTable], said: Mapping[str, Declaration]
) -> Declaration:
    """What the user says of a table, over what its source does."""
    table = tables[name]
    own = replace(said[name], schema=resolve_columns(said[name].schema, table.cells))
    merged = table.declaration.override(own)
    references = {}
    for column, parent in merged.schema.references.items():
        if parent not in tables or column in merged.schema.ignore:
            continue
        # The source's references hold the source's keys, and would match others by chance.
        declared_key = tables[parent].declaration.schema.key
        said_key = said[parent].schema.key
        is_same_key = (said_key and tables[parent].cells.find(said_key)) == declared_key
        if "references" in own.settled or "key" not in said[parent].settled or is_same_key:
            references[column] = parent
    return replace(merged, schema=replace(merged.schema, references=references))


def _read_like(
    source: Source, like: Mapping[str, TableSchema], conventions: Conventions
) -> Database:
    names = {name: require_table(name, source.table_names, "The model") for name in like}
    found = source.read_tables(list(names.values()))
    tables = {}
    schemas = {}
    for name, schema in like.items():
        table = found[names[name]]
        cells = _rename_columns(table.cells, schema)
        schemas[name] = schema.within(cells.columns)
        tables[name] = _follow_schema(replace(table, cells=cells), schema, conventions)
    return link_tables(source.name, tables, schemas, is_schema_proven=True)


def _rename_columns(cells: Table, schema: TableSchema) -> Table:
    """With the schema's spelling of each column that it names."""
    roles = {schema.key: "its key", schema.time: "its time"}
    roles |= dict.fromkeys(schema.references, "a reference")
    names = {cells.find(column): column for column in (*schema.ignore, *schema.columns)}
    for column, role in roles.items():
        if column is not None:
            names[cells.require(column, f"{role} in training")] = column
    renamed = [names.get(column, column) for column in cells.columns]
    return replace(cells, data=cells.data.rename_columns(renamed))


def _follow_schema(table: SourceTable, schema: TableSchema, said: Conventions) -> SourceTable:
    return replace(table, cells=table.cells.with_conventions(said.with_kinds(schema.columns)))


def _log_schema(database: Database) -> None:
    tables = database.tables
    rows = sum(map(len, tables.values()))
    references = sum(len(table.parents) for table in tables.values())
    log.info(
        f"Read {pluralise(len(tables), 'table')}, with {pluralise(rows, 'row')} and "
        f"{pluralise(references, 'reference')} between them."
    )
    times = [f"{name}.{table.schema.time}" for name, table in tables.items() if table.schema.time]
    if times:
        log.info(f"Rows are dated by {quote_all(times, 12)}.")
    linked = {to for table in tables.values() for to in table.schema.references.values()}
    alone = [name for name, table in tables.items() if not table.parents and name not in linked]
    if alone and len(tables) > 1:
        log.info(f"Nothing links {quote_all(alone)} to another table. --schema can declare that.")
    for name, table in tables.items():
        for column, parents in table.parents.items():
            if count := int((parents == DANGLING).sum()):
                log.info(
                    f"{quote(f'{name}.{column}')} matches no key in {pluralise(count, 'row')}."
                )
