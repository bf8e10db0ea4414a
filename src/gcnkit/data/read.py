"""`read`: tells what kind of data it is given, and calls that kind's reader."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, get_args

import pyarrow as pa

from gcnkit.data import folders
from gcnkit.data.arguments import described
from gcnkit.data.arrays import Arrays, array_graph
from gcnkit.data.edge_table import UnknownNodes
from gcnkit.data.extra_features import with_features
from gcnkit.data.files import as_list, as_path
from gcnkit.data.formats.ogb import is_ogb, read_ogb
from gcnkit.data.formats.opening import open_arrays
from gcnkit.data.formats.planetoid import planetoid_files, read_planetoid
from gcnkit.data.from_tables import Options, table_graph
from gcnkit.data.gather import gather
from gcnkit.data.graph import Columns, Graph
from gcnkit.data.label_columns import TaskName
from gcnkit.errors import InputError, quoted


def read(
    data: Any = None,
    *,
    edges: Any = None,
    features: Any = None,
    id: str | None = None,
    label: str | Sequence[str] | None = None,
    split: str | int | None = None,
    split_by: str | None = None,
    task: TaskName | None = None,
    ignore: str | Sequence[str] = (),
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    directed: bool = False,
    unknown_nodes: UnknownNodes = "error",
) -> Graph:
    """Read a graph for `fit`. The keywords are the flags of ``gcnkit train``.

    Args:
        data: A node table (a file or a data frame), a graph file, or a list of them; a NetworkX
            graph, a SciPy matrix or a PyG ``Data``; a folder; or the name of a data set to
            download. Without it, the nodes are those that ``edges`` names.
        edges: An edge table, a graph file or an adjacency matrix, or a list of them.
        features: More features: a matrix in the order of the nodes, or each id's tokens.
        id: The column of node ids.
        label: The column to predict, or several columns of 0 and 1.
        split: A column of ``train``, ``valid`` and ``test``, or one of a file's several splits.
        split_by: Keep the rows with one value of this column together. For dates and numbers,
            test on the latest.
        task: ``classify`` or ``regress``. By default it is inferred from the label.
        ignore: Columns to leave out.
        source: The edge column of senders.
        target: The edge column of receivers.
        weight: The edge column of weights.
        directed: Tell an edge's source from its target.
        unknown_nodes: What to do with an edge whose end is not in the node table.
    """
    arguments = described(read, locals())
    if task not in (None, *get_args(TaskName)):
        raise InputError(f"--task is {quoted(task)}. Use classify or regress.")
    if split is not None and split_by is not None:
        raise InputError("--split and --split-by would each decide the split.\nPass one of them.")
    names = split, split_by, source, target, weight
    id, *others = (None if name is None else str(name) for name in (id, *names))
    given = Columns(id, [str(name) for name in as_list(label)], *others)
    ignored = [str(name) for name in as_list(ignore)]
    options = Options(given, ignored, features, bool(directed), unknown_nodes, task)
    return replace(_read(as_list(data), as_list(edges), options), arguments=arguments)


def _read(sources: list[Any], links: list[Any], options: Options) -> Graph:
    given = options.given
    if not sources and not links:
        raise InputError("No data is given.\nName a node table, a graph file or a data set.")
    if len(sources) == 1:
        only = folders.existing(sources[0])
        folder = path if (path := as_path(only)) is not None and path.is_dir() else None
        if folder is None:
            if (arrays := open_arrays(only)) is not None:
                return _whole(arrays, given.split, links, options)
        elif nodes := folders.table_in(folder, "nodes"):
            sources, links = [nodes], links or as_list(folders.table_in(folder, "edges"))
        elif is_ogb(folder):
            return _whole(read_ogb(folder, given.split), None, links, options)
        elif planetoid_files(folder):
            return _whole(read_planetoid(folder), given.split, links, options)
        else:
            raise folders.unknown_folder(folder)
    graph = table_graph(gather(sources, links, given), options)
    pa.default_memory_pool().release_unused()  # The edges' text is no longer needed.
    return graph


def _whole(arrays: Arrays, split: str | None, links: list[Any], options: Options) -> Graph:
    """The graph of a file or folder that holds its own edges, labels and split."""
    flags = {**vars(options.given), "split": None, "edges": links, "ignore": options.ignore}
    flags["unknown_nodes"] = options.unknown_nodes != "error"
    if used := [f"--{flag.replace('_', '-')}" for flag, value in flags.items() if value]:
        raise InputError(
            f"{arrays.name} is a whole graph, not a table.\nLeave out {', '.join(used)}."
        )
    graph = array_graph(arrays, split, options.task)
    rows = graph.features
    if options.features is not None:
        rows = with_features(rows, graph.ids, options.features, graph.num_nodes)
    return replace(graph, features=rows, edges=replace(graph.edges, directed=options.directed))
