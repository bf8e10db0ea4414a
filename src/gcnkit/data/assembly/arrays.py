"""Arrays in which nodes are numbered from 0, checked and made into a `Graph`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from gcnkit.data import limits
from gcnkit.data.cells.ids import number_ids
from gcnkit.data.cells.numbers import LARGEST
from gcnkit.data.cells.table import Part, Table
from gcnkit.data.datasets import (
    NodeDataset,
)
from gcnkit.data.matrices import Matrix, concat_dense
from gcnkit.data.options import Options
from gcnkit.data.records.columns import Rows
from gcnkit.data.records.edges import Edges
from gcnkit.data.records.examples import Examples
from gcnkit.data.records.labels import Labels
from gcnkit.data.schema.label_columns import read_labels
from gcnkit.data.splits.parts import NO_PART, split_from_indices
from gcnkit.errors import InputError, quote
from gcnkit.graph.edge_list import node_count
from gcnkit.runtime import resources

log = logging.getLogger(__name__)

NODE_BYTES = 50


@dataclass(frozen=True, eq=False)
class Arrays:
    """As they were found. Each of ``parts`` is node numbers or a mask, for one split or several."""

    name: str
    edges: np.ndarray | None
    x: Matrix | None
    y: np.ndarray | None
    parts: Mapping[int, np.ndarray] = field(default_factory=dict)
    weight: np.ndarray | None = None
    count: int | None = None
    borrowed: bool = False  # The caller still holds ``x``, and may change it.
    undirected: bool = False  # The format says that each listed edge runs both ways.
    unused: Sequence[str] = ()  # What else the source holds.
    unused_of_edges: Sequence[str] = ()

    @property
    def is_stacked(self) -> bool:
        """Whether ``x`` holds many signals or clips."""
        return self.x is not None and self.x.ndim > 2


def array_graph(arrays: Arrays, options: Options) -> NodeDataset:
    name = arrays.name
    x = arrays.x
    y = arrays.y
    if arrays.edges is None:
        raise InputError(f'{name} has no array "edges".\nAdd it, with the shape (2, edges).')
    y = _validate_labels(name, y)
    x = None if x is None else validate_features(name, x, arrays.borrowed)
    sizes = {
        what: a.shape[0] for what, a in (("labels", y), ("rows of features", x)) if a is not None
    }
    sizes |= {} if arrays.count is None else {"nodes": arrays.count}
    if len(set(sizes.values())) > 1:
        found = " and ".join(f"{size:,} {what}" for what, size in sizes.items())
        raise InputError(f"{name} has {found}.\nGive each node one label and one row of features.")
    edges, count = validate_edges(
        name, arrays.edges, arrays.weight, next(iter(sizes.values()), None)
    )
    resources.check_memory(f"{name}, with {count:,} nodes,", NODE_BYTES * count)
    labels, split = labels_and_split(arrays, count, options)
    if options.directed and arrays.undirected:
        back = Edges(edges.target, edges.source, edges.weight)
        edges += back.select(edges.source != edges.target)
    return NodeDataset(
        name=name,
        ids=number_ids(0, count),
        edges=replace(edges, directed=bool(options.directed)),
        features=Rows(matrix=x),
        examples=Examples.of_each(count, label=labels, split=split),
        node_roles=dict.fromkeys(arrays.unused, "not used"),
        edge_roles=dict.fromkeys(arrays.unused_of_edges, "not used"),
    )


def labels_and_split(
    arrays: Arrays, count: int, options: Options
) -> tuple[Labels | None, np.ndarray | None]:
    """The split that ``options`` gives is the number of one of several."""
    name = arrays.name
    y = _validate_labels(name, arrays.y)
    parts = _chosen(arrays, count, options.given.split)
    if y is not None and len(y) != count:
        raise InputError(f"{name} has {len(y):,} labels for {count:,} rows.\nGive each row one.")
    split = split_from_indices(parts, count, name) if parts else None
    if y is None:
        return None, split
    table, options = tabulate_labels(name, y, options, split)
    return read_labels(table, table.columns, options.label_task), split


def _validate_labels(name: str, y: np.ndarray | None) -> np.ndarray | None:
    y = y[:, 0] if y is not None and y.shape[1:] == (1,) else y
    if y is not None and (y.ndim not in (1, 2) or 0 in y.shape[1:] or y.dtype.kind not in "biufU"):
        raise InputError(
            f"{name}: the labels are {y.dtype} values of shape {y.shape}.\n"
            "Give each node one class or number, or a row of 0 and 1 for several labels."
        )
    return y


def _chosen(arrays: Arrays, count: int, choice: str | None) -> dict[int, np.ndarray]:
    """Each part in the chosen split. A part with one list, as a test part may be, is in all."""
    parts = {
        part: nodes[None]
        if nodes.ndim != 2
        else nodes.T
        if len(nodes) == count or nodes.shape[1] == 1
        else nodes
        for part, nodes in arrays.parts.items()
    }
    splits = min(
        (len(nodes) for nodes in parts.values() if len(nodes) != 1), default=min(len(parts), 1)
    )
    if choice is not None and choice not in map(str, range(splits)):
        held = f"{splits}, numbered from 0" if splits else "none"
        raise InputError(f"{arrays.name} has no split {quote(choice)}.\nIt has {held}.")
    number = int(choice or 0)
    if splits > 1:
        log.info(f"Using split {number} of 0 to {splits - 1}. --split takes another.")
    return {k: nodes[number if len(nodes) > 1 else 0] for k, nodes in parts.items() if len(nodes)}


def validate_features(name: str, x: Matrix, borrowed: bool = True) -> Matrix:
    """In float32. A ``borrowed`` array is copied, since a model must outlast any change to it."""
    if x.ndim != 2 or x.dtype.kind not in "biuf" or not x.shape[1]:
        raise InputError(
            f"{name}: the features are {x.dtype} values of shape {x.shape}.\n"
            "Save them as numbers, with a row for each node."
        )
    limits.check_count(name, x.shape[1], limits.FEATURES, "features")
    resources.check_memory(f"{name}, with {x.shape[0]:,} rows,", NODE_BYTES * x.shape[0])
    x = x if isinstance(x, np.ndarray) else sp.csr_array(x)
    values = x if isinstance(x, np.ndarray) else x.data
    if values.size and not -LARGEST <= float(values.min()) <= float(values.max()) <= LARGEST:
        entries = sp.coo_array(x.astype(np.float64))
        k = int(np.argmin(np.abs(entries.data) <= LARGEST))
        raise InputError(
            f"{name}: feature {entries.col[k]:,} of node {entries.row[k]:,} is {entries.data[k]}.\n"
            "Replace it with a finite number, or give a node table, whose blanks are filled in."
        )
    if sp.issparse(x):
        return x.astype(np.float32)
    is_ready = x.dtype == np.float32 and x.flags.carray and not borrowed
    return x if is_ready else concat_dense([x], axis=0)


def validate_edges(
    name: str, edges: np.ndarray, weight: np.ndarray | None, count: int | None
) -> tuple[Edges, int]:
    """The edges, and the number of nodes."""
    if not edges.size:
        edges = np.zeros((2, 0), np.int32)
    if edges.ndim != 2 or 2 not in edges.shape or edges.dtype.kind not in "iu":
        raise InputError(
            f"{name}: the edges are {edges.dtype} values of shape {edges.shape}.\n"
            "Save them as integers of shape (2, edges): the sources, and then the targets."
        )
    source, target = edges if len(edges) == 2 else edges.T
    try:
        count = node_count(source, target, count)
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
    return Edges(source.astype(np.int32), target.astype(np.int32), weight), count


def tabulate_labels(
    name: str, y: np.ndarray, options: Options, split: np.ndarray | None = None
) -> tuple[Table, Options]:
    """The labels to train on, and the options with the task that their form implies."""
    y = np.asarray(_validate_labels(name, y))
    if y.ndim == 2 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        log.info("Each row of the labels has a single 1, so its position is taken as the class.")
        y = y.argmax(axis=1)
        options = replace(options, task=options.task or "classify")
    may_be_blank = "-1" not in options.conventions.classes
    table = label_table(name, y, split if may_be_blank else None)
    return table.with_conventions(options.conventions), options


def label_table(name: str, y: np.ndarray, split: np.ndarray | None = None) -> Table:
    y = y[:, 0] if y.shape[1:] == (1,) else y
    named = {"y": y} if y.ndim == 1 else {f"y{k}": column for k, column in enumerate(y.T)}
    cells = pa.table({key: _with_blanks(column, split) for key, column in named.items()})
    return Table(cells, (Part(name, np.arange(len(y)), "node"),))


def _with_blanks(y: np.ndarray, split: np.ndarray | None) -> np.ndarray:
    """NaN and "" are blanks. So is -1, where the file's split leaves all those nodes out."""
    if y.dtype.kind == "U":
        return np.where(y == "", np.array(None), y)
    y = y.astype(np.float64 if y.dtype.kind == "f" else y.dtype.newbyteorder("="))
    unknown = y.dtype.kind in "if" and split is not None and (split[y == -1] == NO_PART).all()
    return np.where(y == -1, np.nan, y) if unknown and (y == -1).any() else y
