"""A node table and an edge table as a data set."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gcnkit.data import limits
from gcnkit.data.assembly.edge_table import EdgeList, read_edge_list
from gcnkit.data.assembly.extra_features import with_features
from gcnkit.data.cells.ids import (
    as_keys,
    concat_ids,
    in_natural_order,
    number_ids,
    positions,
    read_ids,
)
from gcnkit.data.cells.table import Table
from gcnkit.data.datasets import (
    LinkDataset,
    NodeDataset,
    SingleGraphDataset,
)
from gcnkit.data.io.gather import Gathered
from gcnkit.data.io.tables.graph_exports import names_the_id
from gcnkit.data.io.tables.sources import without_header
from gcnkit.data.options import Options
from gcnkit.data.records.columns import Columns, Rows
from gcnkit.data.records.examples import Examples
from gcnkit.data.schema import names
from gcnkit.data.schema.edge_columns import edge_columns, edge_roles
from gcnkit.data.schema.label_columns import read_labels
from gcnkit.data.schema.node_columns import (
    confirm_ids,
    could_be_ids,
    with_label_and_split,
    without_totals,
)
from gcnkit.data.schema.non_links import LINK, NON_LINK, link_label, link_states
from gcnkit.data.schema.sides import NodeIds, find_sides, keep_apart, undescribed_ids
from gcnkit.data.schema.split_columns import SplitColumns, find_split
from gcnkit.data.schema.time_columns import find_event_times, read_times
from gcnkit.data.splits.causality import find_times
from gcnkit.data.splits.holdout import read_groups
from gcnkit.errors import InputError

log = logging.getLogger(__name__)


def table_graph(found: Gathered, options: Options) -> SingleGraphDataset:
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
        given = replace(given, id=None)
        options = replace(options, given=given)
    if any(name and name.isdecimal() and not nodes.find(name) for name in (given.id, *given.label)):
        nodes = without_header(nodes, "node")
    nodes, key_column, keys, listed = _keys_and_edges(nodes, found, options)
    nodes = nodes.with_conventions(options.conventions)
    count = len(nodes)
    for_links = options.task == "link"
    sides = find_sides(listed, NodeIds(keys, key_column, nodes.name), options.bipartite)
    listed = keep_apart(listed, sides)
    of_edges = Rows()
    if not for_links:  # A link's own columns would tell of the links that are held out.
        unwanted = list(map(listed.table.find, options.ignore))
        listed, of_edges = listed.with_features(options.edge_features, unwanted)
    undescribed = undescribed_ids(listed, sides, keys)
    keys = concat_ids(keys, undescribed) if len(undescribed) else keys
    edges, strangers = listed.among(keys, nodes.name, options.unknown_nodes)
    id_column = nodes.choose(given.id, "--id", ()) or key_column
    ids = keys[:count] if id_column == key_column else read_ids(nodes, id_column)
    if len(added := concat_ids(keys[count:], strangers)):
        ids = concat_ids(ids, added)
        nodes = nodes.with_blank_rows(len(added))
    limits.check_count(nodes.name, len(ids), limits.NODES, "nodes")
    _check_kinds(options, nodes, listed.table)

    ignored = [column for column in map(nodes.find, options.ignore) if column]
    asked = given
    if for_links:  # The split and perhaps the label are then columns of the edges.
        asked = Columns(label=[name for name in given.label if not listed.table.find(name)])
    columns = replace(listed.columns, id=id_column)
    columns = with_label_and_split(
        columns, nodes, replace(asked, split=None), [key_column, *ignored]
    )
    if for_links:  # The node vectors owe nothing to the labels, so those can be tested on them.
        ignored += columns.label
        columns = replace(columns, label=())
    split_by = columns.split_by
    others = [key_column, id_column, split_by, *columns.label, *ignored]
    usable = nodes if asked.split else nodes.without(others)
    split = find_split(usable, asked.split, is_used=not (split_by or for_links))
    roles = dict.fromkeys(ignored, "ignored") | {key_column: "key", id_column: "id"} | split.roles
    roles |= ({split_by: "split by"} if split_by else {}) | dict.fromkeys(columns.label, "label")
    rows = Rows(nodes.without(list(roles)))
    if options.features is not None:
        rows = with_features(rows, ids, options.features, count)
    times = read_times(nodes, split_by) if split_by else None
    if times is None and not for_links:
        unused = nodes.without([split_by, *split.roles, *columns.label])
        times = find_times(unused, id_column, split.parts, edges)
    labels = read_labels(nodes, list(columns.label), options.label_task) if columns.label else None
    groups = read_groups(nodes, split_by) if split_by else None
    graph = NodeDataset(
        name=nodes.name,
        ids=ids,
        edges=edges,
        features=rows,
        edge_features=of_edges,
        asks_for_edge_features=bool(options.edge_features) and not for_links,
        examples=Examples.of_each(len(ids), times, labels, split.parts, groups),
        columns=replace(columns, split=split.column),
        node_roles={column: roles.get(column, "") for column in nodes.columns},
        sides=sides,
        conventions=options.conventions,
    )
    return _add_edge_roles(graph, listed, keys, options)


def _check_kinds(options: Options, *tables: Table) -> None:
    for name in options.conventions.kinds:
        if not any(table.find(name) for table in tables):
            tables[0].require(name, "named by --column")


def _add_edge_roles(
    graph: SingleGraphDataset, listed: EdgeList, keys: pa.ChunkedArray, options: Options
) -> SingleGraphDataset:
    """With the edge columns' roles."""
    roles: dict[str, str] = {}
    if options.task == "link":
        graph, roles = _for_links(graph, listed, keys, options)
    log.info(f"Columns: {graph.columns}.")
    features = graph.edge_features, graph.asks_for_edge_features
    others = edge_roles(listed.table.without(list(roles)), graph.columns, *features)
    return replace(graph, edge_roles=others | roles)


