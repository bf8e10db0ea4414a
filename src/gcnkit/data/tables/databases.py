"""The headers of Neo4j's and Neptune's CSV files, such as ``name:ID(Person)`` and ``age:int``."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.names import FROM, KEY, TYPE_SUFFIX
from gcnkit.data.tables.table import Table, as_text

_ROLE = re.compile(
    r".*(?P<role>:(ID|START_ID|END_ID|LABEL|TYPE|IGNORE))(?P<space>\(.*\))?(\{.*\})?"
)


def is_export(table: Table) -> bool:
    return any(name in (KEY, FROM) or _role(name) for name in table.columns)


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
