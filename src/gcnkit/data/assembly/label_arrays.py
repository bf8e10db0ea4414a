"""Labels that are given as an array, in the order of the nodes or of a collection's members."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gcnkit.data.assembly.arrays import tabulate_labels
from gcnkit.data.cells.ids import number_ids
from gcnkit.data.cells.table import Part, Table
from gcnkit.data.io.array_files.numpy_files import as_array
from gcnkit.data.io.files import as_list, as_path, format_of
from gcnkit.data.io.gather import Gathered
from gcnkit.data.options import Options
from gcnkit.data.schema.names import KEY
from gcnkit.errors import InputError, quote

NAME = "the array of labels"


def read_label_array(label: Any, sources: list[Any], has_columns: bool) -> np.ndarray | None:
    """None where ``label`` names columns. A list does so if it can: names don't repeat."""
    given = label[0] if isinstance(label, list | tuple) and len(label) == 1 else label
    if format_of(given) == ".npy" or (not has_columns and as_path(given)):
        if (stored := as_array(given)) is None:
            raise InputError(
                f"An array has no column {quote(given)}.\n"
                'Give the labels as an .npy file, or in an .npz beside x as "y".'
            )
        return _plain(stored)
    if isinstance(label, pd.Series):
        _check_order(label, sources)
        return _plain(label.to_numpy())
    if as_path(given) is None and (array := as_array(given)) is not None:
        return _plain(array)
    items = as_list(label)
    are_names = all(isinstance(item, str | int) for item in items)
    are_names = are_names and (len(items) <= 2 or len(set(items)) == len(items))
    if not items or (has_columns and (are_names or not isinstance(label, list | tuple))):
        return None
    try:
        return _plain(np.asarray(label))
    except ValueError:
        raise InputError("The labels differ in length.\nGive each row as many.") from None


def attach_to_nodes(found: Gathered, y: np.ndarray, options: Options) -> tuple[Gathered, Options]:
    """The labels become columns of the nodes. Where only edges name those, they count from 0."""
    if len(found.tables or found.graphs) > 1:
        raise InputError("An array of labels follows one table's rows.\nJoin the tables first.")
    if found.tables:
        nodes, options = attach_labels(found.tables[0], y, options)
        return replace(found, tables=[nodes]), options
    if found.graphs:
        graph = found.graphs[0]
        nodes, options = attach_labels(graph.nodes, y, options)
        links = [replace(graph, nodes=nodes) if link is graph else link for link in found.links]
        return replace(found, links=links), options
    part = Part(f"{NAME}, whose nodes count from 0", np.arange(len(y)), "node")
    nodes, options = attach_labels(
        Table(pa.table({KEY: number_ids(0, len(y))}), (part,)), y, options
    )
    return replace(found, tables=[nodes]), options


def attach_labels(table: Table, y: np.ndarray, options: Options) -> tuple[Table, Options]:
    """The table with the labels as columns, and the options that name those."""
    labels, options = tabulate_labels(NAME, y, options)
    if len(labels) != len(table):
        raise InputError(
            f"There are {len(labels):,} labels, but {table.name} has {len(table):,} rows.\n"
            "Give each row one label, in the same order."
        )
    names = labels.columns if len(labels.columns) > 1 else ["label"]
    for name, column in zip(names, labels.columns, strict=True):
        if table.find(name):
            raise InputError(
                f"{table.name} has a column {quote(name)}, and labels are given as an array too."
                "\nRemove or rename the column."
            )
        table = table.with_column(name, labels[column])
    return table, replace(options, given=replace(options.given, label=names))


def _check_order(labels: pd.Series, sources: list[Any]) -> None:
    frames = [source for source in sources if isinstance(source, pd.DataFrame)]
    rows = frames[0].index if frames else pd.RangeIndex(len(labels))
    if not labels.index.equals(rows):
        raise InputError(
            "The index of the labels is not that of the rows, so their orders may differ.\n"
            "Put the labels in the rows' order, and pass labels.to_numpy()."
        )


def _plain(y: Any) -> np.ndarray:
    """Python objects become numbers or text, in which a blank stays one."""
    y = np.asarray(y)
    if y.dtype != object:
        return y
    blank = pd.isna(y)
    if all(isinstance(value, int | float | np.number) for value in y[~blank]):
        return np.where(blank, np.nan, y).astype(np.float64)
    return np.where(blank, "", y).astype(str)
