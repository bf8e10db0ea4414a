"""An edge table, with its ends looked up among the node ids."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.graph import Columns, Edges
from gcnkit.data.ids import filled_keys, joined, positions
from gcnkit.data.numbers import read_numbers
from gcnkit.data.sources import as_list, read_tables
from gcnkit.data.table import Table, concatenate
from gcnkit.errors import InputError, listed, quoted, warn

log = logging.getLogger(__name__)

UnknownNodes = Literal["error", "drop", "add"]
USUAL_PAIRS = (
    ("source", "target"),
    ("source", "destination"),
    ("src", "dst"),
    ("src", "dest"),
    ("from", "to"),
    ("source id", "target id"),
    ("from id", "to id"),
    ("id 1", "id 2"),
    ("node 1", "node 2"),
)


def open_edge_table(sources: Any, ids: pa.ChunkedArray, given: Columns) -> Table:
    """Read the files. A first row that names a node is an edge, not a header."""
    tables = []
    for source in as_list(sources):
        table = read_tables(source, "edge")
        names = table.columns[:2]
        named = _usual_pair(table, ()) or table.find(given.source or "", given.target or "")
        if not named and (positions(pa.chunked_array([names]), ids) >= 0).any():
            table = read_tables(source, "edge", header=False)
        tables.append(table)
    return concatenate(tables)


def edge_columns(table: Table, given: Columns, known: Columns, find_weight: bool) -> Columns:
    """``given``, with its edge columns as the table spells them. ``known`` are earlier names."""
    usual_weights = [known.weight or "weight", "weight"] if find_weight else []
    weight = table.choose(given.weight, "--weight", usual_weights)
    pair = _usual_pair(table, [(known.source or "", known.target or "")]) or (None, None)
    source = table.choose(given.source, "--source", ())
    target = table.choose(given.target, "--target", ())
    source = source or (pair[0] if pair[0] != target else None)
    target = target or (pair[1] if pair[1] != source else None)
    if len(table.columns) == 1:
        raise InputError(
            f"{table.name} has one column, but an edge needs a source and a target.\n"
            "Separate them with a comma, a semicolon, a tab or |."
        )
    spare = [column for column in table.columns if column not in (source, target, weight)]
    if len(spare) == [source, target].count(None):
        source, target = source or spare.pop(0), target or spare.pop(0)
    if source is None or target is None or source == target:
        raise InputError(
            f"{table.name}: which of {listed(table.columns)} are the edges' two ends is not clear."
            "\nName them with --source and --target."
        )
    return replace(given, source=source, target=target, weight=weight)


def read_edges(
    table: Table,
    columns: Columns,
    ids: pa.ChunkedArray,
    nodes_name: str,
    unknown_nodes: UnknownNodes,
) -> tuple[Edges, pa.ChunkedArray]:
    """The edges, and the ids with any that ``unknown_nodes="add"`` has added."""
    if unknown_nodes not in ("error", "drop", "add"):
        raise InputError(f"unknown_nodes is {quoted(unknown_nodes)}. Use error, drop or add.")
    assert columns.source is not None and columns.target is not None
    keys = [filled_keys(table, column) for column in (columns.source, columns.target)]
    weight = None if columns.weight is None else _weights(table, columns.weight)
    source, target = (positions(side, ids) for side in keys)
    unknown = (source < 0) | (target < 0)
    if not unknown.any():
        return Edges(source, target, weight), ids

    if unknown_nodes == "add":
        strangers = pc.unique(joined(keys[0].filter(source < 0), keys[1].filter(target < 0)))
        log.info(f"Added {len(strangers):,} nodes that only {table.name} names, without features.")
        ids = joined(ids, pa.chunked_array([strangers]))
        return Edges(positions(keys[0], ids), positions(keys[1], ids), weight), ids
    if unknown_nodes == "drop":
        warn(
            f"{table.name}: dropped {unknown.sum():,} of {len(unknown):,} edges, "
            f"with an end not in {nodes_name}."
        )
        keep = ~unknown
        return Edges(source[keep], target[keep], None if weight is None else weight[keep]), ids

    index = int(unknown.argmax())
    side, column = (0, columns.source) if source[index] < 0 else (1, columns.target)
    raise table.error(
        unknown,
        f"{column} {quoted(keys[side][index])} is not an id in {nodes_name}",
        "No edge joins two known nodes. Check --id, --source and --target."
        if unknown.all()
        else "Add those nodes, or pass --unknown-nodes drop or --unknown-nodes add.",
    )


def _usual_pair(table: Table, first: Sequence[tuple[str, str]]) -> tuple[str, str] | None:
    for names in (*first, *USUAL_PAIRS):
        source, target = map(table.find, names)
        if source is not None and target is not None:
            return source, target
    return None


def _weights(table: Table, column: str) -> np.ndarray:
    remedy = "Give every edge a weight of 0 or more, or remove the row."
    weight = read_numbers(table, column, remedy)
    if (bad := ~(weight >= 0)).any():
        value = weight[bad][0]
        cause = "blank or NaN" if np.isnan(value) else f"negative ({value:g})"
        raise table.error(bad, f"the weight in {quoted(column)} is {cause}", remedy)
    return weight
