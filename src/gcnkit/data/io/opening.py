"""Telling a graph file's or object's format, and calling its reader."""

import re
from pathlib import Path
from typing import Any

from gcnkit.data.assembly.arrays import Arrays
from gcnkit.data.cells.table import Table
from gcnkit.data.io.array_files import matrix, numpy_files
from gcnkit.data.io.array_files.matrix_market import read_matrix_market
from gcnkit.data.io.array_files.npz import read_npz
from gcnkit.data.io.array_files.pyg import from_pyg, holds_graphs
from gcnkit.data.io.files import as_path, format_of, read_start, read_text
from gcnkit.data.io.graph_files import node_link
from gcnkit.data.io.graph_files.gexf import from_gexf
from gcnkit.data.io.graph_files.gml import read_gml
from gcnkit.data.io.graph_files.graph_tables import GraphTables
from gcnkit.data.io.graph_files.graphml import from_graphml
from gcnkit.data.io.graph_files.networkx_graphs import from_networkx
from gcnkit.data.io.graph_files.xml_tree import read_xml
from gcnkit.data.io.tables.records import OBJECT_ROOM
from gcnkit.errors import InputError

START_BYTES = 2**17  # More than the longest line of an edge list.
_PAJEK = re.compile(r"(?:\s*+%.*+)*+\s*+\*(network|vertices)\b", re.IGNORECASE)
_ADJACENCY_LIST = re.compile(r"#.*\n# GMT ")  # NetworkX's header.
_EDGE_LIST = re.compile(r"(?:\s*+#.*+(?<!\}))*+\s*+[^{\r\n]+[ \t,;|]\{('.*)?\}[ \t]*([\r\n]|$)")


def open_arrays(source: Any) -> Arrays | None:
    """A graph whose nodes are numbered and whose features are a matrix, if the source is one."""
    if is_pyg(source):
        return None if holds_graphs(source) else from_pyg(source)
    path = as_path(source)
    if path is not None and format_of(path) == ".npz" and not numpy_files.is_one_matrix(path):
        return read_npz(path)
    if format_of(path) != ".npz" and (x := numpy_files.as_array(source)) is not None and x.ndim > 2:
        return Arrays(str(path or "the array"), None, x, None, borrowed=path is None)
    return None


def open_graph(source: Any) -> GraphTables | Table | None:
    """The source's tables, or just its edges. None if it is to be read as a table."""
    path = as_path(source)
    suffix = format_of(source)
    if (array := numpy_files.as_array(source)) is not None:
        return matrix.from_array(str(path or "the adjacency matrix"), array)
    if path is None:
        return from_networkx(source) if is_networkx(source) else None
    return _READERS[suffix](path) if suffix in _READERS else _open_text_graph(path)


def is_networkx(source: Any) -> bool:
    return _is_from(source, "networkx") and hasattr(source, "is_directed")


def is_pyg(source: Any) -> bool:
    return _is_from(source, "torch_geometric")


def _open_text_graph(path: Path) -> GraphTables | Table | None:
    """The formats of lines have no fixed suffixes, so they are known by their first lines."""
    if not path.is_file():  # A pipe can be read only once.
        return None
    start = read_start(path, START_BYTES).decode("utf-8-sig", errors="replace")
    is_pajek, is_edge_list = _PAJEK.match(start), _EDGE_LIST.match(start)
    is_adjacency_list = format_of(path) == ".adjlist" or _ADJACENCY_LIST.match(start)
    if not (is_pajek or is_edge_list or is_adjacency_list):
        return None
    text = read_text(path, 2 * OBJECT_ROOM)
    # Imported late, as they bring NetworkX.
    from gcnkit.data.io.graph_files import networkx_text, pajek

    if is_pajek:
        return pajek.read_pajek(path, text)
    if is_edge_list:
        return networkx_text.read_edge_list(path, text)
    return networkx_text.read_adjacency_list(path, text)


def _read_xml_graph(path: Path) -> GraphTables:
    root = read_xml(path)
    if root.tag not in ("graphml", "gexf"):
        raise InputError(f"{path} is neither GraphML nor GEXF.\nExport it as one of those.")
    return (from_graphml if root.tag == "graphml" else from_gexf)(path, root)


def _is_from(source: Any, package: str) -> bool:
    return any(kind.__module__.startswith(f"{package}.") for kind in type(source).__mro__)


_READERS = {
    **dict.fromkeys([".graphml", ".gexf", ".xml"], _read_xml_graph),
    ".gml": read_gml,
    ".mtx": read_matrix_market,
    ".json": node_link.read_node_link,
}
