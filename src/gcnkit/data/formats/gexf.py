"""GEXF, Gephi's format. Positions, colours and sizes describe a drawing, and are passed over."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from gcnkit.data.formats.graph_tables import GraphTables, from_elements
from gcnkit.data.formats.xml_tree import Declared, line, only_graph
from gcnkit.data.names import DIRECTION, FROM, KEY, TO
from gcnkit.errors import warn


def from_gexf(path: Path, root: Element) -> GraphTables:
    graph = only_graph(path, root)
    if graph.get("mode") == "dynamic":
        warn(
            f"{path} changes over time. All its nodes and edges are read as one graph, and each "
            "attribute has the value that is listed last."
        )
    of_nodes, of_edges = (
        Declared(graph.findall(f"attributes[@class='{kind}']/attribute"), "title")
        for kind in ("node", "edge")
    )
    nodes, edges = [], []
    for node in graph.iter("node"):
        values = _values(node, of_nodes) | {KEY: node.get("id")}
        # Writers repeat the id where a node has no label of its own.
        if node.get("label") not in (None, values[KEY]) and "label" not in of_nodes.names.values():
            values["label"] = node.get("label")
        nodes.append((line(node), values))
    for edge in graph.iter("edge"):
        direction = edge.get("type", graph.get("defaultedgetype", "undirected"))
        values = {FROM: edge.get("source"), TO: edge.get("target"), DIRECTION: direction}
        values |= {"weight": edge.get("weight")} if "weight" in edge.attrib else {}
        edges.append((line(edge), _values(edge, of_edges) | values))
    return from_elements(str(path), nodes, edges)


def _values(element: Element, declared: Declared) -> dict[str, Any]:
    held = element.findall("attvalues/attvalue")
    return declared.values((one.get("for", one.get("id")), one.get("value")) for one in held)
