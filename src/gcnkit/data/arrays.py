"""Arrays in which nodes are numbered from 0, checked and made into a `Graph`."""

from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp

from gcnkit.data.graph import Edges, Graph, Matrix
from gcnkit.data.ids import numbered
from gcnkit.data.labels import read_labels
from gcnkit.data.numbers import LARGEST
from gcnkit.data.split import NO_PART, split_from_indices
from gcnkit.errors import InputError
from gcnkit.graph.edge_list import node_count


def array_graph(
    name: str,
    edges: np.ndarray,
    x: Matrix | None,
    y: np.ndarray,
    parts: Mapping[int, np.ndarray],
    weight: np.ndarray | None = None,
) -> Graph:
    y = y[:, 0] if y.shape[1:] == (1,) else y
    if y.ndim != 1 or y.dtype.kind not in "biufU":
        raise InputError(
            f"{name}: the labels are {y.dtype} values of shape {y.shape}.\n"
            "Give each node one class, as a number or as text."
        )
    if x is not None and x.shape[:1] != y.shape:
        raise InputError(
            f"{name}: there are {len(y):,} labels, but features of shape {x.shape}.\n"
            "Give each node one label and one row of features."
        )
    split = split_from_indices(parts, len(y), name) if parts else None
    return Graph(
        name=name,
        ids=numbered(0, len(y)),
        edges=checked_edges(name, edges, weight, len(y)),
        features=None if x is None else checked_features(name, x),
        labels=read_labels(_with_blanks(y, split), f"{name}, the label"),
        split=split,
    )


def checked_features(name: str, x: Matrix) -> Matrix:
    if x.ndim != 2 or x.dtype.kind not in "biuf" or not x.shape[1]:
        raise InputError(
            f"{name}: the features are {x.dtype} values of shape {x.shape}.\n"
            "Save them as numbers, with a row for each node."
        )
    values = x.data if isinstance(x, sp.csr_array) else x
    if values.size and not -LARGEST <= float(values.min()) <= float(values.max()) <= LARGEST:
        entries = sp.coo_array(x.astype(np.float64))
        k = int(np.argmin(np.abs(entries.data) <= LARGEST))
        raise InputError(
            f"{name}: feature {entries.col[k]:,} of node {entries.row[k]:,} is {entries.data[k]}.\n"
            "Replace it with a finite number, or give a node table, whose blanks are filled in."
        )
    return x.astype(np.float32) if sp.issparse(x) else np.ascontiguousarray(x, np.float32)


def checked_edges(name: str, edges: np.ndarray, weight: np.ndarray | None, count: int) -> Edges:
    if not edges.size:
        edges = np.zeros((2, 0), np.int32)
    if edges.ndim != 2 or 2 not in edges.shape or edges.dtype.kind not in "iu":
        raise InputError(
            f"{name}: the edges are {edges.dtype} values of shape {edges.shape}.\n"
            "Save them as integers of shape (2, edges): the sources, and then the targets."
        )
    source, target = edges if len(edges) == 2 else edges.T
    try:
        node_count(source, target, count)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    if weight is not None:
        if weight.shape != source.shape or weight.dtype.kind not in "biuf":
            raise InputError(
                f"{name}: there are {len(source):,} edges, but {weight.dtype} weights of shape "
                f"{weight.shape}.\nGive each edge one number."
            )
        weight = weight.astype(np.float64)
        if len(bad := np.flatnonzero(~((weight >= 0) & (weight <= LARGEST)))):
            raise InputError(
                f"{name}: edge {bad[0]:,} has the weight {weight[bad[0]]}.\n"
                "Give every edge a finite weight of 0 or more."
            )
    return Edges(source.astype(np.int32), target.astype(np.int32), weight)


def _with_blanks(y: np.ndarray, split: np.ndarray | None) -> np.ndarray:
    """NaN and "" are blanks. So is -1, where the file's split leaves all those nodes out."""
    if y.dtype.kind == "U":
        return np.where(y == "", np.array(None), y)
    y = y.astype(np.float64 if y.dtype.kind == "f" else y.dtype.newbyteorder("="), copy=False)
    unknown = y.dtype.kind in "if" and split is not None and (split[y == -1] == NO_PART).all()
    return np.where(y == -1, np.nan, y) if unknown and (y == -1).any() else y
