"""GML: nested lists of keys and values."""

import html
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from gcnkit.data import limits
from gcnkit.data.io.files import read_text
from gcnkit.data.io.graph_files.attributes import read_number
from gcnkit.data.io.graph_files.graph_tables import (
    Element,
    GraphTables,
    edge_table,
    node_table,
    spell_direction,
)
from gcnkit.data.io.tables.records import OBJECT_ROOM
from gcnkit.data.schema.names import DIRECTION, FROM, KEY, TO
from gcnkit.errors import InputError, quote

_TOKEN = re.compile(r'"[^"]*"?|#[^\r\n]*|[\[\]]|[^\s\[\]"]+|\r\n?|\n')
_ENTITY = re.compile(r"&#?\w{1,10};")
_DRAWING = "graphics", "LabelGraphics"
_LIST_MARK = '"_networkx_list_start"'  # It makes a list of a key that has one value.

Block = dict[str, list[tuple[int, Any]]]  # Each key's values, with their lines.


def read_gml(path: Path) -> GraphTables:
    graphs = _blocks(_parse(path), "graph")
    if len(graphs) != 1:
        raise InputError(f"{path} holds {len(graphs):,} graphs.\nSave one graph in each file.")
    graph = graphs[0][1]
    nodes, node_text = _elements(graph, "node")
    edges, edge_text = _elements(graph, "edge")
    names = _names(nodes)
    for _, node in nodes:
        node[KEY] = node.pop("label" if names else "id", None)
        node |= {"gml_id": node.pop("id")} if "id" in node else {}
    direction = spell_direction(
        any(value.strip('"') == "1" for value in _scalars(graph, "directed"))
    )
    for line, edge in edges:
        for end, column in ("source", FROM), ("target", TO):
            key = edge.pop(end, None)
            if names and str(key) not in names:
                raise InputError(
                    f"{path}, line {line:,}: no node has the id {quote(key)}, which is this "
                    f"edge's {end}.\nAdd the node, or remove the edge."
                )
            edge[column] = names.get(str(key), key)
        edge[DIRECTION] = direction
    return GraphTables(
        node_table(str(path), nodes, text=node_text), edge_table(str(path), edges, text=edge_text)
    )


def _elements(graph: Block, kind: str) -> tuple[list[Element], set[str]]:
    """The nodes or the edges, and their attributes that hold strings but no numbers."""
    elements = []
    strings = set[str]()
    numbers = set[str]()
    for line, block in _blocks(graph, kind):
        values = _values(block, of_node=kind == "node")
        elements.append((line, values))
        for key, value in values.items():
            if isinstance(value, str):
                is_string = block[key][0][1].startswith('"')
                (strings if is_string else numbers).add(key)
    # NetworkX puts every label in quotes, whatever its type.
    return elements, strings - numbers - {"label"}


def _scalars(block: Block, key: str) -> list[str]:
    return [value for _, value in block[key] if isinstance(value, str)]


def _names(nodes: list[Element]) -> dict[str, str]:
    """Each id's label, where the labels are names: the ids are then only the writer's count."""
    names = {str(n.get("id")): n["label"] for _, n in nodes if isinstance(n.get("label"), str)}
    return names if len(set(names.values()) - {""}) == len(nodes) else {}


def _blocks(block: Block, key: str) -> list[tuple[int, Block]]:
    return [(line, value) for line, value in block[key] if isinstance(value, dict)]


def _values(block: Block, of_node: bool) -> dict[str, Any]:
    values = {}
    for key, held in block.items():
        items = [_value(token, of_node) for _, token in held if token != _LIST_MARK]
        if key not in _DRAWING:
            values[key] = items if len(held) > 1 or not items else items[0]
    return values


def _value(token: Block | str, of_node: bool) -> Any:
    if isinstance(token, dict):
        return _values(token, of_node)
    if not token.startswith('"'):
        return read_number(token, of_node)
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), token.strip('"'))


def _parse(path: Path) -> Block:
    open_blocks: list[Block] = [defaultdict(list)]
    key = None
    line = 1
    key_line = 1
    for found in _TOKEN.finditer(read_text(path, OBJECT_ROOM)):
        token = found[0]
        if token[0] in "\r\n#":
            line += token[0] != "#"
        elif key is None and token == "]" and len(open_blocks) > 1:
            open_blocks.pop()
        elif key is None and (token[0].isalpha() or token[0] == "_"):
            key, key_line = token, line
        elif key is None or token == "]" or token.count('"') == 1:
            raise InputError(
                f"{path}, line {line:,}: {quote(token)} is out of place in GML.\n"
                "Check the brackets and quotes there, or export the graph again."
            )
        else:
            value: Block | str = defaultdict(list) if token == "[" else token
            open_blocks[-1][key].append((key_line, value))
            key = None
            line = line + token.count("\n")
            if isinstance(value, dict):
                open_blocks.append(value)
            if len(open_blocks) > limits.NESTING:
                raise limits.too_deep(f"{path}, line {line:,}")
    if len(open_blocks) > 1 or key is not None:
        raise InputError(f"{path} ends in the middle of a list.\nExport the graph again.")
    return open_blocks[0]
