"""`read`: tells what kind of data it is given, and calls that kind's reader."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gcnkit.data import downloads
from gcnkit.data.edge_table import UnknownNodes
from gcnkit.data.from_tables import read_edge_graph, read_table_graph
from gcnkit.data.graph import Columns, Graph
from gcnkit.data.npz import read_npz
from gcnkit.data.ogb import is_ogb, read_ogb
from gcnkit.data.planetoid import planetoid_files, read_planetoid
from gcnkit.data.sources import as_list, as_path, check_table_format
from gcnkit.errors import InputError


def read(
    data: Any = None,
    *,
    edges: Any = None,
    id: str | None = None,
    label: str | Sequence[str] | None = None,
    split: str | None = None,
    ignore: str | Sequence[str] = (),
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    directed: bool = False,
    unknown_nodes: UnknownNodes = "error",
) -> Graph:
    """Read a graph for `fit`. The keywords are the flags of ``gcnkit train``.

    Args:
        data: A node table (a CSV or Parquet file, a data frame, or a list of them); a folder with
            ``nodes.csv`` and ``edges.csv``; an ``.npz`` file; a Planetoid or OGB folder; or the
            name of a data set to download. Without it, the nodes are those that ``edges`` names.
        edges: The edge table, or a list of them.
        id: The column of node ids.
        label: The column to predict.
        split: A column of ``train``, ``valid`` and ``test``.
        ignore: Node columns to leave out of the features.
        source: The edge column of senders.
        target: The edge column of receivers.
        weight: The edge column of weights.
        directed: Pass messages only from source to target.
        unknown_nodes: What to do with an edge whose end is not in the node table.
    """
    labels, nodes, edge_tables = as_list(label), as_list(data), as_list(edges)
    if len(labels) > 1:
        raise InputError("Several labels are given, but a model predicts one.\nPass one --label.")
    if not nodes and not edge_tables:
        raise InputError("No data is given.\nName a node table, a graph file or a data set.")
    names = id, labels[0] if labels else None, split, source, target, weight
    given = Columns(*(None if name is None else str(name) for name in names))
    ignored = [str(name) for name in as_list(ignore)]

    if not nodes:
        return _with_direction(read_edge_graph(edge_tables, given, ignored), directed)
    path = _existing(nodes[0]) if len(nodes) == 1 else None
    if path is not None and path.is_dir() and (table := _table_in(path, "nodes")):
        nodes, edge_tables = [table], edge_tables or as_list(_table_in(path, "edges"))
    elif path is not None and (path.is_dir() or path.suffix.lower() == ".npz"):
        flags = {**vars(given), "edges": edge_tables or None, "ignore": ignored or None}
        flags["unknown-nodes"] = None if unknown_nodes == "error" else unknown_nodes
        return _with_direction(_read_whole(path, flags), directed)
    if not edge_tables:
        check_table_format(path or Path())
        raise InputError(
            f"{path or 'The node table'} has no edges.\nName the edge table with --edges."
        )
    graph = read_table_graph(nodes, edge_tables, given, ignored, unknown_nodes)
    return _with_direction(graph, directed)


def _existing(source: Any) -> Path | None:
    """The source's path, after downloading a named data set. A file of that name comes first."""
    path = as_path(source)
    if path is None or path.exists():
        return path
    if str(path).lower() in downloads.NAMES:
        return downloads.download(str(path).lower())
    raise InputError(
        f"{path} does not exist.\nGive the path of a file or folder, or one of these names: "
        f"{', '.join(downloads.NAMES)}."
    )


def _table_in(folder: Path, stem: str) -> Path | None:
    paths = (folder / f"{stem}{suffix}" for suffix in (".csv", ".tsv", ".csv.gz", ".parquet"))
    found = [path for path in paths if path.is_file()]
    if len(found) > 1:
        raise InputError(
            f"{folder} has both {found[0].name} and {found[1].name}.\n"
            "Name the node table itself, and the edge table with --edges."
        )
    return found[0] if found else None


def _read_whole(path: Path, flags: dict[str, Any]) -> Graph:
    """Read a file or folder that holds its own edges, labels and split."""
    ogb = path.is_dir() and is_ogb(path)
    if path.is_dir() and not ogb and not planetoid_files(path):
        inner = [sub for sub in sorted(path.glob("*/")) if planetoid_files(sub) or is_ogb(sub)]
        raise InputError(
            f"{path} has no nodes.csv, and is not a Planetoid or OGB folder.\n"
            + (
                f"Name one data set, such as {inner[0]}."
                if inner
                else "Name the node table itself."
            )
        )
    split = flags.pop("split") if ogb else None
    if used := [f"--{flag}" for flag, value in flags.items() if value is not None]:
        raise InputError(f"{path} is a whole graph, not a table.\nLeave out {', '.join(used)}.")
    if ogb:
        return read_ogb(path, split)
    return read_planetoid(path) if path.is_dir() else read_npz(path)


def _with_direction(graph: Graph, directed: bool) -> Graph:
    return replace(graph, edges=replace(graph.edges, directed=bool(directed)))
