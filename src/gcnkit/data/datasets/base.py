"""A data set: nodes with ids, features, labels and a split, and the edges between them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from gcnkit.data.cells.conventions import Conventions
from gcnkit.data.cells.table import Table
from gcnkit.data.matrices import Matrix, dense, stacked
from gcnkit.data.records.labels import Labels
from gcnkit.data.records.segments import Members
from gcnkit.data.schema.label_columns import label_candidates
from gcnkit.data.schema.time_columns import Times
from gcnkit.data.splits.holdout import LINK_SHARES, SHARES, Groups, Holdout
from gcnkit.errors import InputError, counted, listed
from gcnkit.graph import Adjacency
from gcnkit.graph.causal import CausalAdjacency
from gcnkit.runtime import resources

EDGE_BYTES = 50  # While an unweighted matrix is built.


@dataclass(frozen=True, eq=False)
class Edges:
    """Edges as they were listed. More can be added, with the result of listing all at once."""

    source: np.ndarray
    target: np.ndarray
    weight: np.ndarray | None = None
    directed: bool = False

    def __add__(self, more: Edges) -> Edges:
        weights = [part.weight for part in (self, more) if part.weight is not None]
        return Edges(
            np.concatenate([self.source, more.source]),
            np.concatenate([self.target, more.target]),
            np.concatenate(weights) if weights else None,
            self.directed,
        )

    def select(self, keep: np.ndarray | slice) -> Edges:
        weight = None if self.weight is None else self.weight[keep]
        return Edges(self.source[keep], self.target[keep], weight, self.directed)

    def adjacency(self, count: int) -> Adjacency:
        return Adjacency.from_edges(self.source, self.target, count, self.weight, self.directed)

    def flipped(self, where: np.ndarray | bool = True) -> Edges:
        source = np.where(where, self.target, self.source)
        target = np.where(where, self.source, self.target)
        return replace(self, source=source, target=target)

    def keys(self, ordered: bool = True) -> np.ndarray:
        """One number for each pair of ends; unless ``ordered``, whichever way it is listed."""
        edges = self if ordered else self.flipped(self.source > self.target)
        return edges.source.astype(np.int64) << 32 | edges.target

    def among(self, others: Edges) -> np.ndarray:
        """Which of these edges ``others`` lists too, in the same direction."""
        return np.isin(self.keys(), others.keys())


@dataclass(frozen=True)
class Sides:
    """In a bipartite graph, what stands before the ids of each end to keep them apart."""

    source: str
    target: str


@dataclass(frozen=True, eq=False)
class Rows:
    """What is known of each node: columns that are yet to be encoded, a matrix, both or neither."""

    table: Table | None = None
    matrix: Matrix | None = None


@dataclass(frozen=True)
class Columns:
    """The columns with a role. As an argument, None leaves a column to be found by its name."""

    id: str | None = None
    label: Sequence[str] = ()
    split: str | None = None
    split_by: str | None = None
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    graph: str | None = None
    time: str | None = None

    def __str__(self) -> str:
        return ", ".join(
            f"{role.replace('_', ' ')} {listed([name] if isinstance(name, str) else name)}"
            for role, name in vars(self).items()
            if name
        )


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """What `gcnkit.read` returns and `gcnkit.fit` takes.

    ``num_nodes`` and ``adjacency`` are public; the fields are not. Labels, the split and groups
    belong to the *rows* that are predicted: the nodes, the ``members`` or the ``pairs``. Ids are
    those of the members, if there are any, and else of the nodes.
    """

    name: str
    ids: pa.ChunkedArray
    edges: Edges
    features: Rows
    labels: Labels | None
    split: np.ndarray | None
    columns: Columns = Columns()
    # Every column of the files, with its role. The use of the feature columns is decided later.
    node_roles: dict[str, str] = field(default_factory=dict)
    edge_roles: dict[str, str] = field(default_factory=dict)
    groups: Groups | None = None
    arguments: dict[str, Any] = field(default_factory=dict)  # Of `read`, for repeating a run.
    members: Members | None = None
    for_links: bool = False
    pairs: Edges | None = None  # They depend on the seed, so `read` leaves them to `fit`.
    # A model's graph, which this one adds to. `features` then has the new nodes' rows alone.
    base: Graph | None = None
    transductive: bool = False  # Dates don't limit who hears from whom.
    times: Times | None = None  # Of the nodes. No node hears from a later one.
    sides: Sides | None = None
    # Pairs that are known to have no link. In the split and the groups, they follow the edges.
    non_links: Edges | None = None
    conventions: Conventions = field(default_factory=Conventions)

    @property
    def num_nodes(self) -> int:
        return len(self.members.nodes if self.members else self.ids)

    @property
    def _unit(self) -> str:
        """What one of the rows is called."""
        return self.members.kind if self.members else "pair" if self.for_links else "node"

    @cached_property
    def feature_matrix(self) -> Matrix:
        """The features of a model's graph, which are always encoded."""
        own = self.features.matrix
        assert own is not None and self.features.table is None
        if self.base is None:
            return own
        return stacked(self.base.feature_matrix, own) if own.shape[0] else self.base.feature_matrix

    def _rows(self, nodes: np.ndarray) -> Matrix:
        """``feature_matrix[nodes]``, without joining the new rows to all the stored ones."""
        if self.base is None:
            return self.feature_matrix[nodes]
        stored, first = self.base.feature_matrix, self.base.num_nodes
        own: Any = self.features.matrix
        new, rows = np.flatnonzero(nodes >= first), stored[nodes.clip(max=first - 1)]
        if isinstance(rows, np.ndarray):
            rows[new] = dense(own[nodes[new] - first])
            return rows
        order = np.arange(len(nodes))
        order[new] = len(nodes) + np.arange(len(new))
        return stacked(rows, own[nodes[new] - first])[order]

    @property
    def _parts(self) -> list[Adjacency]:
        """Graphs without a common edge that add up to `adjacency`, and are sooner made."""
        if self.base is not None:
            added = self.edges.select(slice(len(self.base.edges.source), None))
            old, now = self.base.edges.weight, self.edges.weight
            is_kept = old is None or now is None or np.array_equal(old, now[: len(old)])
            if is_kept and (np.maximum(added.source, added.target) >= self.base.num_nodes).all():
                return [self.base.adjacency, added.adjacency(self.num_nodes)]
        return [self.adjacency]

    def required_labels(self) -> Labels:
        if self.labels is not None:
            return self.labels
        if not (table := self.features.table) or not (others := label_candidates(table)):
            raise InputError(
                f"{self.name} has no labels.\nGive a node table with a column to predict."
            )
        raise InputError(
            f"{self.name} has no labels.\n"
            f"Name the column to predict with --label, from {listed(others, 12)}."
        )

    def encoded(self, matrix: Matrix, split: np.ndarray | None) -> Graph:
        """The graph as a model stores it, from the features of its nodes as they are listed."""
        members, matrix = self.members.arranged(matrix) if self.members else (None, matrix)
        return self.sharing_adjacency(features=Rows(matrix=matrix), split=split, members=members)

    def sharing_adjacency(self, **changes: Any) -> Graph:
        graph = replace(self, **changes)
        vars(graph)["adjacency"] = self.adjacency
        return graph

    def holdout(self, seed: int) -> Holdout:
        shares = LINK_SHARES if self.for_links else SHARES
        return Holdout(self.required_labels(), self.groups, seed, self.name, shares, self._unit)

    @cached_property
    def adjacency(self) -> Adjacency:
        """The edges, with the nodes numbered in the order of their rows."""
        edges = self.edges
        each = EDGE_BYTES * (1 if edges.weight is None else 3)
        resources.check_memory(f"The graph of {self.name}", each * len(edges.source))
        return edges.adjacency(self.num_nodes)

    @cached_property
    def message_graph(self) -> Adjacency:
        """`adjacency`, with the times that limit its messages."""
        if self.times is None:
            return self.adjacency
        return CausalAdjacency(self.adjacency, self.times.order)

    def __repr__(self) -> str:
        sizes = f"{self.num_nodes:,} nodes, {self.adjacency.num_edges:,} edges"
        members = f"{counted(len(self.ids), self._unit)}, " if self.members else ""
        return f"Graph({self.name!r}, {members}{sizes})"
