"""What a graph file or object holds, as a node table and an edge table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from gcnkit.data.names import FROM, KEY, TO
from gcnkit.data.tables.records import from_records
from gcnkit.data.tables.sources import tidy
from gcnkit.data.tables.table import Part, Table

Element = tuple[int, dict[str, Any]]  # A node's or an edge's place in its file, and its values.


@dataclass(frozen=True, eq=False)
class GraphTables:
    """The nodes have the column `KEY`. The edges have `FROM`, `TO` and perhaps `DIRECTION`."""

    nodes: Table
    edges: Table
    numbered: bool = False  # The nodes have no names: their keys count the rows of a matrix.


def from_elements(
    name: str, nodes: Sequence[Element], edges: Sequence[Element], unit: str | None = "line"
) -> GraphTables:
    """Without a ``unit``, places are counts of nodes and of edges."""
    return GraphTables(
        _table(name, nodes, unit or "node", [KEY]), _table(name, edges, unit or "edge", [FROM, TO])
    )


def _table(name: str, elements: Sequence[Element], unit: str, needed: list[str]) -> Table:
    part = Part(name, np.array([place for place, _ in elements], int), unit, pointed=True)
    if not elements:
        return Table(pa.table({column: pa.nulls(0, pa.string()) for column in needed}), (part,))
    records = [dict.fromkeys(needed) | values for _, values in elements]
    return tidy(from_records(records, part), part)
