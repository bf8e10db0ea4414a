"""GEXF, Gephi's format. Positions, colours and sizes describe a drawing, and are passed over."""

from collections import Counter
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from gcnkit.data.io.graph_files.attributes import Attributes, read_number
from gcnkit.data.io.graph_files.graph_tables import GraphTables, edge_table, node_table
from gcnkit.data.io.graph_files.xml_tree import line, only_graph
from gcnkit.data.schema.names import DIRECTION, FROM, KEY, TO
from gcnkit.errors import InputError

_TIMES = {"start", "startopen", "end", "endopen", "timestamp", "timestamps", "intervals"}
_TIMED = "node", "edge", "attvalue", "spell", "slice"


def from_gexf(path: Path, root: Element) -> GraphTables:
    graph = only_graph(path, root)
    _refuse_times(path, graph)
    of_nodes = _read_declarations(path, graph, "node")
    of_edges = _read_declarations(path, graph, "edge")
    nodes, edges = [], []
    listed = list(graph.iter("node"))
    for node, label in zip(listed, _labels(listed), strict=True):
        values = _values(node, of_nodes) | {KEY: node.get("id")}
        if label is not None and "label" not in of_nodes.names.values():
            values["label"] = label
        nodes.append((line(node), values))
    for edge in graph.iter("edge"):
        direction = edge.get("type", graph.get("defaultedgetype", "undirected"))
        values = {FROM: edge.get("source"), TO: edge.get("target"), DIRECTION: direction}
        if "weight" in edge.attrib:
            values["weight"] = read_number(edge.attrib["weight"], of_node=False)
        edges.append((line(edge), _values(edge, of_edges) | values))
    return GraphTables(
        node_table(str(path), nodes, text=of_nodes.text),
        edge_table(str(path), edges, text=of_edges.text),
    )


def _refuse_times(path: Path, graph: Element) -> None:
    """The mode alone says little: a file may be called dynamic and hold no time."""
    for element in graph.iter():
        if element.tag in _TIMED and not _TIMES.isdisjoint(element.attrib):
            raise InputError(
                f"{path}, line {line(element):,}: the graph is dynamic, as this {element.tag} "
                "holds only at certain times. Read as one graph, it would mix the past with the "
                "future.\nExport one moment as a static graph, or export tables with a column of "
                "dates and pass --split-by."
            )


def _read_declarations(path: Path, graph: Element, kind: str) -> Attributes:
    groups = [group for group in graph.findall("attributes") if group.get("class", "node") == kind]
    declarations = [one for group in groups for one in group.findall("attribute")]
    return Attributes(path, declarations, ["title"], "type")


def _labels(nodes: list[Element]) -> list[str | None]:
    """Writers repeat the id where a node has no label, but a class may equal an id too.

    It is the class where that is the likelier: more nodes have it than plainly have no label.
    """
    pairs = [(node.get("id"), node.get("label")) for node in nodes]
    members = Counter(label for key, label in pairs if label != key)
    unlabelled = sum(label == key and label not in members for key, label in pairs)
    return [label if label != key or members[label] > unlabelled else None for key, label in pairs]


def _values(element: Element, declared: Attributes) -> dict[str, Any]:
    # Some writers leave out the <attvalues> around them.
    held = element.findall("attvalues/attvalue") + element.findall("attvalue")
    pairs = ((one.get("for", one.get("id")), one.get("value", one.text)) for one in held)
    return declared.read(element, pairs)
