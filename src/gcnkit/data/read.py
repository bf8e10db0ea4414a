"""Tells what kind of data it is given, and calls that kind's reader."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from gcnkit.data.arguments import ReadArguments
from gcnkit.data.assembly.arrays import Arrays, array_graph
from gcnkit.data.assembly.collection.opening import is_collection, read_collection
from gcnkit.data.assembly.collection.shared import skeleton_name
from gcnkit.data.assembly.database import Question, read_database
from gcnkit.data.assembly.extra_features import with_features
from gcnkit.data.assembly.from_tables import table_graph
from gcnkit.data.assembly.label_arrays import attach_to_nodes, read_label_array
from gcnkit.data.database.opening import is_database
from gcnkit.data.datasets import Dataset, LinkDataset
from gcnkit.data.io import folders
from gcnkit.data.io.array_files.ogb import is_ogb
from gcnkit.data.io.files import as_list
from gcnkit.data.io.gather import gather
from gcnkit.data.io.opening import open_arrays
from gcnkit.data.options import Options
from gcnkit.data.questions import asking_together
from gcnkit.data.records.examples import Examples
from gcnkit.data.schema.label_columns import TaskName
from gcnkit.errors import InputError, quote


def read_dataset(arguments: ReadArguments) -> Dataset:
    if arguments.task not in (None, "link", *get_args(TaskName)):
        raise InputError(f"--task is {quote(arguments.task)}. Use classify, regress or link.")
    if arguments.split is not None and arguments.split_by is not None:
        raise InputError("--split and --split-by would each decide the split.\nPass one of them.")
    question = Question(
        arguments.table, arguments.targets, arguments.future, arguments.horizon, arguments.schema
    )
    sources = [arguments.data] if isinstance(arguments.data, Mapping) else as_list(arguments.data)
    edge_sources = as_list(arguments.edges)
    if not sources and not edge_sources:
        raise InputError("No data is given.\nName a node table, a graph file or a data set.")
    with asking_together():
        if question.is_asked or (
            len(sources) == 1 and not edge_sources and is_database(sources[0])
        ):
            options = arguments.to_options(has_label_array=False)
            dataset = _read_as_database(sources, edge_sources, question, options)
        else:
            dataset, options = _read_as_graph(sources, edge_sources, arguments)
    if options.edge_features and not dataset.asks_for_edge_features:
        raise InputError(
            "--edge-features names columns of an edge table, for predicting nodes or whole graphs."
            "\nLeave it out."
        )
    pa.default_memory_pool().release_unused()  # The edges' text is no longer needed.
    return replace(
        dataset,
        conventions=options.conventions,
        transductive=bool(arguments.transductive),
    )


def _read_as_database(
    sources: list[Any], edge_sources: list[Any], question: Question, options: Options
) -> Dataset:
    if len(sources) != 1 or edge_sources:
        raise InputError(
            "A database is one folder of tables, one SQLite file or one URL, with its links in its "
            "tables.\nName only that, or leave out --table, --targets, --future and --schema."
        )
    return read_database(sources[0], question, options)


def _read_as_graph(
    sources: list[Any], edge_sources: list[Any], arguments: ReadArguments
) -> tuple[Dataset, Options]:
    arrays = None
    if len(sources) == 1:
        sources = [folders.resolve_source(sources[0])]
        arrays = open_arrays(sources[0])
    y = read_label_array(arguments.label, sources, has_columns=not (arrays and arrays.is_stacked))
    options = arguments.to_options(has_label_array=y is not None)
    return _read_by_kind(sources, arrays, edge_sources, y, options), options


def _read_by_kind(
    sources: list[Any],
    arrays: Arrays | None,
    edge_sources: list[Any],
    y: np.ndarray | None,
    options: Options,
) -> Dataset:
    """``y`` holds the labels, where they are given as an array."""
    given = options.given
    if is_collection(sources, arrays, given, y):
        if options.task == "link":
            raise InputError("Links are predicted in one graph, not in many.\nLeave out --task.")
        return read_collection(sources, arrays, edge_sources, options, y=y)[0]
    if skeleton := skeleton_name(edge_sources):
        raise InputError(
            f"{skeleton} names a skeleton, but the data is not read as clips."
            "\nGive a table with a row for each joint in each frame, and name its columns with "
            "--graph, --time and --id; or give an array (N, C, T, V)."
        )
    if given.time or options.center:
        raise InputError("--time and --center describe clips.\nName their column with --graph.")
    if arrays is not None:
        return _read_whole_graph(arrays, edge_sources, y, options)
    arrays, sources, edge_sources = folders.open_graph_sources(
        sources, edge_sources, split=given.split
    )
    if arrays is not None:
        is_split_chosen = is_ogb(Path(sources[0]))
        return _read_whole_graph(arrays, edge_sources, y, options, is_split_chosen)
    found = gather(sources, edge_sources, given, options.conventions)
    if y is not None:
        found, options = attach_to_nodes(found, y, options)
    return table_graph(found, options)


def _read_whole_graph(
    arrays: Arrays,
    edge_sources: list[Any],
    y: np.ndarray | None,
    options: Options,
    is_split_chosen: bool = False,
) -> Dataset:
    """The graph of a file or folder that holds its own edges, labels and split."""
    for_links = options.task == "link"
    allowed = () if for_links else ("split",)
    options.refuse(f"{arrays.name} is a whole graph, not a table", allowed, edges=edge_sources)
    if y is not None:
        arrays = replace(arrays, y=y)
    if is_split_chosen:
        options = replace(options, given=replace(options.given, split=None))
    if for_links:
        count = arrays.count if arrays.y is None or not arrays.y.ndim else len(arrays.y)
        arrays = replace(arrays, y=None, parts={}, count=count)
    dataset = array_graph(arrays, options)
    rows = dataset.features
    if options.features is not None:
        rows = with_features(rows, dataset.ids, options.features, dataset.num_nodes)
    dataset = replace(dataset, features=rows)
    if for_links:
        return LinkDataset.on_graph_of(dataset, dataset.edges, Examples(dataset.edges.ends()))
    return dataset
