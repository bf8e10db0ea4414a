"""GraphML. The nodes of nested graphs count as nodes of the whole."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from gcnkit.data.formats.graph_tables import GraphTables, from_elements
from gcnkit.data.formats.xml_tree import Declared, line, only_graph
from gcnkit.data.names import DIRECTION, FROM, KEY, TO
from gcnkit.errors import InputError

_DIRECTIONS = {"true": "directed", "1": "directed", "false": "undirected", "0": "undirected"}


def from_graphml(path: Path, root: Element) -> GraphTables:
    graph = only_graph(path, root)
    if (hyperedge := graph.find(".//hyperedge")) is not None:
        raise InputError(
            f"{path}, line {line(hyperedge):,}: a hyperedge has no two ends.\n"
            "Make it a node, with an edge to each of its members."
        )
    node_keys, edge_keys = _keys(root, "node"), _keys(root, "edge")
    nodes = [(line(n), _values(n, node_keys) | {KEY: n.get("id")}) for n in graph.iter("node")]
    edges = []
    for inner in graph.iter("graph"):
        for edge in inner.findall("edge"):
            direction = _DIRECTIONS.get(edge.get("directed", ""), inner.get("edgedefault"))
            ends = {FROM: edge.get("source"), TO: edge.get("target"), DIRECTION: direction}
            edges.append((line(edge), _values(edge, edge_keys) | ends))
    return from_elements(str(path), nodes, edges)


def _keys(root: Element, kind: str) -> Declared:
    keys = [key for key in root.findall("key") if key.get("for", "all") in (kind, "all")]
    return Declared(keys, "attr.name", "yfiles.type")


def _values(element: Element, keys: Declared) -> dict[str, Any]:
    return keys.values((d.get("key"), "".join(d.itertext())) for d in element.findall("data"))
