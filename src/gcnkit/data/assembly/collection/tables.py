"""A collection from a long table and an edge table."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np

from gcnkit.data.assembly.collection.clips import read_listed_clips
from gcnkit.data.assembly.collection.listing import Listing
from gcnkit.data.assembly.collection.separate import read_separate_graphs
from gcnkit.data.assembly.collection.shared import Shared, read_signals, skeleton_name
from gcnkit.data.assembly.edge_table import EdgeList, read_edge_list
from gcnkit.data.assembly.extra_features import with_features
from gcnkit.data.cells.ids import as_keys, number_ids, positions
from gcnkit.data.cells.table import Table, is_plain
from gcnkit.data.datasets import (
    ClipDataset,
    Collection,
    GraphDataset,
)
from gcnkit.data.features.choice import KEY, Chooser
from gcnkit.data.io.gather import Gathered, gather
from gcnkit.data.options import Options
from gcnkit.data.questions import ask
from gcnkit.data.records.columns import Columns, Rows
from gcnkit.data.schema.edge_columns import edge_columns, edge_roles
from gcnkit.errors import InputError, quote

log = logging.getLogger(__name__)


def read_listed_collection(
    listing: Listing, links: list[Any], options: Options, like: Collection | None
) -> Collection:
    """``like`` is a model's collection, whose kind, names and shared graph this one takes."""
    shared = None
    edge_list = None
    column = None
    if like and not isinstance(like, GraphDataset):
        if links:
            raise InputError(f"New {like.unit}s lie on the model's graph.\nLeave out --edges.")
        shared = Shared.of_model(like)
    elif skeleton := skeleton_name(links):
        shared = Shared.of_skeleton(skeleton, listing.names)
    else:
        edge_list, column = _edge_list(listing, links, options, like)
        repeating = len(listing.names) < len(listing.table)
        if column is None and repeating and like:
            raise InputError(
                f"{edge_list.table.name} doesn't say which graph each edge is in.\n"
                f"Add the column {quote(listing.columns.graph)}."
            )
        if column is None and repeating and not listing.columns.time:
            _doubt_sharing(listing, edge_list)
        if listing.columns.time or (column is None and repeating):
            shared = Shared.of_edges(listing, edge_list, options.unknown_nodes)
    for name in options.ignore:
        if not (edge_list and edge_list.table.find(name)):
            listing.table.require(name, "named by --ignore")

    collection: Collection
    if shared and listing.columns.time:
        if options.features is not None:
            raise InputError("A clip's channels are the table's columns.\nLeave out --features.")
        motion = like.motion if isinstance(like, ClipDataset) else None
        collection, roles = read_listed_clips(listing, shared, options.center, motion)
    else:
        if shared:
            collection = read_signals(listing, shared)
        else:
            assert edge_list is not None
            listed, of_edges = _offer_edge_columns(edge_list, column, options, like)
            collection = replace(
                read_separate_graphs(listing, listed, column, options.unknown_nodes),
                edge_features=of_edges,
                asks_for_edge_features=bool(options.edge_features),
            )
        roles = {} if like else _keys(listing)
        rows = _rows(listing, collection.num_listed_rows, list(roles), options.features)
        collection = replace(collection, features=rows)
    collection = listing.complete(collection, options, **roles)
    if edge_list:
        ends = {role: getattr(edge_list.columns, role) for role in ("source", "target", "weight")}
        features = collection.edge_features, collection.asks_for_edge_features
        table = edge_list.table.without([column])
        if like and like.edges.rows is not None:
            features = features[0], True
        uses = edge_roles(table, edge_list.columns, *features)
        uses |= {column: "graph"} if column else {}
        columns = replace(collection.columns, **ends)
        collection = replace(collection, columns=columns, edge_roles=uses)
    log.info(f"Columns: {collection.columns}.")
    return collection


def _edge_list(
    listing: Listing, links: list[Any], options: Options, like: Collection | None
) -> tuple[EdgeList, str | None]:
    """The edges, and their column of graphs if they have one."""
    if not links:
        for_clips = ", or a skeleton: openpose, ntu or coco" if listing.columns.time else ""
        raise InputError(
            f"{listing.table.name} lists nodes, and there are no edges.\n"
            f"Name the edge table with --edges{for_clips}."
        )
    given = options.given
    tables = all(isinstance(link, Table) for link in links)
    found = Gathered([], links) if tables else gather([], links, given, options.conventions)
    table = found.edge_table(listing.names, given, qualify=False).with_conventions(
        options.conventions
    )
    column = table.find(str(listing.columns.graph))
    if column and listing.columns.time:
        raise InputError(
            f"{table.name} has the column {quote(column)}, but all clips share one skeleton.\n"
            "List each bone once, without that column."
        )
    known = like.columns if like else Columns()
    weighted = not like or like.edges.weight is not None
    columns = edge_columns(table.without([column]), listing.names, given, known, weighted)
    directed = like.edges.directed if like else options.directed
    return read_edge_list(table, columns, directed), column


def _offer_edge_columns(
    listed: EdgeList, column: str | None, options: Options, like: Collection | None
) -> tuple[EdgeList, Rows]:
    if like is None:
        ignored = map(listed.table.find, options.ignore)
        return listed.with_features(options.edge_features, [column, *ignored])
    return (listed, Rows()) if like.edges.rows is None else (listed.with_rows(), Rows(listed.table))


def _doubt_sharing(listing: Listing, edge_list: EdgeList) -> None:
    """Edges that each name a graph, under another heading, are not those of all the graphs."""
    table = edge_list.table
    columns = edge_list.columns
    edges = edge_list.edges
    if len(np.unique([edges.source, edges.target], axis=1).T) == len(table):
        return
    for name in table.without([columns.source, columns.target, columns.weight]).columns:
        if is_plain(table[name].type):
            owners = positions(as_keys(table[name]), listing.ids)
            if 0 <= owners.min() < owners.max():
                ask(
                    f"{table.name}: {quote(name)} seems to say which graph each edge is in.",
                    f"If it does, call it {quote(listing.columns.graph)}, as among the nodes. If "
                    "all graphs share these edges, remove it.",
                )


def _keys(listing: Listing) -> dict[str, str]:
    """Columns that name whole graphs. Among the nodes, their values would seem to repeat."""
    rest = listing.table.without(list(listing.roles))
    constant = [name for name in rest.columns if listing.is_constant(name)]
    chooser = Chooser(listing.per_member(constant), np.arange(len(listing.ids)))
    return {name: f"left out: {KEY}" for name in constant if chooser.choose(name) == KEY}


def _rows(listing: Listing, count: int, keys: list[str], features: Any) -> Rows:
    table = listing.table.without([*listing.roles, *keys])
    rows = Rows(table.with_blank_rows(count - len(table)) if count > len(table) else table)
    return (
        rows
        if features is None
        else with_features(rows, number_ids(0, count), features, len(table))
    )
