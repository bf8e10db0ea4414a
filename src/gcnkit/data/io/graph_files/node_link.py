"""Graphs in JSON: the node-link form of NetworkX and D3, and NetworkX's adjacency form."""

from itertools import pairwise
from pathlib import Path
from typing import Any

from gcnkit.data import limits
from gcnkit.data.io.graph_files.graph_tables import GraphTables, spell_direction
from gcnkit.data.io.graph_files.networkx_graphs import Record, from_objects
from gcnkit.data.io.tables.records import read_json
from gcnkit.data.questions import ask
from gcnkit.data.schema.names import DIRECTION, FROM, KEY, TO
from gcnkit.errors import InputError


def read_node_link(path: Path) -> GraphTables | None:
    """None where the JSON is something else, such as a table."""
    content = read_json(path)
    if not isinstance(content, dict) or not isinstance(nodes := content.get("nodes"), list):
        return None
    directed = str(content.get("directed")).lower() in ("true", "1")
    if "adjacency" in content:
        links = _adjacency_links(path, content, directed)
        keys = [_key(path, node.pop("id")) for node in nodes]
    else:
        links = _listed_links(path, content)
        keys = _take_keys(path, nodes, links)
        if _counts_nodes(path, content, keys, links, directed):
            for link in links:
                link[FROM], link[TO] = keys[link[FROM]], keys[link[TO]]
    if content.get("directed") is not None:
        for link in links:
            link[DIRECTION] = spell_direction(directed)
    nodes = [node | {KEY: key} for node, key in zip(nodes, keys, strict=True)]
    return from_objects(str(path), nodes, links)


def _listed_links(path: Path, content: Record) -> list[Record]:
    links = content.get("links", content.get("edges"))
    if not isinstance(links, list) or not _are_objects(content["nodes"] + links):
        raise InputError(
            f'{path}: "nodes" and "links" are not both lists of objects.\n'
            'Write {"id": "a"} for a node, and {"source": "a", "target": "b"} for a link.'
        )
    for link in links:
        link[FROM] = _key(path, link.pop("source", link.pop("from", None)))
        link[TO] = _key(path, link.pop("target", link.pop("to", None)))
    return links


def _adjacency_links(path: Path, content: Record, directed: bool) -> list[Record]:
    """Only the edges are NetworkX's, as it would merge repeated nodes and add unknown ones."""
    import networkx as nx

    nodes, rows = content["nodes"], content["adjacency"]
    fits = isinstance(rows, list) and len(rows) == len(nodes)
    if not fits or not all(_have_ids(row) for row in (nodes, *rows)):
        raise InputError(
            f'{path}: "adjacency" is not a list of neighbours for each of the "nodes".\n'
            'Write {"id": "a"} for a node and for a neighbour, as networkx.adjacency_data does.'
        )
    plain = {
        "nodes": [{"id": _key(path, node["id"])} for node in nodes],
        "adjacency": [
            [one | {"id": _key(path, one["id"]), "key": _key(path, one.get("key"))} for one in row]
            for row in rows
        ],
    }
    graph = nx.adjacency_graph(plain, directed, multigraph=bool(content.get("multigraph")))
    return [
        {name: value for name, value in values.items() if name != "key"} | {FROM: a, TO: b}
        for a, b, values in graph.edges(data=True)
    ]


def _are_objects(values: list[Any]) -> bool:
    return all(isinstance(value, dict) for value in values)


def _have_ids(row: Any) -> bool:
    is_list = isinstance(row, list) and _are_objects(row)
    return is_list and all(one.get("id") is not None for one in row)


def _key(path: Path, value: Any) -> Any:
    """JSON writes a tuple as a list. It is spelled as in the graph that was written."""
    if isinstance(value, dict):  # D3 replaces a link's end with the node itself.
        value = value.get("id", value.get("name"))
    return str(_as_tuple(path, value, 1)) if isinstance(value, list | dict) else value


def _as_tuple(path: Path, value: Any, depth: int) -> Any:
    if depth > limits.NESTING:
        raise limits.too_deep(str(path))
    if not isinstance(value, list):
        return value
    return tuple(_as_tuple(path, item, depth + 1) for item in value)


def _take_keys(path: Path, nodes: list[Record], links: list[Record]) -> list[Any]:
    if any("id" in node for node in nodes):
        return [_key(path, node.pop("id", None)) for node in nodes]
    if all(isinstance(link[FROM], int) for link in links):  # D3 counts nodes that have no ids.
        return list(range(len(nodes)))
    return [_key(path, node.pop("name", None)) for node in nodes]


def _counts_nodes(
    path: Path, content: Record, keys: list[Any], links: list[Record], directed: bool
) -> bool:
    """Whether the links' ends are positions among the nodes, as in NetworkX 1 and D3 3."""
    ends = [link[side] for link in links for side in (FROM, TO)]
    if not all(type(end) is int and 0 <= end < len(keys) for end in ends):
        return False
    if all(str(keys[end]) == str(end) for end in ends):  # Both readings give the same graph.
        return False
    if "multigraph" not in content or "links" not in content:  # NetworkX 1 didn't write it.
        return not any(str(key).isdecimal() for key in keys)
    # Later versions write "graph" as an object, and no end that isn't an id.
    if isinstance(content.get("graph"), list) or not set(ends) <= set(keys):
        return True
    # NetworkX goes through the nodes in order, and lists an undirected link at its earlier end.
    ascending = all(first[FROM] <= second[FROM] for first, second in pairwise(links))
    if ascending and (directed or all(link[FROM] <= link[TO] for link in links)):
        ask(
            f"{path}: the links' ends could be the nodes' ids, or their positions in the list, as "
            "NetworkX 1 wrote them. The two give different graphs.",
            'For ids, rename "links" to "edges" in the file. For positions, set its "graph" to [].',
        )
        places = [keys.index(link[FROM]) for link in links[:100]]
        return places != sorted(places)  # A later NetworkX would not have written this order.
    return False
