"""Lists of nodes and links: a NetworkX graph, or the JSON that it and D3 write."""

from numbers import Integral
from pathlib import Path
from typing import Any

from gcnkit.data.formats.graph_tables import GraphTables, from_elements
from gcnkit.data.names import DIRECTION, FROM, KEY, TO
from gcnkit.data.tables.records import read_json
from gcnkit.errors import InputError


def from_networkx(graph: Any) -> GraphTables:
    whole = all(isinstance(node, Integral) for node in graph)
    keys = {node: int(node) if whole else str(node) for node in graph}
    direction = "directed" if graph.is_directed() else "undirected"
    nodes = [{**values, KEY: keys[node]} for node, values in graph.nodes(data=True)]
    edges = [
        {**values, FROM: keys[source], TO: keys[target], DIRECTION: direction}
        for source, target, values in graph.edges(data=True)
    ]
    return _counted("the NetworkX graph", nodes, edges)


def read_node_link(path: Path) -> GraphTables | None:
    """None where the JSON is something else, such as a table."""
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(nodes := content.get("nodes"), list):
        return None
    links = content.get("links", content.get("edges"))
    if not isinstance(links, list) or not all(isinstance(one, dict) for one in nodes + links):
        raise InputError(
            f'{path}: "nodes" and "links" are not both lists of objects.\n'
            'Write {"id": "a"} for a node, and {"source": "a", "target": "b"} for a link.'
        )
    marked = "directed" if content.get("directed") else "undirected"
    for link in links:
        link[FROM] = link.pop("source", link.pop("from", None))
        link[TO] = link.pop("target", link.pop("to", None))
        link |= {DIRECTION: marked} if "directed" in content else {}
    if any("id" in node for node in nodes):
        keys = [node.pop("id", None) for node in nodes]
    elif all(isinstance(link[FROM], int) for link in links):  # D3 counts nodes that have no ids.
        keys = list(range(len(nodes)))
    else:
        keys = [node.pop("name", None) for node in nodes]
    return _counted(str(path), [n | {KEY: k} for n, k in zip(nodes, keys, strict=True)], links)


def _counted(name: str, nodes: list[dict[str, Any]], edges: list[dict[str, Any]]) -> GraphTables:
    # A NaN would become a blank, and so pass for an edge that was given no weight.
    edges = [
        {k: "NaN" if isinstance(v, float) and v != v else v for k, v in e.items()} for e in edges
    ]
    return from_elements(name, list(enumerate(nodes, 1)), list(enumerate(edges, 1)), unit=None)
