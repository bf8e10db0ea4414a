"""Telling a collection's form, and calling its reader."""

from dataclasses import replace
from typing import Any

import numpy as np

from gcnkit.data import folders
from gcnkit.data.arrays import Arrays, label_table
from gcnkit.data.collection.listing import Listing
from gcnkit.data.collection.stacked import stacked_collection
from gcnkit.data.collection.tables import listed_collection
from gcnkit.data.files import as_list, as_path
from gcnkit.data.formats.numpy_files import as_array
from gcnkit.data.formats.tu import read_tu, tu_files
from gcnkit.data.graph import Columns, Graph
from gcnkit.data.options import Options
from gcnkit.data.tables.sources import read_table
from gcnkit.data.tables.table import Table
from gcnkit.errors import InputError, quoted


def is_collection(sources: list[Any], arrays: Arrays | None, given: Columns) -> bool:
    if arrays is not None:
        return arrays.is_stacked
    return bool(given.graph) or any(tu_files(path) for path in map(as_path, sources[:1]) if path)


def read_collection(
    sources: list[Any],
    arrays: Arrays | None,
    links: list[Any],
    options: Options,
    like: Graph | None = None,
) -> tuple[Graph, Table | None]:
    """The collection, and a table of its labels if it has any. ``like`` is a model's collection.

    New members' labels are left in that table, since they must be read as the model's were.
    """
    if arrays is not None:
        graph = stacked_collection(
            replace(arrays, y=None) if like else arrays, links, options, like
        )
        fits = arrays.y is not None and arrays.y.shape[:1] == (len(graph.ids),)
        return graph, label_table(arrays.name, np.asarray(arrays.y)) if fits else None
    if not sources:
        raise InputError("--graph names a column of the nodes.\nName their table too.")
    path = as_path(sources[0]) if len(sources) == 1 else None
    if path and (files := tu_files(path)):
        options.refuse(f"{path} is a TU data set", ("label", "ignore"), edges=links)
        tables, edges = read_tu(path)
        task = options.task or ("classify" if "graph_labels" in files else "regress")
        options = replace(
            options, given=Columns("id", options.given.label, graph="graph"), task=task
        )
        links = [edges]
    else:
        if path and path.is_dir():
            graphs = as_list(folders.table_in(path, "graphs"))
            shares_edges = like and like.members and like.members.kind != "graph"
            sources, found = folders.tables_of(path, links)
            sources, links = sources + graphs, links if shares_edges else found
        tables = [read_table(source, "node") for source in sources]
    listing = Listing.of(tables, options, like.columns if like else Columns())
    if options.center and not listing.columns.time:
        raise InputError("--center describes clips.\nName the column of frames with --time.")
    if not like:
        graph = listed_collection(listing, links, options, None)
        return replace(graph, name=str(path)) if path and tu_files(path) else graph, None
    named = options.given.label or like.columns.label
    labels = listing.per_member([name for name in map(listing.table.find, named) if name])
    unlabelled = replace(listing, columns=replace(listing.columns, label=(), split=None))
    return listed_collection(unlabelled, links, options, like), labels


def with_labels(arrays: Arrays, label: Any) -> Arrays:
    """``label`` is an array or a list of labels, or an ``.npy`` file of them."""
    given = label[0] if isinstance(label, list) and len(label) == 1 else label
    if (y := as_array(given)) is None and as_path(given):
        raise InputError(
            f"{arrays.name} is an array, which has no column {quoted(given)}.\n"
            'Give the labels as an .npy file, or in an .npz beside x as "y".'
        )
    y = np.asarray(given if y is None else y)
    return replace(arrays, y=y.astype(str) if y.dtype == object else y)
