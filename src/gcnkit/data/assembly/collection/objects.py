"""A list of PyG or NetworkX graphs, as the tables of a collection."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from gcnkit.data.assembly.arrays import Arrays, validate_edges, validate_features
from gcnkit.data.cells.table import Part, Table
from gcnkit.data.io.array_files.pyg import holds_graphs, name_unused, take_arrays
from gcnkit.data.io.graph_files.graph_tables import node_table
from gcnkit.data.io.graph_files.networkx_graphs import from_objects, list_elements
from gcnkit.data.io.opening import is_networkx, is_pyg
from gcnkit.data.matrices import Matrix, concat_dense
from gcnkit.data.records.columns import Columns
from gcnkit.data.schema import names
from gcnkit.errors import InputError, quote_all
from gcnkit.kernels.segments import ranges

log = logging.getLogger(__name__)

NAME = "the list of graphs"
GRAPH = "~graph"  # The column of each graph's place in the list.
_USUAL_LABELS = "label", "class", "target", "y"


@dataclass(frozen=True, eq=False)
class Objects:
    nodes: Table
    graphs: Table
    edges: Table
    x: Matrix | None = None
    y: np.ndarray | None = None
    label: Sequence[str] = ()  # Columns of ``graphs``.


def are_objects(sources: list[Any]) -> bool:
    return bool(sources) and (all(map(is_pyg, sources)) or all(map(is_networkx, sources)))


def are_separate(sources: list[Any], given: Columns, y: np.ndarray | None) -> bool:
    """Whether these objects are a collection. NetworkX graphs may also be the parts of one."""
    if is_pyg(sources[0]):
        return len(sources) > 1 or holds_graphs(sources[0])
    if len(sources) == 1:
        return False
    has_labels = y is not None or bool(_find_labels(sources, given))
    return has_labels or len(set().union(*sources)) < sum(map(len, sources))


def read_objects(sources: list[Any], given: Columns) -> Objects:
    if is_networkx(sources[0]):
        return _from_networkx(sources, given)
    graphs: list[Any] = []
    for source in sources:
        if hasattr(type(source), "to_data_list"):
            graphs += source.to_data_list()
        else:
            graphs += list(source) if holds_graphs(source) else [source]
    if not graphs:
        raise InputError("The data set holds no graphs.\nPass one that does.")
    return _from_pyg([take_arrays(data, f"{NAME}, graph {k:,}") for k, data in enumerate(graphs)])


def _from_networkx(graphs: list[Any], given: Columns) -> Objects:
    label = _find_labels(graphs, given)
    held = list(dict.fromkeys(key for graph in graphs for key in graph.graph))
    # Any other attribute of a whole graph may be another target, so it is no feature.
    used = [key for key in held if key in (*label, given.split or "split", given.split_by)]
    if unused := [str(key) for key in held if key not in used]:
        log.info(f"Attributes of whole graphs that are not used: {quote_all(unused)}.")
    nodes = []
    edges = []
    heads = []
    for k, graph in enumerate(graphs):
        own_nodes, own_edges = list_elements(graph)
        for node in own_nodes:
            renamed = {f"node {key}" if key in used else key: node[key] for key in node}
            nodes.append(renamed | {GRAPH: k})
        edges += [edge | {GRAPH: k} for edge in own_edges]
        heads.append((k, {key: graph.graph.get(key) for key in used} | {GRAPH: k}))
    tables = from_objects(NAME, nodes, edges)
    edge_table = tables.edges if edges else tables.edges.with_column(GRAPH, pa.nulls(0, pa.int64()))
    head_table = node_table(NAME, heads, "graph").without([names.KEY])
    return Objects(tables.nodes, head_table, edge_table, label=label)


def _find_labels(graphs: list[Any], given: Columns) -> list[str]:
    """Among the attributes of whole graphs."""
    held = {key for graph in graphs for key in graph.graph}
    found = [name for name in given.label or _USUAL_LABELS if name in held]
    return found if given.label else found[:1]


def _from_pyg(graphs: list[Arrays]) -> Objects:
    _check_alike(graphs)
    unused = (key for graph in graphs for key in (*graph.unused, *graph.unused_of_edges))
    name_unused(NAME, list(dict.fromkeys(unused)))
    edges, sizes = [], []
    for graph in graphs:
        pairs = np.zeros(0) if graph.edges is None else graph.edges
        own, count = validate_edges(graph.name, pairs, graph.weight, graph.count)
        if graph.x is not None and graph.x.shape[0] != count:
            raise InputError(
                f"{graph.name} has {graph.x.shape[0]:,} rows of x for {count:,} nodes.\n"
                "Give each node one."
            )
        edges.append(own)
        sizes.append(count)
    numbers = np.arange(len(graphs))
    nodes = {GRAPH: numbers.repeat(sizes), names.KEY: ranges(0 * numbers, np.array(sizes))}
    links = {
        GRAPH: numbers.repeat([len(own.source) for own in edges]),
        names.FROM: np.concatenate([own.source for own in edges]),
        names.TO: np.concatenate([own.target for own in edges]),
    }
    if weights := [own.weight for own in edges if own.weight is not None]:
        links["weight"] = np.concatenate(weights)
    labels = [np.ravel(graph.y) for graph in graphs if graph.y is not None]
    return Objects(
        _table(nodes, "node"),
        _table({GRAPH: numbers}, "graph"),
        _table(links, "edge"),
        _stack_features(graphs),
        np.array(labels) if labels else None,
    )


def _check_alike(graphs: list[Arrays]) -> None:
    per_node = all(graph.y is not None and graph.y.shape[:1] == (graph.count,) for graph in graphs)
    if any(graph.parts for graph in graphs) or (per_node and any(g.count != 1 for g in graphs)):
        raise InputError(
            "These graphs have a label or a split for each node, but in a list each graph has one."
            "\nGive y the shape (1, labels). To predict the nodes' labels, pass one Data object, "
            "such as dataset[0]."
        )
    first = _describe(graphs[0])
    for graph in graphs:
        if (own := _describe(graph)) != first:
            raise InputError(
                f"{graph.name} has {own}, but graph 0 has {first}.\nGive all graphs the same."
            )


def _describe(graph: Arrays) -> str:
    features = 0 if graph.x is None else np.prod(graph.x.shape[1:], dtype=int)
    labels = 0 if graph.y is None else graph.y.size
    weights = "no edge_weight" if graph.weight is None else "edge_weight"
    return f"{features:,} features in x, {labels:,} values in y and {weights}"


def _stack_features(graphs: list[Arrays]) -> Matrix | None:
    blocks = [
        validate_features(graph.name, graph.x.reshape(graph.x.shape[0], -1), borrowed=False)
        for graph in graphs
        if graph.x is not None and graph.x.shape[0]
    ]
    if any(map(sp.issparse, blocks)):
        return sp.csr_array(sp.vstack(list(map(sp.csr_array, blocks))))
    return concat_dense(blocks, axis=0) if blocks else None


def _table(cells: dict[str, np.ndarray], unit: str) -> Table:
    return Table(pa.table(cells), (Part(NAME, np.arange(len(cells[GRAPH])), unit),))
