"""A node table and an edge table as a `Graph`."""

import logging
from dataclasses import replace
from typing import Any

from gcnkit.data import labels
from gcnkit.data.edge_table import UnknownNodes, edge_columns, open_edge_table, read_edges
from gcnkit.data.graph import Columns, Graph
from gcnkit.data.ids import read_ids
from gcnkit.data.sources import read_tables
from gcnkit.data.split import names_parts, split_from_column
from gcnkit.data.table import plain
from gcnkit.errors import InputError, quoted

log = logging.getLogger(__name__)


def read_table_graph(
    node_sources: Any, edge_sources: Any, given: Columns, ignore: list[str], unknown: UnknownNodes
) -> Graph:
    nodes = read_tables(node_sources, "node")
    if not len(nodes):
        raise InputError(f"{nodes.name} has no rows.\nGive it a row for each node.")
    id_column, ids = read_ids(nodes, given.id)

    edge_table = open_edge_table(edge_sources, ids, given)
    unweighted = [name for name in ignore if plain(name) == "weight" and edge_table.find(name)]
    columns = edge_columns(edge_table, given, Columns(), find_weight=not unweighted)
    edges, ids = read_edges(edge_table, columns, ids, nodes.name, unknown)
    if len(ids) > len(nodes):
        nodes = nodes.with_blank_rows(len(ids) - len(nodes))

    ignored = [
        nodes.find(name) if name in unweighted else nodes.require(name, "named by --ignore")
        for name in ignore
    ]
    rest = nodes.without([id_column, *ignored])
    if given.label is not None and nodes.find(given.label) == id_column:
        raise InputError(
            f"{nodes.name}: {quoted(id_column)} can't be both the id and the label.\n"
            "Name the id column with --id."
        )
    label = (rest if given.label is None else nodes).choose(
        given.label, "--label", labels.USUAL_NAMES
    )
    split = (rest if given.split is None else nodes).choose(given.split, "--split", ["split"])
    if given.split is None and split is not None and not names_parts(nodes, split):
        split = None

    columns = replace(columns, id=id_column, label=label, split=split)
    roles = (f"{role} {quoted(name)}" for role, name in vars(columns).items() if name is not None)
    log.info(f"Columns: {', '.join(roles)}.")
    return Graph(
        name=nodes.name,
        ids=ids,
        edges=edges,
        features=nodes.without([id_column, label, split, *ignored]),
        labels=labels.read_labels(nodes[label], f"{nodes.name}, {quoted(label)}")
        if label
        else None,
        split=split_from_column(nodes, split) if split else None,
        columns=columns,
    )
