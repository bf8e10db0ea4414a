"""Joining new nodes and edges to a stored graph."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from gcnkit.data import names
from gcnkit.data.arrays import Arrays, checked_edges, checked_features, label_table
from gcnkit.data.edge_columns import edge_columns
from gcnkit.data.edge_table import UnknownNodes, read_edge_list
from gcnkit.data.extra_features import with_features
from gcnkit.data.features.encoder import Encoder
from gcnkit.data.files import as_list
from gcnkit.data.formats.graph_tables import GraphTables
from gcnkit.data.formats.opening import open_arrays
from gcnkit.data.gather import Gathered, gather
from gcnkit.data.graph import Columns, Edges, Graph, Rows
from gcnkit.data.ids import joined, numbered, positions, read_ids
from gcnkit.data.matrices import stacked
from gcnkit.data.tables.numbers import read_numbers
from gcnkit.data.tables.sources import without_header
from gcnkit.data.tables.table import Table, as_text, mask
from gcnkit.errors import InputError, quoted, warn

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Joined:
    graph: Graph  # The stored nodes and then the new ones, with encoded features and all the edges.
    rows: np.ndarray  # The nodes that were asked about.
    table: Table | None  # Their cells, as far as they were listed.


def join(
    stored: Graph,
    encoder: Encoder,
    nodes: Any,
    edges: Any,
    features: Any,
    given: Columns,
    unknown_nodes: UnknownNodes,
    relabelling: bool = False,
) -> Joined:
    """With ``relabelling``, ``nodes`` may instead list stored nodes, and no others."""
    ids, all_edges, x = stored.ids, stored.edges, stored._matrix[:0]
    nodes, name = as_list(nodes), "the model"
    if features is not None and not nodes:
        raise InputError("--features describes new nodes.\nName their table too.")
    arrays = open_arrays(nodes[0]) if len(nodes) == 1 else None
    found = gather([] if arrays else nodes, as_list(edges), given)
    if any(graph.numbered for graph in found.graphs):
        raise InputError("A matrix doesn't say which nodes it joins.\nList the new edges by id.")
    qualify = _has_id_spaces(stored.ids, found.id_spaces)
    asked, cells = None, None
    if nodes and arrays is None:
        new_ids, cells = _listed(stored, found, given, qualify)
        if relabelling and len(new_ids) and (at := positions(new_ids, ids)).min() >= 0:
            log.info(f"{cells.name} lists stored nodes, so only its labels are read.")
            asked = at
        else:
            new_ids, cells = _only_new(stored, encoder, new_ids, cells, not found.tables)
            labels = given.label or stored.columns.label
            rows, name = _feature_rows(stored, encoder, cells, labels, features), cells.name
    elif arrays is not None:
        new_ids, rows, more = _from_arrays(stored, arrays)
        all_edges, name = all_edges + more, arrays.name
        if relabelling and arrays.y is not None and arrays.y.shape[:1] == (len(new_ids),):
            cells = label_table(name, arrays.y)
    if nodes and asked is None:
        if features is not None:
            rows = with_features(rows, new_ids, features, len(new_ids))
        x = stacked(x, encoder.encode(rows, len(new_ids), name))
        ids, name = joined(ids, new_ids), f"{name} or the model"

    if found.links:
        table = found.edge_table(ids, given, qualify)
        weighted = stored.edges.weight is not None
        columns = edge_columns(table, ids, given, stored.columns, find_weight=weighted)
        log.info(f"Columns: {columns}.")
        listed = read_edge_list(table, columns, stored.edges.directed)
        more, strangers = listed.among(ids, name, unknown_nodes)
        all_edges += _matching_weights(stored, more, table.name)
        if len(strangers):
            ids, x = joined(ids, strangers), stacked(x, encoder.blanks(len(strangers)))

    linked = np.zeros(len(ids), bool)
    added = all_edges.select(slice(len(stored.edges.source), None))
    linked[added.source] = linked[added.target] = True
    if alone := int(np.count_nonzero(~linked[stored.num_nodes :])):
        warn(
            f"{alone:,} of the new nodes have no edges, and are scored from their own features "
            "alone. Pass their edges with --edges."
        )
    graph = replace(stored, ids=ids, edges=all_edges, features=Rows(matrix=x), base=stored)
    graph = replace(graph, labels=None, split=None)
    asked = np.arange(stored.num_nodes if nodes else 0, len(ids)) if asked is None else asked
    return Joined(graph, asked, cells)


def _has_id_spaces(ids: pa.ChunkedArray, spaces: set[str]) -> bool:
    starts = tuple(f"{space}:" for space in spaces)
    return bool(starts) and any(key.startswith(starts) for key in as_text(ids).to_pylist())


def _listed(
    stored: Graph, found: Gathered, given: Columns, qualify: bool
) -> tuple[pa.ChunkedArray, Table]:
    table, usual = found.node_table(qualify), stored.columns.id or "id"
    if table is None:
        raise InputError("The new nodes are given as a list of edges.\nName that with --edges.")
    if usual.isdecimal() and not table.find(usual, *names.IDS):
        table = without_header(table, "node")
    column = table.choose(given.id, "--id", [usual, *names.IDS])
    column = column or table.require(usual, "for the ids; --id names another")
    ids = read_ids(table, column)
    if not found.tables and column != names.KEY:
        found.links[:] = [_renamed(link, table[names.KEY], ids) for link in found.links]
    return ids, table.without([column, table.find(names.KEY)])


def _only_new(
    stored: Graph, encoder: Encoder, ids: pa.ChunkedArray, table: Table, is_graph_file: bool
) -> tuple[pa.ChunkedArray, Table]:
    clash = positions(ids, stored.ids) >= 0
    if is_graph_file:
        # A graph file must list the stored nodes that its edges lead to, if only by their ids.
        used = filter(None, (table.find(column.name) for column in encoder.columns))
        keep = ~np.all([clash, *(mask(table[c].is_null()) for c in used)], axis=0)
        table, ids, clash = table.filter(keep), ids.filter(keep), clash[keep]
    if clash.any():
        raise table.error(
            clash,
            f"the id {quoted(ids[int(clash.argmax())])} is in the model already",
            "List only new nodes. To score the stored ones, predict without a node table.",
        )
    return ids, table


def _feature_rows(
    stored: Graph, encoder: Encoder, table: Table, labels: Sequence[str], features: Any
) -> Rows:
    if encoder.matrix_width and not encoder.columns and features is None:
        roles = *labels, stored.columns.split, stored.columns.split_by
        table = table.without([table.find(name or "") for name in roles])
        return Rows(matrix=_as_matrix(table, encoder.matrix_width))
    return Rows(table)


def _renamed(
    link: Table | GraphTables, keys: pa.ChunkedArray, ids: pa.ChunkedArray
) -> Table | GraphTables:
    """A graph file's edges refer to its own keys, whichever attribute holds the ids."""
    if isinstance(link, Table):
        return link
    edges = link.edges
    for end in names.FROM, names.TO:
        rows = positions(edges[end], keys)
        edges = edges.with_column(end, ids.take(pa.array(rows, mask=rows < 0)))
    return replace(link, edges=edges)


