"""What a graph file or object holds, as a node table and an edge table."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from gcnkit.data.cells.table import Part, Table
from gcnkit.data.io.tables.records import from_records
from gcnkit.data.io.tables.sources import tidy
from gcnkit.data.schema.names import DIRECTION, FROM, KEY, TO

Element = tuple[int, dict[str, Any]]  # A node's or an edge's place in its file, and its values.


@dataclass(frozen=True, eq=False)
class GraphTables:
    """The nodes have the column `KEY`. The edges have `FROM`, `TO` and perhaps `DIRECTION`."""

    nodes: Table
    edges: Table
    numbered: bool = False  # The nodes have no names: their keys count the rows of a matrix.


def node_table(
    name: str, nodes: Sequence[Element], unit: str = "line", text: Collection[str] = ()
) -> Table:
    """``text`` names the attributes that the format declares as text."""
    return _table(name, nodes, unit, text, [KEY])


def edge_table(
    name: str, edges: Sequence[Element], unit: str = "line", text: Collection[str] = ()
) -> Table:
    """``text`` names the attributes that the format declares as text."""
    return _table(name, edges, unit, text, [FROM, TO])


def spell_direction(directed: bool) -> str:
    return "directed" if directed else "undirected"


def _table(
    name: str, elements: Sequence[Element], unit: str, text: Collection[str], needed: list[str]
) -> Table:
    part = Part(name, np.array([place for place, _ in elements], int), unit, pointed=True)
    if not elements:
        return Table(pa.table({column: pa.nulls(0, pa.string()) for column in needed}), (part,))
    records = [dict.fromkeys(needed) | values for _, values in elements]
    declared = frozenset(column.strip() for column in text) - {KEY, FROM, TO, DIRECTION}
    return tidy(from_records(records, part), replace(part, declared_text=declared))
