"""What every kind of data set has: ids, edges, features and a table of examples."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from gcnkit.data.cells.conventions import Conventions
from gcnkit.data.matrices import Matrix
from gcnkit.data.records.columns import Columns, Rows
from gcnkit.data.records.edges import Edges
from gcnkit.data.records.examples import Examples
from gcnkit.data.records.labels import Labels
from gcnkit.data.schema.label_columns import label_candidates
from gcnkit.data.splits.holdout import SHARES, Holdout
from gcnkit.errors import InputError, quote_all
from gcnkit.graph import Adjacency
from gcnkit.runtime import resources

EDGE_BYTES, WEIGHTED_EDGE_BYTES = 50, 150  # While the matrix is built.


class Graph(ABC):
    """What `gcnkit.read` returns and `gcnkit.fit` takes."""

    @property
    @abstractmethod
    def num_nodes(self) -> int:
        """The number of nodes, of all graphs together in a collection."""

    @property
    @abstractmethod
    def adjacency(self) -> Adjacency:
        """The edges, with the nodes numbered in the order of their rows."""


@dataclass(frozen=True, eq=False)
class FittingRows:
    """The rows of features that an encoder learns from."""

    train: np.ndarray
    labels: Labels | None  # Of every row of features, if a column could give them away.
    checked: np.ndarray  # Those of ``train`` in which that is looked for.


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dataset(Graph):
    """A `Graph` as the package sees it. A subclass is one kind of example.

    From `read`, its features are columns and its examples may have no split. `prepare_examples`,
    `holdout` and `with_encoding` then make the data set that is trained on and stored.
    """

    unit: ClassVar[str]  # What an example is called. Stored models hold this word.
    size_unit: ClassVar[str] = "neighbours"  # What `sizes` counts.
    prefers_medians: ClassVar[bool] = False  # A quantity is then learned by its absolute error.
    held_out_shares: ClassVar[dict[int, float]] = SHARES

    name: str
    ids: pa.ChunkedArray  # Of the entities.
    edges: Edges
    features: Rows
    examples: Examples
    edge_features: Rows = field(default_factory=Rows)  # `Edges.rows` lead to them.
    asks_for_edge_features: bool = False  # Otherwise `auto` may try any that there are.
    columns: Columns = field(default_factory=Columns)
    # Every column of the files, with its role. The use of the feature columns is decided later.
    node_roles: dict[str, str] = field(default_factory=dict)
    edge_roles: dict[str, str] = field(default_factory=dict)
    conventions: Conventions = field(default_factory=Conventions)
    arguments: dict[str, Any] = field(default_factory=dict)  # Of `read`, for repeating a run.
    transductive: bool = False  # Dates don't limit who hears from whom.

    @cached_property
    def adjacency(self) -> Adjacency:
        edge_bytes = EDGE_BYTES if self.edges.weight is None else WEIGHTED_EDGE_BYTES
        resources.check_memory(f"The graph of {self.name}", edge_bytes * len(self.edges.source))
        return self.edges.adjacency(self.num_nodes)

    @property
    def message_graph(self) -> Adjacency:
        """The edges that carry messages."""
        return self.adjacency

    @property
    def feature_matrix(self) -> Matrix:
        """The features, once they are encoded."""
        assert self.features.matrix is not None and self.features.table is None
        return self.features.matrix

    @property
    def labels(self) -> Labels:
        """The examples' labels. Without any, the user is told how to give them."""
        if self.examples.label is not None:
            return self.examples.label
        remedy = "Give a node table with a column to predict."
        if self.features.table and (candidates := label_candidates(self.features.table)):
            remedy = f"Name the column to predict with --label, from {quote_all(candidates, 12)}."
        raise InputError(f"{self.name} has no labels.\n{remedy}")

    @property
    def split(self) -> np.ndarray:
        """Each example's part, once that is settled."""
        assert self.examples.split is not None
        return self.examples.split

    @property
    @abstractmethod
    def sizes(self) -> np.ndarray:
        """Of each example, or for links of each node, for the report."""

    def ids_of(self, rows: np.ndarray) -> pa.ChunkedArray:
        """Of these examples' entities."""
        return self.ids.take(self.examples.entity[rows])

    # Copies with the same nodes and edges, which share the adjacency matrix.

    def with_changes(self, **changes: Any) -> Self:
        copy = replace(self, **changes)
        vars(copy)["adjacency"] = self.adjacency
        return copy

    def with_examples(self, **changes: Any) -> Self:
        return self.with_changes(examples=replace(self.examples, **changes))

    def with_encoding(self, matrix: Matrix, split: np.ndarray | None) -> Self:
        """As a model stores it, from the features of the rows as they are listed."""
        return self.with_changes(features=Rows(matrix=matrix)).with_examples(split=split)

    def with_edge_features(self, rows: Rows) -> Self:
        edges = replace(self.edges, rows=None) if rows.matrix is None else self.edges
        return self.with_changes(edges=edges, edge_features=rows)

    def without_rows(self) -> Self:
        """An encoded data set with no entity, edge or example, but with their forms."""
        none = np.zeros(0, np.int64)
        of_edges = self.edge_features.matrix
        return replace(
            self,
            name="the model",
            ids=pa.chunked_array([pa.array([], self.ids.type)]),
            edges=self.edges.select(none),
            features=Rows(matrix=self.feature_matrix[none]),
            edge_features=Rows(matrix=None if of_edges is None else of_edges[none]),
            examples=self.examples.take(none),
        )

    # What training asks of a kind.

    def check_trainable(self) -> None:
        """Refuse at once what no recipe could learn from."""
        _ = self.labels

    def prepare_examples(self, seed: int) -> Self:
        """With the examples that are to be split."""
        return self

    def holdout(self, seed: int) -> Holdout:
        labelled = replace(self.examples, label=self.labels)
        return Holdout(labelled, seed, self.name, self.held_out_shares, self.unit)

    def past_rows(self, split: np.ndarray) -> np.ndarray | None:
        """The examples that training may know of, or None if the data has no times."""
        return None

    def up_to(self, past: np.ndarray) -> Self:
        """An encoded data set without whatever could reach training from after ``past``."""
        return self

    def identifying_parts(self) -> Iterator[np.ndarray]:
        """What else a checkpoint's identity covers, beside features, edges, split and labels."""
        yield from ()

    # What the encoder asks.

    @property
    def num_listed_rows(self) -> int:
        """The rows of the features, before they are encoded."""
        return self.num_nodes

    @property
    def needs_encoding(self) -> bool:
        return True

    def fitting_rows(
        self, train: np.ndarray, labels: Labels | None, past: np.ndarray | None
    ) -> FittingRows:
        """From the examples that are for training."""
        return FittingRows(train, labels, checked=train)

    def stand_in_features(self, past: np.ndarray | None) -> Matrix:
        """What a network gets where the data has no features. Each column names one node."""
        raise InputError(f"{self.name} has no features.\nAdd a column to learn from.")
