"""Telling a graph file's or object's format, and calling its reader."""

from pathlib import Path
from typing import Any

from gcnkit.data.arrays import Arrays
from gcnkit.data.files import as_path, format_of
from gcnkit.data.formats import matrix, node_link, numpy_files
from gcnkit.data.formats.gexf import from_gexf
from gcnkit.data.formats.gml import read_gml
from gcnkit.data.formats.graph_tables import GraphTables
from gcnkit.data.formats.graphml import from_graphml
from gcnkit.data.formats.npz import read_npz
from gcnkit.data.formats.pyg import from_pyg
from gcnkit.data.formats.xml_tree import read_xml
from gcnkit.data.tables.table import Table
from gcnkit.errors import InputError


def open_arrays(source: Any) -> Arrays | None:
    """A graph whose nodes are numbered and whose features are a matrix, if the source is one."""
    if _is_from(source, "torch_geometric"):
        return from_pyg(source)
    path = as_path(source)
    if path is not None and format_of(path) == ".npz" and not numpy_files.is_one_matrix(path):
        return read_npz(path)
    if format_of(path) != ".npz" and (x := numpy_files.as_array(source)) is not None and x.ndim > 2:
        return Arrays(str(path or "the array"), None, x, None)
    return None


def open_graph(source: Any) -> GraphTables | Table | None:
    """The source's tables, or just its edges. None if it is to be read as a table."""
    path, suffix = as_path(source), format_of(source)
    if (array := numpy_files.as_array(source)) is not None:
        return matrix.from_array(str(path or "the adjacency matrix"), array)
    if path is None:
        is_graph = _is_from(source, "networkx") and hasattr(source, "is_directed")
        return node_link.from_networkx(source) if is_graph else None
    return _READERS[suffix](path) if suffix in _READERS else None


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
    ".mtx": matrix.read_matrix_market,
    ".json": node_link.read_node_link,
}
