"""A NetworkX graph, and other nodes and edges whose values are Python objects."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from gcnkit.data.io.graph_files.graph_tables import (
    Element,
    GraphTables,
    edge_table,
    node_table,
    spell_direction,
)
from gcnkit.data.schema.names import DIRECTION, FROM, KEY, TO

Record = dict[str, Any]


def from_networkx(graph: Any) -> GraphTables:
    return from_objects("the NetworkX graph", *list_elements(graph))


def list_elements(graph: Any) -> tuple[list[Record], list[Record]]:
    """The nodes and the edges. Parallel edges stay apart."""
    whole = all(isinstance(node, Integral) for node in graph)
    keys = {node: int(node) if whole else str(node) for node in graph}
    direction = spell_direction(graph.is_directed())
    nodes = [{**values, KEY: keys[node]} for node, values in graph.nodes(data=True)]
    edges = [
        {**values, FROM: keys[source], TO: keys[target], DIRECTION: direction}
        for source, target, values in graph.edges(data=True)
    ]
    return nodes, edges


def from_objects(name: str, nodes: Sequence[Record], edges: Sequence[Record]) -> GraphTables:
    """A place is a count of nodes or of edges, and a string is declared text."""
    spelled: list[Element] = [(k, _spell_nan(edge)) for k, edge in enumerate(edges, 1)]
    return GraphTables(
        node_table(name, list(enumerate(nodes, 1)), "node", _find_strings(nodes)),
        edge_table(name, spelled, "edge", _find_strings(edges)),
    )


def _spell_nan(edge: Record) -> Record:
    """A NaN would become a blank, and so pass for an edge that was given no weight."""
    return {name: "NaN" if _is_nan(value) else value for name, value in edge.items()}


def _find_strings(records: Iterable[Record]) -> set[str]:
    """The attributes that hold strings, and else only blanks."""
    strings, others = set(), set()
    for record in records:
        for name, value in record.items():
            if isinstance(value, str):
                strings.add(name)
            elif value is not None and not _is_nan(value):
                others.add(name)
    return set(map(str, strings - others))


def _is_nan(value: Any) -> bool:
    return isinstance(value, float | np.floating) and bool(value != value)
