"""Pajek's networks.

NetworkX parses one vertex, or one section of edges, at a time. Given the whole file, it would merge
vertices of one name, and give all the sections the direction of the first.
"""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import networkx as nx

from gcnkit.data import limits
from gcnkit.data.io.graph_files.graph_tables import (
    Element,
    GraphTables,
    edge_table,
    node_table,
    spell_direction,
)
from gcnkit.data.io.graph_files.networkx_text import Line, number_lines, record
from gcnkit.data.schema.names import DIRECTION, FROM, KEY, TO
from gcnkit.errors import InputError, quote
from gcnkit.runtime import resources

VERTEX_BYTES = 1000
_NUMBER = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
_WORD = r"""(?:"[^"\\]*"|(?!key\s)[^\s"'\\]+)"""  # A key would name one of parallel edges.
_EDGE = re.compile(rf"\d+[ \t]+\d+([ \t]+{_NUMBER}([ \t]+{_WORD})*)?")
_TIMES = re.compile(r"\s\[[\d,*\- ]+\]$")
_BARE_NAME = re.compile(r'^(\d+\s+)([^"\s]+)(?!\S)')
_Z_BEFORE_SHAPE = re.compile(
    rf"(\s{_NUMBER}\s+{_NUMBER})\s+{_NUMBER}(?=\s+(ellipse|box|diamond|triangle|cross|empty)\b)"
)
_DRAWING = "x", "y", "shape"
_ONE_NETWORK = "Save one network, with its *Vertices and its *Edges or *Arcs."


def read_pajek(path: Path, text: str) -> GraphTables:
    vertices: dict[str, Element] = {}
    edges: list[Element] = []
    for heading, lines in _split_sections(path, text):
        kind = heading[1].split()[0].lower()
        if kind == "*vertices" and not vertices:
            vertices = _read_vertices(path, heading, lines)
        elif kind in ("*arcs", "*edges", "*arcslist", "*edgeslist"):
            direction = {DIRECTION: spell_direction(kind.startswith("*arcs"))}
            if kind.endswith("list"):
                found = record(path, nx.parse_adjlist, lines, None).listed
            else:
                found = _read_edges(path, lines)
            edges += [(number, values | direction) for number, values in found]
        elif kind != "*network" or lines:
            raise _error(path, heading, "starts a section that is not read", _ONE_NETWORK)

    # As in GML, distinct labels are the ids.
    names = {key: values["label"] for key, (_, values) in vertices.items()}
    is_named = len(set(names.values()) - {""}) == len(names)
    for key, (_, values) in vertices.items():
        values[KEY] = values.pop("label") if is_named else key
    for number, edge in edges:
        for end in FROM, TO:
            if edge[end] not in vertices:
                raise _error(path, (number, edge[end]), "is no vertex's number", "Correct it.")
            edge[end] = vertices[edge[end]][1][KEY]
    return GraphTables(node_table(str(path), list(vertices.values())), edge_table(str(path), edges))


def _split_sections(path: Path, text: str) -> list[tuple[Line, list[Line]]]:
    sections: list[tuple[Line, list[Line]]] = []
    for number, line in number_lines(text):
        if line.startswith("*"):
            sections.append(((number, line), []))
        elif not line.startswith("%"):
            if _TIMES.search(line):
                raise _error(path, (number, line), "holds only at times", "Export one moment.")
            sections[-1][1].append((number, line))
    return sections


def _read_vertices(path: Path, heading: Line, lines: list[Line]) -> dict[str, Element]:
    """By their numbers. A vertex that has no line is called by its number."""
    if not (found := re.match(r"\S+\s+(\d{1,18})\b", heading[1])):
        raise _error(path, heading, "doesn't count the vertices", _ONE_NETWORK)
    count = int(found[1])
    limits.check_count(str(path), count, limits.NODES, "nodes")
    resources.check_memory(f"Reading {path}", VERTEX_BYTES * count)
    vertices = {str(k): (heading[0], {"label": str(k)}) for k in range(1, count + 1)}
    for number, line in lines:
        key, *rest = line.split(maxsplit=1)
        if key not in vertices or vertices[key][0] != heading[0]:
            remedy = f"Number the vertices from 1 to {count:,}, each once."
            raise _error(path, (number, line), "has a wrong number", remedy)
        vertices[key] = number, _read_vertex(path, (number, line)) if rest else {"label": key}
    return vertices


def _read_vertex(path: Path, line: Line) -> dict[str, Any]:
    # NetworkX takes an apostrophe for a quote, and expects two coordinates before the shape.
    text = _Z_BEFORE_SHAPE.sub(r"\1", _BARE_NAME.sub(r'\1"\2"', line[1]))
    try:
        ((label, values),) = nx.parse_pajek(["*vertices 1", text]).nodes(data=True)
    except ValueError:
        raise _error(path, line, "has an open quote", "Close it.") from None
    names = [name for name in values if name not in ("id", *_DRAWING)] if "x" in values else []
    return {name: values[name] for name in names} | {"label": label}


def _read_edges(path: Path, lines: list[Line]) -> list[Element]:
    for line in lines:
        if not _EDGE.fullmatch(line[1]):  # NetworkX would pass over the line, or its weight.
            remedy = "Write two vertices' numbers, any weight, and then any names with values."
            raise _error(path, line, "is not an edge", remedy)
    graph = nx.parse_pajek(["*vertices 0", "*arcs", *(text for _, text in lines)])
    edges = []
    earlier = Counter[tuple[str, str]]()
    for number, text in lines:
        source, target = text.split()[:2]
        values = graph[source][target][earlier[source, target]]  # Parallel edges count from 0.
        edges.append((number, values | {FROM: source, TO: target}))
        earlier[source, target] += 1
    return edges


def _error(path: Path, line: Line, cause: str, remedy: str) -> InputError:
    return InputError(f"{path}, line {line[0]:,}: {quote(line[1])} {cause}.\n{remedy}")