def _for_links(
    graph: SingleGraphDataset, listed: EdgeList, keys: pa.ChunkedArray, options: Options
) -> tuple[SingleGraphDataset, dict[str, str]]:
    """The graph whose edges are what is labelled and split, and the roles of those columns."""
    table = listed.table
    label, split_by, split = _link_columns(table, options.given)
    if split_by is None and split.parts is None:
        ends = listed.columns.source, listed.columns.target, listed.columns.weight
        split_by = find_event_times(table.without([label, *ends, *split.roles]))
    rows = listed.rows_among(keys, options.unknown_nodes)
    states = link_states(listed, label)[rows]
    links, non_links = (np.flatnonzero(states == state) for state in (LINK, NON_LINK))
    if len(links) < len(rows):
        log.info(
            f"{table.name} lists {len(links):,} links, and {len(non_links):,} pairs with none."
        )
    rows = rows[np.append(links, non_links)]
    groups = read_groups(table, split_by) if split_by else None
    examples = Examples(
        graph.edges.select(np.append(links, non_links)).ends(),
        split=None if split.parts is None else split.parts[rows],
        group=groups and groups.take(rows),
    )
    unlinked = replace(graph.edges.select(non_links), weight=None) if len(non_links) else None
    graph = replace(graph, columns=replace(graph.columns, split=split.column, split_by=split_by))
    graph = LinkDataset.on_graph_of(graph, graph.edges.select(links), examples, unlinked)
    if examples.group and examples.group.ordered:
        graph = replace(graph, edge_times=examples.group.keys[: len(links)])
    roles = {column: role for column, role in ((label, "label"), (split_by, "split by")) if column}
    return graph, split.roles | roles


def _link_columns(table: Table, given: Columns) -> tuple[str | None, str | None, SplitColumns]:
    """An edge table's label, its column to split by, and its split."""
    split_by = table.choose(given.split_by, "--split-by", ())
    rest = table.without([split_by, table.find(given.source or ""), table.find(given.target or "")])
    return link_label(rest, given.label), split_by, find_split(rest, given.split, not split_by)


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
        unnamed = number_ids(0, len(nodes))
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
    ends = table = table.with_conventions(options.conventions)
    if options.task == "link":
        label, split_by, split = _link_columns(table, options.given)
        ends = table.without([label, split_by, *split.roles])
    columns = edge_columns(ends, ids, options.given, Columns(), find_weight=True)
    return read_edge_list(table, columns, options.directed)


def _edge_graph(found: Gathered, options: Options) -> SingleGraphDataset:
    """A graph of the nodes that the edges name, in sorted order, without labels."""
    listed = _edge_list(found, None, None, options)
    given = options.given
    name = listed.table.name
    of_edges = options.task == "link" and all(map(listed.table.find, given.label))
    if given.id or (not of_edges and (given.label or given.split or given.split_by)):
        raise InputError(
            f"--id, --label and --split name node columns, but {name} is a list of edges.\n"
            "Give a node table, and name the edges with --edges."
        )
    if not len(listed.names):
        raise InputError(f"{name} has no rows.\nGive it a row for each edge.")
    _check_kinds(options, listed.table)
    sides = find_sides(listed, None, options.bipartite)
    listed = keep_apart(listed, sides)
    ids = in_natural_order(listed.names)
    edges, _ = listed.among(ids, name, "error")
    rows = Rows()
    if options.features is not None:
        counted = (positions(ids, number_ids(0, len(ids))) >= 0).all()
        rows = with_features(rows, ids, options.features, len(ids) if counted else None)
    columns = replace(listed.columns, label=())
    graph = NodeDataset(
        name=name,
        ids=ids,
        edges=edges,
        features=rows,
        examples=Examples.of_each(len(ids)),
        columns=columns,
        sides=sides,
        conventions=options.conventions,
    )
    return _add_edge_roles(graph, listed, ids, options)
