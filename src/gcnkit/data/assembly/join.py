"""Joining new nodes and edges to a stored graph."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from gcnkit.data.assembly.arrays import (
    Arrays,
    array_graph,
    label_table,
    validate_edges,
    validate_features,
)
from gcnkit.data.assembly.edge_table import EdgeList, UnknownNodes, read_edge_list
from gcnkit.data.assembly.extra_features import with_features
from gcnkit.data.assembly.new_edges import add_edges
from gcnkit.data.assembly.new_features import feature_rows
from gcnkit.data.assembly.updating import update_stored_nodes
from gcnkit.data.cells.ids import concat_ids, number_ids, positions, read_ids
from gcnkit.data.cells.table import Table, as_text, mask
from gcnkit.data.datasets import (
    Dataset,
    LinkDataset,
    SingleGraphDataset,
)
from gcnkit.data.features.edges import encode_new_edges
from gcnkit.data.features.encoder import Encoder
from gcnkit.data.io.files import as_list
from gcnkit.data.io.folders import open_graph_sources
from gcnkit.data.io.gather import Gathered, gather
from gcnkit.data.io.graph_files.graph_tables import GraphTables
from gcnkit.data.io.tables.sources import without_header
from gcnkit.data.matrices import stack_rows
from gcnkit.data.options import Options
from gcnkit.data.records.columns import Columns, Rows
from gcnkit.data.records.edges import Edges
from gcnkit.data.schema import names
from gcnkit.data.schema.edge_columns import edge_columns
from gcnkit.data.schema.node_columns import without_totals
from gcnkit.data.schema.non_links import LINK, link_label, link_states
from gcnkit.data.schema.sides import keep_apart, prefix_new_ids, undescribed_ids
from gcnkit.data.schema.time_columns import read_new_times, read_times
from gcnkit.errors import InputError, quote, warn

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Joined:
    dataset: Dataset  # The stored nodes and then the new ones, or new members. It is encoded.
    rows: np.ndarray  # The nodes that were asked about.
    table: Table | None  # Their cells, as far as they were listed.


def join(
    stored: SingleGraphDataset,
    encoder: Encoder,
    nodes: Any,
    edges: Any,
    features: Any,
    given: Columns,
    unknown_nodes: UnknownNodes,
    relabelling: bool = False,
    is_excerpt: bool = False,
) -> Joined:
    """With ``relabelling``, ``nodes`` may instead list stored nodes, and no others.

    If ``stored`` is empty, the new graph takes its place, unless it is an excerpt of a larger one.
    """
    ids = stored.ids
    all_edges = stored.edges
    x = stored.feature_matrix[:0]
    of_edges = stored.edge_features
    nodes = as_list(nodes)
    name = "the model"
    if features is not None and not nodes:
        raise InputError("--features describes new nodes.\nName their table too.")
    is_whole = not (len(ids) or is_excerpt)
    arrays, nodes, edges = open_graph_sources(nodes, as_list(edges), is_whole)
    found = gather([] if arrays else nodes, edges, given)
    if is_whole and not (arrays or found.tables or found.graphs):
        nodes, unknown_nodes = [], _allow_edges_alone(encoder)
    if is_whole and not (arrays or found.links):
        raise InputError("The graph has no edges.\nName its edge table with --edges.")
    if not is_whole and any(graph.numbered for graph in found.graphs):
        raise InputError("A matrix doesn't say which nodes it joins.\nList the new edges by id.")
    qualify = _has_id_spaces(stored.ids, found.id_spaces)
    asked, cells = None, None
    labels = given.label or stored.columns.label
    if nodes and arrays is None:
        new_ids, cells = _read_new_nodes(stored, found, given, qualify)
        cells = cells.with_conventions(encoder.conventions)
        if relabelling and len(new_ids) and (at := positions(new_ids, ids)).min() >= 0:
            asked = at
            stored = update_stored_nodes(stored, encoder, at, cells, labels, features)
        else:
            new_ids, cells = _only_new(stored, encoder, new_ids, cells, not found.tables)
            rows = feature_rows(stored, encoder, cells, labels, features)
            name = cells.name
    elif arrays is not None:
        new_ids, rows, more = _from_arrays(stored, arrays)
        name = arrays.name
        if encoder.edge_columns and len(more.source):
            encode_new_edges(encoder, None, name)
        all_edges = add_edges(stored, all_edges, more, len(ids) + len(new_ids), name)
        if relabelling and arrays.y is not None and arrays.y.shape[:1] == (len(new_ids),):
            cells = label_table(name, arrays.y)
    new_times = np.zeros(0)
    if nodes and asked is None:
        if features is not None:
            rows = with_features(rows, new_ids, features, len(new_ids))
        x = stack_rows(x, encoder.encode(rows, len(new_ids), name))
        ids = concat_ids(ids, new_ids)
        name = name if is_whole else f"{name} or the model"
        if stored.examples.time:
            new_times = read_new_times(stored.examples.time, cells, len(new_ids))
    described = np.arange(stored.num_nodes if nodes else 0, len(ids))

    if found.links:
        table = found.edge_table(ids, given, qualify).with_conventions(encoder.conventions)
        listed = _edge_list(stored, table, ids, given)
        if of_edges.matrix is not None:
            listed = listed.with_rows(first=of_edges.matrix.shape[0])
            new_rows = encode_new_edges(encoder, table, table.name)
            of_edges = Rows(matrix=stack_rows(of_edges.matrix, new_rows))
        undescribed = undescribed_ids(listed, stored.sides, ids)
        ids = concat_ids(ids, undescribed) if len(undescribed) else ids
        more, strangers = listed.among(ids, name, unknown_nodes)
        if isinstance(stored, LinkDataset):
            listed_rows = listed.rows_among(ids, unknown_nodes)
            is_link = link_states(listed, link_label(table, ()))[listed_rows] == LINK
            more = more.select(is_link)
            stored = _with_edge_times(stored, table, listed_rows[is_link]) if is_whole else stored
        described = np.append(described, len(ids) + np.arange(len(strangers)))
        ids = concat_ids(ids, strangers) if len(strangers) else ids
        all_edges = add_edges(stored, all_edges, more, len(ids), table.name)
        if added := len(undescribed) + len(strangers):
            x = stack_rows(x, encoder.blanks(added))
        # As in training, the other side's nodes have no time. A stranger is taken to be new.
        new_times = np.concatenate(
            [new_times, [np.nan] * len(undescribed), [np.inf] * len(strangers)]
        )

    graph = replace(stored.extend(ids, all_edges, x, new_times), edge_features=of_edges)
    if is_whole:
        graph = replace(graph, name=name, base=None)
        _check_sides(graph)
    else:
        _warn_of_lone_nodes(stored, all_edges, len(ids))
    return Joined(graph, described if asked is None else asked, cells)


def _allow_edges_alone(encoder: Encoder) -> UnknownNodes:
    if encoder.columns or encoder.matrix_width:
        raise InputError("The model was trained on the nodes' features.\nName their table too.")
    return "add"


def _with_edge_times(stored: LinkDataset, table: Table, rows: np.ndarray) -> LinkDataset:
    if stored.edge_times is None:
        return stored
    column = table.require(str(stored.columns.split_by), "which says how recent a link is")
    times = read_times(table, column)
    return stored if times is None else replace(stored, edge_times=times.values[rows])


def _check_sides(graph: SingleGraphDataset) -> None:
    if isinstance(graph, LinkDataset) and graph.has_sides and graph.side_masks is None:
        raise InputError(
            "Some nodes are both a source and a target, but the model's links all run from one "
            "side to the other.\nList each edge from the sources' side, with distinct ids."
        )


def _edge_list(
    stored: SingleGraphDataset, table: Table, ids: pa.ChunkedArray, given: Columns
) -> EdgeList:
    ends = table.without([link_label(table, ())]) if isinstance(stored, LinkDataset) else table
    columns = edge_columns(ends, ids, given, stored.columns, stored.edges.weight is not None)
    log.info(f"Columns: {columns}.")
    return keep_apart(read_edge_list(table, columns, stored.edges.directed), stored.sides)


def _warn_of_lone_nodes(stored: SingleGraphDataset, edges: Edges, count: int) -> None:
    linked = np.zeros(count, bool)
    added = edges.select(slice(len(stored.edges.source), None))
    linked[added.source] = linked[added.target] = True
    if alone := int(np.count_nonzero(~linked[stored.num_nodes :])):
        warn(
            f"{alone:,} of the new nodes have no edges, and are scored from their own features "
            "alone. Pass their edges with --edges."
        )


def _has_id_spaces(ids: pa.ChunkedArray, spaces: set[str]) -> bool:
    starts = tuple(f"{space}:" for space in spaces)
    return bool(starts) and any(key.startswith(starts) for key in as_text(ids).to_pylist())


def _read_new_nodes(
    stored: SingleGraphDataset, found: Gathered, given: Columns, qualify: bool
) -> tuple[pa.ChunkedArray, Table]:
    table = found.node_table(qualify)
    usual = stored.columns.id or "id"
    if table is None:
        raise InputError("The new nodes are given as a list of edges.\nName that with --edges.")
    if usual.isdecimal() and not table.find(usual, *names.IDS):
        table = without_header(table, "node")
    ends = [prefix[:-1] for prefix in vars(stored.sides).values() if prefix] if stored.sides else []
    column = table.choose(given.id, "--id", [usual, *names.IDS, *ends])
    column = column or table.require(usual, "for the ids; --id names another")
    table = without_totals(table, column, None)
    ids = prefix_new_ids(read_ids(table, column), stored.sides, table, column)
    if not found.tables and column != names.KEY:
        found.links[:] = [_rename_ends(link, table[names.KEY], ids) for link in found.links]
    return ids, table.without([column, table.find(names.KEY)])


def _only_new(
    stored: SingleGraphDataset,
    encoder: Encoder,
    ids: pa.ChunkedArray,
    table: Table,
    is_graph_file: bool,
) -> tuple[pa.ChunkedArray, Table]:
    clash = positions(ids, stored.ids) >= 0
    if is_graph_file:
        # A graph file must list the stored nodes that its edges lead to, if only by their ids.
        used = filter(None, (table.find(column.name) for column in encoder.columns))
        keep = ~np.all([clash, *(mask(table[c].is_null()) for c in used)], axis=0)
        table = table.filter(keep)
        ids = ids.filter(keep)
        clash = clash[keep]
    if clash.any():
        raise table.error(
            clash,
            f"the id {quote(ids[int(clash.argmax())])} is in the model already",
            "List only new nodes. To score the stored ones, predict without a node table.",
        )
    return ids, table


def _rename_ends(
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


def _count_labels(arrays: Arrays) -> int | None:
    return None if arrays.y is None or not arrays.y.ndim else len(arrays.y)


def _from_arrays(stored: SingleGraphDataset, arrays: Arrays) -> tuple[pa.ChunkedArray, Rows, Edges]:
    """New rows of ``x``, which are numbered on from the stored nodes, and their edges."""
    name, first = arrays.name, stored.num_nodes
    if not first:
        whole = array_graph(
            replace(arrays, y=None, parts={}, count=arrays.count or _count_labels(arrays)),
            Options(Columns(), directed=stored.edges.directed),
        )
        return whole.ids, whole.features, whole.edges
    if arrays.x is None or stored.columns.id is not None:
        raise InputError(
            f"{name} can add nodes only to a model of numbered nodes, and needs their features, x."
            "\nGive the new nodes as a table, and any matrix with --features."
        )
    x = validate_features(name, arrays.x)
    pairs = np.zeros(0) if arrays.edges is None else arrays.edges
    edges, count = validate_edges(name, pairs, arrays.weight, first + x.shape[0])
    if pairs.size and pairs.max() < first:
        raise InputError(
            f"{name}: no edge touches a new node.\n"
            f"Number the new nodes from {first:,}, after the stored ones."
        )
    return number_ids(first, count), Rows(matrix=x), edges
