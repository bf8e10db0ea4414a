"""The headers of Neo4j's and Neptune's CSV files, such as ``name:ID(Person)`` and ``age:int``."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.names import FROM, KEY, TYPE_SUFFIX
from gcnkit.data.tables.table import Table, as_text, mask

_ROLE = re.compile(
    r".*(?P<role>:(ID|START_ID|END_ID|LABEL|TYPE|IGNORE))(?P<space>\(.*\))?(\{.*\})?"
)
_APOC = {"_id": ":ID", "_labels": ":LABEL", "_start": ":START_ID", "_end": ":END_ID"}


def is_export(table: Table) -> bool:
    return any(name in (KEY, FROM) or _role(name) for name in table.columns)


def split_apoc(table: Table) -> tuple[Table, Table] | None:
    """The nodes and the edges, where APOC's ``export.csv.all`` has put both in one file."""
    if not set(_APOC) <= set(table.columns):
        return None
    table = replace(table, data=table.data.rename_columns([_APOC.get(c, c) for c in table.columns]))
    is_edge = mask(table[":START_ID"].is_valid())
    nodes, edges = table.filter(~is_edge), table.filter(is_edge)
    first = table.columns.index(":START_ID")
    return nodes.without(table.columns[first:]), edges.without(table.columns[:first])


def names_the_id(table: Table, name: str) -> bool:
    """Whether the table has the column ``name:ID``."""
    return any(column.lower().startswith(f"{name.lower()}:id") for column in table.columns)


def id_spaces(tables: Sequence[Table]) -> set[str]:
    return {role[1] for table in tables for role in map(_role, table.columns) if role and role[1]}


def with_plain_names(table: Table, qualify: bool) -> Table:
    """With ``qualify``, an id gets its space in front, since it is unique only within that."""
    if not is_export(table):
        return table
    columns = {}
    for name in table.columns:
        cells, (role, space) = table[name], _role(name) or (None, "")
        if space and qualify:
            cells = pc.binary_join_element_wise(space, as_text(cells), ":")
        if (kind := TYPE_SUFFIX.search(name)) and kind["list"] and cells.type == pa.string():
            cells = pc.split_pattern(cells, ";")
        if role != ":IGNORE":
            short = role or TYPE_SUFFIX.sub("", name)
            columns[name if short in columns else short] = cells
    return replace(table, data=pa.table(columns))


def _role(name: str) -> tuple[str, str] | None:
    """The column's role and id space."""
    found = _ROLE.fullmatch(re.sub(r":[a-z_]+", lambda word: word[0].upper(), name))
    return (found["role"], (found["space"] or "")[1:-1]) if found else None
