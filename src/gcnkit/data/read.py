"""`read`: tells what kind of data it is given, and calls that kind's reader."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, get_args

import numpy as np
import pyarrow as pa

from gcnkit.data.arguments import ReadArguments, record_call
from gcnkit.data.assembly.arrays import Arrays, array_graph
from gcnkit.data.assembly.collection.opening import is_collection, read_collection
from gcnkit.data.assembly.collection.shared import skeleton_name
from gcnkit.data.assembly.database import Question, read_database
from gcnkit.data.assembly.edge_table import UnknownNodes
from gcnkit.data.assembly.extra_features import with_features
from gcnkit.data.assembly.from_tables import table_graph
from gcnkit.data.assembly.label_arrays import attach_to_nodes, read_label_array
from gcnkit.data.cells.conventions import DateOrder, Kind
from gcnkit.data.database.opening import is_database
from gcnkit.data.datasets import Dataset, Graph, LinkDataset
from gcnkit.data.io import folders
from gcnkit.data.io.array_files.ogb import is_ogb, read_ogb
from gcnkit.data.io.array_files.planetoid import planetoid_files, read_planetoid
from gcnkit.data.io.files import as_list, as_path
from gcnkit.data.io.gather import gather
from gcnkit.data.io.opening import open_arrays
from gcnkit.data.options import Options
from gcnkit.data.questions import asking_together
from gcnkit.data.records.examples import Examples
from gcnkit.data.schema.label_columns import TaskName
from gcnkit.errors import InputError, quote


def read(
    data: Any = None,
    *,
    edges: Any = None,
    features: Any = None,
    id: str | None = None,
    label: Any = None,
    split: str | int | None = None,
    split_by: str | None = None,
    task: Literal["classify", "regress", "link"] | None = None,
    ignore: str | Sequence[str] = (),
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    directed: bool | None = None,
    unknown_nodes: UnknownNodes = "error",
    graph: str | None = None,
    time: str | None = None,
    center: str | int | None = None,
    columns: Mapping[str, Kind] | None = None,
    na_values: str | Sequence[str] = (),
    classes: str | Sequence[str] = (),
    decimal: Literal[".", ","] | None = None,
    date_order: DateOrder | None = None,
    bipartite: bool | None = None,
    transductive: bool = False,
    edge_features: str | Sequence[str] = (),
    table: str | None = None,
    targets: Any = None,
    future: str | None = None,
    horizon: Any = None,
    schema: Any = None,
) -> Graph:
    """Read a graph for `fit`. The keywords are the flags of ``gcnkit train``.

    Args:
        data: A node table (a file or a data frame), a graph file, or a list of them; a NetworkX
            graph, a SciPy matrix or a PyG ``Data``; a list of NetworkX or PyG graphs, each with one
            label; a folder; an array of clips or signals; or the name of a data set to download.
            Without it, the nodes are those that ``edges`` names.
        edges: An edge table, a graph file or an adjacency matrix, or a list of them. For
            clips, also a skeleton's name: ``openpose``, ``ntu`` or ``coco``.
        features: More features: a matrix in the order of the nodes, or each id's tokens.
        id: The column of node ids.
        label: The column to predict, or several columns of 0 and 1. Or an array of labels, in the
            order of the nodes, graphs, clips or signals.
        split: A column of ``train``, ``valid`` and ``test``, or one of a file's several splits.
        split_by: Keep the rows with one value of this column together. For dates and numbers,
            test on the latest.
        task: ``classify``, ``regress`` or ``link``. By default it is inferred from the label.
        ignore: Columns to leave out.
        source: The edge column of senders.
        target: The edge column of receivers.
        weight: The edge column of weights.
        directed: Tell an edge's source from its target. By default, as the file declares.
        unknown_nodes: What to do with an edge whose end is not in the node table.
        graph: The column that says which graph or clip a row is in. Each of those has one label.
        time: The column that orders a clip's frames.
        center: The id of the joint at a skeleton's centre.
        columns: The kind of some columns, in place of the guess: ``{"zip": "category"}``.
        na_values: More spellings of a blank, in labels too.
        classes: Labels that look like a blank, such as ``unknown``, and are real classes.
        decimal: The decimal mark, where the numbers don't show it.
        date_order: Whether the ``day`` or the ``month`` comes first, where the dates don't show it.
        bipartite: Whether the two ends of an edge are ids of different things.
        transductive: Dates don't limit which node hears from which.
        edge_features: Edge columns for the network to use, or ``all``. Without any, `auto` tries
            the numbers and small categories.
        table: In a database, the table whose rows are predicted. ``data`` is then a folder of
            tables, a SQLite file, a SQLAlchemy URL or a dict of frames.
        targets: A table with a row for each example: a key of ``table``, a time and the label.
        future: Makes the examples instead, as in ``any:orders`` or ``sum:orders.total``.
        horizon: How far ahead a label looks, as in ``30d``.
        schema: A TOML file or a dict that overrides the database's keys, references and times.

    Raises:
        InputError: The data can't be read, or can be read in two ways. The message lists every
            such question, with the keyword that settles it.
    """
    arguments = ReadArguments(
        data=data,
        edges=edges,
        features=features,
        id=id,
        label=label,
        split=split,
        split_by=split_by,
        task=task,
        ignore=ignore,
        source=source,
        target=target,
        weight=weight,
        directed=directed,
        unknown_nodes=unknown_nodes,
        graph=graph,
        time=time,
        center=center,
        columns=columns,
        na_values=na_values,
        classes=classes,
        decimal=decimal,
        date_order=date_order,
        bipartite=bipartite,
        transductive=transductive,
        edge_features=edge_features,
        table=table,
        targets=targets,
        future=future,
        horizon=horizon,
        schema=schema,
    )
    return _read_dataset(arguments)


def _read_dataset(arguments: ReadArguments) -> Dataset:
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
        arguments=record_call(read, arguments),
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
    if len(sources) == 1 and (folder := as_path(sources[0])) is not None and folder.is_dir():
        if is_ogb(folder) and not folders.table_in(folder, "nodes"):
            arrays = read_ogb(folder, given.split)
            return _read_whole_graph(arrays, edge_sources, y, options, is_split_chosen=True)
        if planetoid_files(folder) and not folders.table_in(folder, "nodes"):
            return _read_whole_graph(read_planetoid(folder), edge_sources, y, options)
        sources, edge_sources = folders.tables_of(folder, edge_sources)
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
