"""`read`: files or frames go in, and a graph for `fit` comes out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from gcnkit.data.arguments import ReadArguments, record_call
from gcnkit.data.assembly.edge_table import UnknownNodes
from gcnkit.data.cells.conventions import DateOrder, Kind
from gcnkit.data.datasets import Graph
from gcnkit.data.read import read_dataset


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
    like: Any = None,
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
        like: A model, or its folder. What isn't said here is as it was said for that.

    Returns:
        The data, with a role for each column.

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
    if like is not None:
        from gcnkit.model.fitting.like import (  # Reading alone needs no network.
            fill_in_roles,
            open_like,
        )

        arguments = fill_in_roles(arguments, open_like(like))
    return replace(read_dataset(arguments), arguments=record_call(read, arguments))
