"""SQL's primary and foreign keys, brought to one column for each key and each reference."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.ids import as_keys
from gcnkit.data.cells.table import Table, as_text, mask
from gcnkit.data.database.keys import match_keys, read_key_cells
from gcnkit.data.database.records import TableSchema
from gcnkit.data.database.schema_file import Declaration
from gcnkit.data.database.sources.source import SourceTable
from gcnkit.errors import quote

log = logging.getLogger(__name__)

ColumnNames = tuple[str, ...]


@dataclass(frozen=True)
class ForeignKey:
    columns: ColumnNames
    parent: str
    parent_columns: ColumnNames


@dataclass(frozen=True)
class Constraints:
    primary_key: ColumnNames
    foreign_keys: Sequence[ForeignKey]

    @property
    def columns(self) -> set[str]:
        return {*self.primary_key, *(name for key in self.foreign_keys for name in key.columns)}


def apply_constraints(
    tables: Mapping[str, Table], constraints: Mapping[str, Constraints]
) -> dict[str, SourceTable]:
    """A key of the columns a and b becomes a new column, ``a+b``.

    A reference to other columns than the parent's key is rewritten to hold that key.
    """
    links = {name: _find_usable(name, tables, constraints) for name in tables}
    keys = {name: _choose_key(name, constraints[name], links) for name in tables}
    found = {}
    for name, table in tables.items():
        key = "+".join(keys[name])
        if len(keys[name]) > 1:
            table = table.with_column(key, _join_columns(table, keys[name]))
        references: dict[str, str] = {}
        for link in links[name]:
            column = "+".join(link.columns)
            cells = _join_columns(tables[name], link.columns)
            if link.parent_columns != keys[link.parent]:
                cells = _translate(cells, tables[link.parent], link, keys[link.parent])
            # The column may have another job, which needs its cells as they are.
            if column in references or (column == key and link.parent_columns != keys[link.parent]):
                column = f"{column} ({link.parent})"
            table = table.with_column(column, cells)
            references[column] = link.parent
        settled = frozenset(["key"] if key or constraints[name].primary_key else [])
        schema = TableSchema(key or None, references=references)
        found[name] = SourceTable(table, Declaration(schema, settled))
    return found


def _find_usable(
    name: str, tables: Mapping[str, Table], constraints: Mapping[str, Constraints]
) -> list[ForeignKey]:
    """With the names as their tables spell them, since SQLite ignores letter case."""
    folded = {other.casefold(): other for other in tables}
    usable = []
    for link in constraints[name].foreign_keys:
        parent = link.parent if link.parent in tables else folded.get(link.parent.casefold())
        if parent is not None:
            primary_key = _spell_columns(tables[parent], constraints[parent].primary_key)
            theirs = _spell_columns(tables[parent], link.parent_columns or primary_key)
            ours = _spell_columns(tables[name], link.columns)
            if ours and len(ours) == len(theirs) == len(link.columns):
                if set(theirs) == set(primary_key):
                    ours = tuple(ours[theirs.index(column)] for column in primary_key)
                    theirs = primary_key
                usable.append(ForeignKey(ours, parent, theirs))
                continue
        log.info(f"{quote(name)} refers to {quote(link.parent)} by a key that is not read.")
    return list(dict.fromkeys(usable))


def _spell_columns(table: Table, columns: ColumnNames) -> ColumnNames:
    return tuple(filter(None, map(table.find, columns)))


def _choose_key(
    name: str, constraints: Constraints, links: Mapping[str, list[ForeignKey]]
) -> ColumnNames:
    """A key of several columns is of use only where something refers to it."""
    targets = [link.parent_columns for one in links.values() for link in one if link.parent == name]
    primary_key = tuple(column.strip() for column in constraints.primary_key)
    if len(primary_key) == 1:
        return primary_key
    return (primary_key or targets[0]) if targets else ()


def _join_columns(table: Table, columns: ColumnNames) -> pa.ChunkedArray:
    if len(columns) == 1:
        return table[columns[0]]
    texts = [as_text(read_key_cells(table, column)) for column in columns]
    escaped = [pc.replace_substring_regex(text, r"([+\\])", r"\\\1") for text in texts]
    return pc.binary_join_element_wise(*escaped, "+")


def _translate(
    cells: pa.ChunkedArray, parent: Table, link: ForeignKey, key: ColumnNames
) -> pa.ChunkedArray:
    rows = match_keys(as_keys(cells), as_keys(_join_columns(parent, link.parent_columns)))
    # A blank would match a blank, which a unique column may have.
    return _join_columns(parent, key).take(pa.array(rows, mask=(rows < 0) | mask(cells.is_null())))
