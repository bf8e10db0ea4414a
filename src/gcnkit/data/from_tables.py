"""A node table and an edge table as a `Graph`."""

import logging
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data import ids as node_ids
from gcnkit.data import labels
from gcnkit.data.edge_table import UnknownNodes, edge_columns, open_edge_table, read_edges
from gcnkit.data.graph import Columns, Graph
from gcnkit.data.ids import as_keys, positions, read_ids
from gcnkit.data.sources import read_tables
from gcnkit.data.split import names_parts, split_from_column
from gcnkit.data.table import Table
from gcnkit.errors import InputError, quoted

log = logging.getLogger(__name__)


def read_table_graph(
    node_sources: Any, edge_sources: Any, given: Columns, ignore: list[str], unknown: UnknownNodes
) -> Graph:
    nodes = read_tables(node_sources, "node")
    if not len(nodes):
        raise InputError(f"{nodes.name} has no rows.\nGive it a row for each node.")
    named_id = nodes.choose(given.id, "--id", node_ids.USUAL_NAMES)
    id_column = named_id or nodes.columns[0]
    ids = read_ids(nodes, id_column)

    edge_table = open_edge_table(edge_sources, ids, given)
    of_edges = [name for name in ignore if not nodes.find(name) and edge_table.find(name)]
    ignored = [nodes.require(name, "named by --ignore") for name in ignore if name not in of_edges]
    edge_table = edge_table.without([edge_table.find(name) for name in of_edges])
    columns = edge_columns(edge_table, given, Columns(), find_weight=True)
    if named_id is None:
        _confirm_first_column(nodes, edge_table, columns)
    edges, ids = read_edges(edge_table, columns, ids, nodes.name, unknown)
    if len(ids) > len(nodes):
        nodes = nodes.with_blank_rows(len(ids) - len(nodes))

    label, split = _label_and_split(nodes, given, id_column, ignored)
    columns = replace(columns, id=id_column, label=label, split=split)
    log.info(f"Columns: {columns}.")
    place = f"{nodes.name}, {quoted(label)}"
    return Graph(
        name=nodes.name,
        ids=ids,
        edges=edges,
        features=nodes.without([id_column, label, split, *ignored]),
        labels=labels.read_labels(nodes[label], place) if label else None,
        split=split_from_column(nodes, split) if split else None,
        columns=columns,
    )


def read_edge_graph(edge_sources: Any, given: Columns, ignore: list[str]) -> Graph:
    """A graph of the nodes that the edges name, in sorted order, without features or labels."""
    if given.id or given.label or given.split:
        raise InputError("--id, --label and --split name node columns.\nGive a node table too.")
    table = open_edge_table(edge_sources, pa.chunked_array([], pa.string()), given)
    table = table.without([table.require(name, "named by --ignore") for name in ignore])
    columns = edge_columns(table, given, Columns(), find_weight=True)
    assert columns.source is not None and columns.target is not None
    ends = (node_ids.filled_keys(table, column) for column in (columns.source, columns.target))
    ids = node_ids.in_natural_order(pc.unique(node_ids.joined(*ends)))
    edges, _ = read_edges(table, columns, ids, table.name, "error")
    log.info(f"Columns: {columns}.")
    return Graph(table.name, ids, edges, features=None, labels=None, split=None, columns=columns)


def _label_and_split(
    nodes: Table, given: Columns, id_column: str, ignored: list[str]
) -> tuple[str | None, str | None]:
    rest = nodes.without([id_column, *ignored])
    label, split = rest.find(*labels.USUAL_NAMES), rest.find("split")
    if given.label is not None:
        label = nodes.require(given.label, "named by --label")
    if label == id_column:
        raise InputError(
            f"{nodes.name}: {quoted(id_column)} can't be both the id and the label.\n"
            "Name the id column with --id."
        )
    if given.split is not None:
        return label, nodes.require(given.split, "named by --split")
    return label, split if split is not None and names_parts(nodes, split) else None


def _confirm_first_column(nodes: Table, edge_table: Table, columns: Columns) -> None:
    """Refuse to guess that the first column holds the ids, where the edges suggest otherwise."""
    assert columns.source is not None and columns.target is not None
    sides = (node_ids.filled_keys(edge_table, side) for side in (columns.source, columns.target))
    ends, first = pa.chunked_array([pc.unique(node_ids.joined(*sides))]), nodes.columns[0]
    if positions(pa.chunked_array([[first]]), ends)[0] >= 0:
        raise InputError(
            f"{nodes.name}: the column name {quoted(first)} is a node in {edge_table.name}, so the "
            "table seems to have no header.\nAdd a first row of column names, such as id,label."
        )
    found = positions(ends, as_keys(nodes[first]))
    for name in nodes.columns[1:]:
        kind = nodes[name].type
        if not (pa.types.is_string(kind) or pa.types.is_integer(kind)):
            continue
        if pc.count_distinct(nodes[name]).as_py() == len(nodes):
            other = positions(ends, as_keys(nodes[name]))
            if (other >= 0).sum() >= max((found >= 0).sum(), 1) and (other != found).any():
                raise InputError(
                    f"{nodes.name}: the edges fit {quoted(name)} at least as well as "
                    f"{quoted(first)}.\nName the id column with --id."
                )
