"""The headers of Neo4j's and Neptune's CSV files, such as ``name:ID(Person)`` and ``age:int``."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.table import Table, as_text, mask, matches
from gcnkit.data.schema.names import FROM, KEY, TYPE_SUFFIX

_ROLE = re.compile(
    r".*(?P<role>:(ID|START_ID|END_ID|LABEL|TYPE|IGNORE))(?P<space>\(.*\))?(\{.*\})?"
)
_APOC = {"_id": ":ID", "_labels": ":LABEL", "_start": ":START_ID", "_end": ":END_ID"}
_OF_EDGE = "edge."  # In APOC's one file, nodes and edges may each have a property of one name.


def is_export(table: Table) -> bool:
    return KEY in table.columns or FROM in table.columns or any(map(_role, table.columns))


def rename_apoc_columns(columns: list[str]) -> list[str]:
    """APOC's own columns without their types, and the edges' properties apart from the nodes'."""
    bare = [re.sub(r"^(_[a-z]+):(id|label)$", r"\1", column) for column in columns]
    if not set(_APOC) <= set(bare):
        return columns
    first = bare.index("_start")
    of_nodes = bare[:first]
    return of_nodes + [_OF_EDGE + name if name in of_nodes else name for name in bare[first:]]


def split_apoc(table: Table) -> tuple[Table, Table] | None:
    """The nodes and the edges, where APOC's ``export.csv.all`` has put both in one file."""
    if not set(_APOC) <= set(table.columns):
        return None
    is_edge = mask(table["_start"].is_valid())
    first = table.columns.index("_start")
    if matches(table["_labels"], "^:.*:").any():  # ":A:B" is what the import tool calls "A;B".
        labels = pc.replace_substring(pc.utf8_ltrim(table["_labels"], ":"), ":", ";")
        table = table.with_column("_labels", labels)
    nodes = table.filter(~is_edge).without(table.columns[first:])
    edges = table.filter(is_edge).without(table.columns[:first])
    return _with_roles(nodes), _with_roles(edges)


def _with_roles(half: Table) -> Table:
    names = [_APOC.get(name, name.removeprefix(_OF_EDGE)) for name in half.columns]
    return replace(half, data=half.data.rename_columns(names))


def names_the_id(table: Table, name: str) -> bool:
    """Whether the table has the column ``name:ID``."""
    return any(column.lower().startswith(f"{name.lower()}:id") for column in table.columns)


def id_spaces(tables: Sequence[Table]) -> set[str]:
    return {role[1] for table in tables for role in map(_role, table.columns) if role and role[1]}


def with_plain_names(table: Table, qualify: bool) -> Table:
    """With ``qualify``, an id gets its space in front, since it is unique only within that."""
    if not is_export(table):
        return table
    columns: dict[str, pa.ChunkedArray] = {}
    declared = set()
    for name in table.columns:
        cells = table[name]
        role, space = _role(name) or (None, "")
        kind = TYPE_SUFFIX.search(name)
        short = role or TYPE_SUFFIX.sub("", name)
        if role in (":ID", ":START_ID", ":END_ID") and role in columns:
            # An id of several columns is their cells, end to end.
            columns[role] = pc.binary_join_element_wise(as_text(columns[role]), as_text(cells), "")
            continue
        if space and qualify:
            cells = pc.binary_join_element_wise(space, as_text(cells), ":")
        if kind and (kind["list"] or kind[1].lower() == "vector") and cells.type == pa.string():
            cells = pc.split_pattern(cells, ";")
        short = name if short in columns else short
        if role != ":IGNORE":
            columns[short] = cells
        if kind and kind[1].lower() in ("string", "char") and not kind["list"]:
            declared.add(short)
    parts = (replace(p, declared_text=p.declared_text | declared) for p in table.parts)
    return replace(table, data=pa.table(columns), parts=tuple(parts))


def _role(name: str) -> tuple[str, str] | None:
    """The column's role and id space."""
    if name.isidentifier():
        return None
    found = _ROLE.fullmatch(re.sub(r":[a-z_]+", lambda word: word[0].upper(), name))
    return (found["role"], (found["space"] or "")[1:-1]) if found else None
