"""From tables and their schemas to a `Database`: keys checked, times read and references found."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gcnkit.data.cells import dates
from gcnkit.data.cells.conventions import DateOrder
from gcnkit.data.database.keys import find_rows, read_key_cells, read_keys
from gcnkit.data.database.moments import read_time_column
from gcnkit.data.database.records import DANGLING, Database, DatabaseTable, TableSchema
from gcnkit.data.database.sources.source import SourceTable
from gcnkit.data.records.times import Times
from gcnkit.errors import InputError, quote, warn


def link_tables(
    name: str,
    sources: Mapping[str, SourceTable],
    schemas: Mapping[str, TableSchema],
    is_schema_proven: bool = False,
) -> Database:
    """Where a model was trained by the schema, a reference that matches nothing is no error."""
    times = _read_times(sources, schemas)
    has_dates = _check_time_kinds(sources, times)
    tables = {}
    for table_name in sorted(schemas):
        source = sources[table_name]
        schema = schemas[table_name]
        keys = read_keys(source.cells, schema.key) if schema.key else None
        values = None
        if time := times.get(table_name):
            values = time.values
            schema = replace(schema, date_order=time.date_order, decimal=time.decimal)
        tables[table_name] = DatabaseTable(schema, source.cells, keys, values, {}, source.matrix)
    for table_name, table in tables.items():
        references = table.schema.references
        parents = {c: _find_parents(table, c, tables, is_schema_proven) for c in references}
        tables[table_name] = replace(table, parents=parents)
    return Database(name, tables, has_dates)


def _read_times(
    sources: Mapping[str, SourceTable], schemas: Mapping[str, TableSchema]
) -> dict[str, Times]:
    columns = {name: schema.time for name, schema in schemas.items() if schema.time}
    # A short table may not show whether the day comes first, where a longer one does.
    shown: set[DateOrder | None] = set()
    for name, column in columns.items():
        cells = sources[name].cells
        shown.add(dates.shared_order(replace(cells, data=cells.data.select([column])[:100_000])))
    shown.discard(None)
    shared = shown.pop() if len(shown) == 1 else None
    return {
        name: read_time_column(
            sources[name].cells, column, schemas[name].date_order or shared, schemas[name].decimal
        )
        for name, column in columns.items()
    }


def _check_time_kinds(sources: Mapping[str, SourceTable], times: Mapping[str, Times]) -> bool:
    """Whether the times are dates. A column of blanks goes with either kind."""
    places = {
        time.are_dates: f"{quote(time.column)} of {sources[name].cells.name}"
        for name, time in times.items()
        if not np.isnan(time.values).all()
    }
    if len(places) > 1:
        raise InputError(
            f"The times can't be compared: {places[True]} holds dates, and {places[False]} holds "
            "plain numbers.\nWrite them alike. If the numbers are years or Unix times, call their "
            'column a "date" under columns, with --schema.'
        )
    return True in places if places else any(time.are_dates for time in times.values())


def _find_parents(
    table: DatabaseTable, column: str, tables: Mapping[str, DatabaseTable], is_schema_proven: bool
) -> np.ndarray:
    parent_name = table.schema.references[column]
    parent = tables[parent_name]
    if parent.keys is None:
        raise InputError(
            f"{table.cells.name}: {quote(column)} refers to {quote(parent_name)}, which has no "
            "key.\nName that table's key with --schema."
        )
    cells = read_key_cells(table.cells, column)
    rows = find_rows(parent, cells)
    dangling = rows == DANGLING
    if not len(parent) or not dangling.any() or (rows >= 0).any():
        return rows
    cause = (
        f"{quote(column)} matches no key of {quote(parent_name)} in any row: it has "
        f"{quote(cells[int(dangling.argmax())])}, and the keys in {quote(parent.schema.key)} "
        f"look like {quote(parent.keys[0])}"
    )
    if not is_schema_proven:
        remedy = "Spell them alike. If it is no reference, list the table's own with --schema."
        raise table.cells.error(dangling, cause, remedy)
    warn(f"{table.cells.name}: {cause}.")
    return rows
