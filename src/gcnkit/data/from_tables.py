"""A node table and an edge table as a `Graph`."""

import logging
from dataclasses import replace

import pyarrow as pa

from gcnkit.data import limits, names
from gcnkit.data.edge_columns import edge_columns, edge_roles
from gcnkit.data.edge_table import EdgeList, read_edge_list
from gcnkit.data.extra_features import with_features
from gcnkit.data.gather import Gathered
from gcnkit.data.graph import Columns, Graph, Rows
from gcnkit.data.holdout import read_groups
from gcnkit.data.ids import as_keys, in_natural_order, joined, numbered, positions, read_ids
from gcnkit.data.label_columns import read_labels
from gcnkit.data.node_columns import confirm_ids, could_be_ids, with_label_and_split, without_totals
from gcnkit.data.options import Options
from gcnkit.data.split import names_parts, split_from_column
from gcnkit.data.tables.databases import names_the_id
from gcnkit.data.tables.sources import without_header
from gcnkit.data.tables.table import Table
from gcnkit.errors import InputError

log = logging.getLogger(__name__)


def table_graph(found: Gathered, options: Options) -> Graph:
    nodes = found.node_table(qualify=len(found.id_spaces) > 1)
    if nodes is None:
        return _edge_graph(found, options)
    if not len(nodes):
        raise InputError(f"{nodes.name} has no rows.\nGive it a row for each node.")
    if not found.links:
        raise InputError(
            f"{nodes.name} is read as a node table, and there are no edges.\n"
            "Name the edge table with --edges."
        )
    given = options.given
    if given.id and any(names_the_id(table, given.id) for table in found.tables):
        options = replace(options, given=(given := replace(given, id=None)))
    if any(name and name.isdecimal() and not nodes.find(name) for name in (given.id, *given.label)):
        nodes = without_header(nodes, "node")
    nodes, id_column, keys, listed = _keys_and_edges(nodes, found, options)
    nodes = nodes.following(options.conventions)
    edges, strangers = listed.among(keys, nodes.name, options.unknown_nodes)
    id_column, key_column = nodes.choose(given.id, "--id", ()) or id_column, id_column
    ids = keys if id_column == key_column else read_ids(nodes, id_column)
    count = len(nodes)
    if len(strangers):
        ids, nodes = joined(ids, strangers), nodes.with_blank_rows(len(strangers))
    limits.check_count(nodes.name, len(ids), limits.NODES, "nodes")

    ignored = [column for column in map(nodes.find, options.ignore) if column]
    columns = replace(listed.columns, id=id_column)
    for_links = options.task == "link"
    asked = Columns(label=given.label) if for_links else given
    columns = with_label_and_split(columns, nodes, asked, [key_column, *ignored])
    if for_links:  # The node vectors owe nothing to the labels, so those can be tested on them.
        ignored += [*columns.label, *filter(None, [columns.split])]
        columns = replace(columns, label=(), split=None)
    split, split_by = columns.split, columns.split_by
    roles = dict.fromkeys(ignored, "ignored") | {key_column: "key", id_column: "id"}
    roles |= {split: "ignored" if split_by else "split"} if split else {}
    roles |= ({split_by: "split by"} if split_by else {}) | dict.fromkeys(columns.label, "label")
    if split_by:
        columns = replace(columns, split=None)
    rows = Rows(nodes.without(list(roles)))
    if options.features is not None:
        rows = with_features(rows, ids, options.features, count)
    graph = Graph(
        name=nodes.name,
        ids=ids,
        edges=edges,
        features=rows,
        labels=read_labels(nodes, list(columns.label), options.label_task)
        if columns.label
        else None,
        split=split_from_column(nodes, columns.split) if columns.split else None,
        groups=read_groups(nodes, split_by) if split_by else None,
        columns=columns,
        node_roles={column: roles.get(column, "") for column in nodes.columns},
    )
    return _finished(graph, listed, keys, options)


