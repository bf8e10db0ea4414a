"""GraphML. The nodes of nested graphs count as nodes of the whole."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from gcnkit.data.io.graph_files.attributes import Attributes
from gcnkit.data.io.graph_files.graph_tables import GraphTables, edge_table, node_table
from gcnkit.data.io.graph_files.xml_tree import line, only_graph
from gcnkit.data.schema.names import DIRECTION, FROM, KEY, TO
from gcnkit.errors import InputError

_DIRECTIONS = {"true": "directed", "1": "directed", "false": "undirected", "0": "undirected"}


def from_graphml(path: Path, root: Element) -> GraphTables:
    graph = only_graph(path, root)
    if (hyperedge := graph.find(".//hyperedge")) is not None:
        raise InputError(
            f"{path}, line {line(hyperedge):,}: a hyperedge has no two ends.\n"
            "Make it a node, with an edge to each of its members."
        )
    node_keys, edge_keys = _keys(path, root, "node"), _keys(path, root, "edge")
    nodes = [(line(n), _values(n, node_keys) | {KEY: n.get("id")}) for n in graph.iter("node")]
    edges = []
    for inner in graph.iter("graph"):
        default = inner.get("edgedefault", graph.get("edgedefault"))
        for edge in inner.findall("edge"):
            direction = _DIRECTIONS.get(edge.get("directed", "").lower(), default)
            ends = {FROM: edge.get("source"), TO: edge.get("target"), DIRECTION: direction}
            edges.append((line(edge), _values(edge, edge_keys) | ends))
    if len(edges) < len(every_edge := list(graph.iter("edge"))):
        placed = {edge for inner in graph.iter("graph") for edge in inner}
        stray = next(edge for edge in every_edge if edge not in placed)
        raise InputError(
            f"{path}, line {line(stray):,}: this edge is not directly within a <graph>.\n"
            "Move it there."
        )
    return GraphTables(
        node_table(str(path), nodes, text=node_keys.text),
        edge_table(str(path), edges, text=edge_keys.text),
    )


def _keys(path: Path, root: Element, kind: str) -> Attributes:
    keys = [key for key in root.iter("key") if key.get("for", "all") in (kind, "all")]
    return Attributes(path, keys, ["attr.name", "yfiles.type"], "attr.type")


def _values(element: Element, keys: Attributes) -> dict[str, Any]:
    held = ((data.get("key"), "".join(data.itertext())) for data in element.findall("data"))
    return keys.read(element, held)