def _as_matrix(table: Table, width: int) -> np.ndarray:
    if len(table.columns) != width:
        raise InputError(
            f"{table.name} has {len(table.columns):,} columns beside the id, but the model was "
            f"trained on a matrix of {width:,}.\nGive those, in the same order, or pass --features."
        )
    remedy = "The model was trained on a matrix, so every cell needs a number."
    x = np.column_stack([read_numbers(table, column, remedy) for column in table.columns])
    if (blank := np.isnan(x).any(axis=1)).any():
        raise table.error(blank, "a feature is blank", remedy)
    return x.astype(np.float32)


def _from_arrays(stored: Graph, arrays: Arrays) -> tuple[pa.ChunkedArray, Rows, Edges]:
    """New rows of ``x``, which are numbered on from the stored nodes, and their edges."""
    name, first = arrays.name, stored.num_nodes
    if arrays.x is None or stored.columns.id is not None:
        raise InputError(
            f"{name} can add nodes only to a model of numbered nodes, and needs their features, x."
            "\nGive the new nodes as a table, and any matrix with --features."
        )
    x = checked_features(name, arrays.x)
    pairs = np.zeros(0) if arrays.edges is None else arrays.edges
    edges, count = checked_edges(name, pairs, arrays.weight, first + x.shape[0])
    if pairs.size and pairs.max() < first:
        raise InputError(
            f"{name}: no edge touches a new node.\n"
            f"Number the new nodes from {first:,}, after the stored ones."
        )
    return numbered(first, count), Rows(matrix=x), _matching_weights(stored, edges, name)


def _matching_weights(stored: Graph, more: Edges, name: str) -> Edges:
    if stored.edges.weight is None and more.weight is not None:
        raise InputError(f"{name} has weights, but the model's edges have none.\nLeave them out.")
    if stored.edges.weight is not None and more.weight is None and len(more.source):
        raise InputError(
            f"{name} has no column {quoted(stored.columns.weight or 'weight')}, but the model's "
            "edges have weights.\nAdd it, or name it with --weight."
        )
    if more.weight is not None and (again := more.among(stored.edges).sum()):
        warn(
            f"{name}: {again:,} edges are stored already, and their weights add up. "
            "List only new ones."
        )
    return more
