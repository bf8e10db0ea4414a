"""Telling a collection's form, and calling its reader."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gcnkit.data.assembly.arrays import Arrays, label_table
from gcnkit.data.assembly.collection import objects
from gcnkit.data.assembly.collection.listing import Listing
from gcnkit.data.assembly.collection.stacked import read_stacked_collection
from gcnkit.data.assembly.collection.tables import read_listed_collection
from gcnkit.data.assembly.label_arrays import attach_labels
from gcnkit.data.cells.table import Table
from gcnkit.data.datasets import (
    Collection,
    GraphDataset,
)
from gcnkit.data.io import folders
from gcnkit.data.io.array_files.tu import ATTRIBUTE, read_tu, tu_files
from gcnkit.data.io.files import as_list, as_path
from gcnkit.data.io.tables.sources import read_table
from gcnkit.data.options import Options
from gcnkit.data.questions import ask
from gcnkit.data.records.columns import Columns
from gcnkit.data.schema.names import KEY
from gcnkit.errors import InputError, quote_all

log = logging.getLogger(__name__)

Opened = tuple[list[Table], list[Any], Options]  # The tables, the edges, and how to read them.


def is_collection(
    sources: list[Any], arrays: Arrays | None, given: Columns, y: np.ndarray | None
) -> bool:
    if arrays is not None:
        return arrays.is_stacked
    if objects.are_objects(sources) and objects.are_separate(sources, given, y):
        return True
    return bool(given.graph) or any(tu_files(path) for path in map(as_path, sources[:1]) if path)


def read_collection(
    sources: list[Any],
    arrays: Arrays | None,
    links: list[Any],
    options: Options,
    like: Collection | None = None,
    y: np.ndarray | None = None,
) -> tuple[Collection, Table | None]:
    """The collection, and a table of its labels if it has any. ``like`` is a model's collection.

    New members' labels are left in that table, since they must be read as the model's were.
    """
    path = as_path(sources[0]) if len(sources) == 1 else None
    if objects.are_objects(sources) and not (arrays and arrays.is_stacked):
        tables, links, options = _open_objects(sources, links, options, like, y)
    elif arrays is not None:
        arrays = arrays if y is None else replace(arrays, y=y)
        unlabelled = replace(arrays, y=None)
        graph = read_stacked_collection(unlabelled if like else arrays, links, options, like)
        fits = arrays.y is not None and arrays.y.shape[:1] == (len(graph.ids),)
        return graph, label_table(arrays.name, np.asarray(arrays.y)) if fits else None
    elif y is not None:
        raise InputError("The labels of these graphs go in a table.\nName their column instead.")
    elif path and tu_files(path):
        tables, links, options = _open_tu(path, links, options, like)
    else:
        tables, links, options = _open_tables(sources, links, options, like)
    tables = [table.with_conventions(options.conventions) for table in tables]
    listing = Listing.of(tables, options, like.columns if like else Columns())
    if options.center and not listing.columns.time:
        raise InputError("--center describes clips.\nName the column of frames with --time.")
    if not like:
        graph = read_listed_collection(listing, links, options, None)
        return replace(graph, name=str(path)) if path and tu_files(path) else graph, None
    named = options.given.label or like.columns.label
    labels = listing.per_member([name for name in map(listing.table.find, named) if name])
    listing = replace(listing, columns=replace(listing.columns, label=(), split=None))
    return read_listed_collection(listing, links, options, like), labels


def _open_tables(
    sources: list[Any], links: list[Any], options: Options, like: Collection | None
) -> Opened:
    if not sources:
        raise InputError("--graph names a column of the nodes.\nName their table too.")
    path = as_path(sources[0]) if len(sources) == 1 else None
    if path and path.is_dir():
        graphs = as_list(folders.table_in(path, "graphs"))
        shares_edges = like and not isinstance(like, GraphDataset)
        sources, found = folders.tables_of(path, links)
        sources = sources + graphs
        links = links if shares_edges else found
    return [read_table(source, "node") for source in sources], links, options


def _open_objects(
    sources: list[Any],
    links: list[Any],
    options: Options,
    like: Collection | None,
    y: np.ndarray | None,
) -> Opened:
    allowed = "label", "split", "split_by", "weight", "ignore", "column"
    options.refuse("Each of these graphs has its own nodes and edges", allowed, edges=links)
    found = objects.read_objects(
        sources, options.given if options.given.label or not like else like.columns
    )
    given = replace(options.given, id=KEY, graph=objects.GRAPH)
    options = replace(options, given=replace(given, label=given.label or found.label))
    if found.x is not None:
        if options.features is not None:
            raise InputError("The graphs have features of their own, x.\nLeave out --features.")
        options = replace(options, features=found.x)
    graphs = found.graphs
    y = found.y if y is None else y
    if y is not None:
        graphs, options = attach_labels(graphs, y, options)
    return [found.nodes, graphs], [found.edges], options


def _open_tu(path: Path, links: list[Any], options: Options, like: Collection | None) -> Opened:
    options.refuse(f"{path} is a TU data set", ("label", "ignore", "column"), edges=links)
    nodes, graphs, edges = read_tu(path)
    given = Columns("id", options.given.label, graph="graph")
    if graphs is None:
        return [nodes], [edges], replace(options, given=given)
    targets = graphs.without(["graph"]).columns
    named = given.label or (like.columns.label if like else ["label"])
    chosen = [name for name in map(graphs.find, named) if name]
    if not (chosen or given.label or like):
        ask(f"{path} has several targets: {quote_all(targets, 12)}.", "Choose with --label.")
        chosen = targets[:1]
        given = replace(given, label=chosen)
    # One target tells much of another, and a new graph has neither. A model knows its own features.
    others = [name for name in targets if name not in chosen]
    if others and not like:
        log.info(f"Other targets, which are left out: {quote_all(others)}.")
        options = replace(options, ignore=[*options.ignore, *others])
    are_classes = "graph_labels" in tu_files(path) and not any(ATTRIBUTE in c for c in chosen)
    task = options.task or ("classify" if are_classes else "regress")
    return [nodes, graphs], [edges], replace(options, given=given, task=task)