def _finished(graph: Graph, listed: EdgeList, keys: pa.ChunkedArray, options: Options) -> Graph:
    """With the edge columns' roles. For links, the edges are what is split."""
    table, given, roles = listed.table, options.given, {}
    if options.task == "link":
        by = table.choose(given.split_by, "--split-by", ())
        split = table.choose(given.split, "--split", ())
        if not (by or split) and (usual := table.find("split")) and names_parts(table, usual):
            split = usual
        graph = replace(
            graph, for_links=True, columns=replace(graph.columns, split=split, split_by=by)
        )
        if by:
            groups, roles = read_groups(table, by), {by: "split by"}
            rows = listed.rows_among(keys, options.unknown_nodes)
            graph = replace(graph, groups=replace(groups, keys=groups.keys[rows]))
        elif split:
            rows, roles = listed.rows_among(keys, options.unknown_nodes), {split: "split"}
            graph = replace(graph, split=split_from_column(table, split)[rows])
    log.info(f"Columns: {graph.columns}.")
    return replace(graph, edge_roles=edge_roles(table.without(list(roles)), graph.columns) | roles)


def _keys_and_edges(
    nodes: Table, found: Gathered, options: Options
) -> tuple[Table, str, pa.ChunkedArray, EdgeList]:
    """The table, its column that the edges refer to, that column's cells, and the edges."""
    # In an export the edges refer to its own keys, and --id only says what to call the nodes.
    own = nodes.find(names.KEY, ":id")
    chosen = nodes.choose(options.given.id, "--id", names.IDS)
    column = own or chosen or nodes.columns[0]
    unnamed = nodes.index
    if unnamed is None and any(graph.numbered for graph in found.graphs):
        unnamed = numbered(0, len(nodes))
    if chosen is None and unnamed is not None:
        is_label = column == nodes.find(*options.given.label, *names.LABELS)
        if is_label or not could_be_ids(nodes, column):
            return _keys_and_edges(nodes.with_column(names.KEY, unnamed), found, options)
    listed = _edge_list(found, nodes, as_keys(nodes[column]), options)
    if chosen is None and unnamed is not None and not found.graphs:
        fits = [(listed.positions(keys) >= 0).sum() for keys in (as_keys(nodes[column]), unnamed)]
        if fits[1] > fits[0]:
            return _keys_and_edges(nodes.with_column(names.KEY, unnamed), found, options)
    if chosen is None and (positions(pa.chunked_array([[column]]), listed.names) >= 0).all():
        whole = without_header(nodes, "node")  # That column's name is a node.
        if whole is not nodes:
            return _keys_and_edges(whole, found, options)
    if options.given.id is None:
        confirm_ids(nodes, column, chosen is not None, listed)
    elif column != chosen and chosen is not None:
        fits = [(listed.positions(as_keys(nodes[c])) >= 0).sum() for c in (column, chosen)]
        column = chosen if fits[1] > fits[0] else column
    nodes = without_totals(nodes, column, listed)
    return nodes, column, read_ids(nodes, column), listed


def _edge_list(
    found: Gathered, nodes: Table | None, ids: pa.ChunkedArray | None, options: Options
) -> EdgeList:
    table = found.edge_table(ids, options.given, qualify=len(found.id_spaces) > 1)
    for name in options.ignore:
        if nodes is None or not nodes.find(name):
            holder = table if nodes is None or table.find(name) else nodes
            table = table.without([holder.require(name, "named by --ignore")])
    parts = options.given.split or "split", options.given.split_by or ""
    ends = table.without([table.find(name) for name in parts]) if options.task == "link" else table
    columns = edge_columns(ends, ids, options.given, Columns(), find_weight=True)
    return read_edge_list(table.following(options.conventions), columns, options.directed)


def _edge_graph(found: Gathered, options: Options) -> Graph:
    """A graph of the nodes that the edges name, in sorted order, without labels."""
    listed, given = _edge_list(found, None, None, options), options.given
    name = listed.table.name
    if given.id or given.label or (options.task != "link" and (given.split or given.split_by)):
        raise InputError(
            f"--id, --label and --split name node columns, but {name} is a list of edges.\n"
            "Give a node table, and name the edges with --edges."
        )
    if not len(listed.names):
        raise InputError(f"{name} has no rows.\nGive it a row for each edge.")
    ids = in_natural_order(listed.names)
    edges, _ = listed.among(ids, name, "error")
    rows = Rows()
    if options.features is not None:
        counted = (positions(ids, numbered(0, len(ids))) >= 0).all()
        rows = with_features(rows, ids, options.features, len(ids) if counted else None)
    return _finished(
        Graph(name, ids, edges, rows, None, None, listed.columns), listed, ids, options
    )
