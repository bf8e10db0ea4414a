"""Each table's whole schema, from what is declared and what can be guessed."""

from collections.abc import Mapping

from gcnkit.data.cells.table import Table
from gcnkit.data.database.guessing.draft import Draft
from gcnkit.data.database.guessing.keys import guess_keys
from gcnkit.data.database.guessing.names import name_tables
from gcnkit.data.database.guessing.references import guess_references
from gcnkit.data.database.guessing.times import guess_times
from gcnkit.data.database.moments import holds_numbered_dates
from gcnkit.data.database.records import TableSchema
from gcnkit.data.database.schema_file import Declaration

_SECRETS = {"password", "passwd"}


def complete_schemas(
    tables: Mapping[str, Table], declarations: Mapping[str, Declaration]
) -> dict[str, TableSchema]:
    words = name_tables(tables)
    drafts = [
        Draft(name, words[name], table, declarations[name].schema, declarations[name].settled)
        for name, table in tables.items()
    ]
    for draft in drafts:
        _ignore_passwords(draft)
    guess_keys(drafts)
    guess_references(drafts)
    guess_times(drafts)
    for draft in drafts:
        _mark_numbered_dates(draft)
    return {draft.name: draft.schema for draft in drafts}


def _ignore_passwords(draft: Draft) -> None:
    """A model stores the columns that it uses."""
    if "ignore" not in draft.settled:
        names = draft.column_names
        draft.update(ignore=tuple(c for c in draft.free_columns if _SECRETS & set(names[c].stem)))


def _mark_numbered_dates(draft: Draft) -> None:
    time = draft.schema.time
    if (
        time
        and not draft.cells.conventions.kind_of(time)
        and holds_numbered_dates(draft.cells, time)
    ):
        draft.update(columns={**draft.schema.columns, time: "date"})
