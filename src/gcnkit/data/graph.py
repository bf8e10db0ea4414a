"""A data set: nodes with ids, features, labels and a split, and the edges between them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from gcnkit.data.labels import Labels
from gcnkit.data.table import Table
from gcnkit.errors import quoted
from gcnkit.graph import Adjacency

Matrix: TypeAlias = np.ndarray | sp.csr_array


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


@dataclass(frozen=True)
class Columns:
    """The columns with a role. As an argument, None leaves a column to be found by its name."""

    id: str | None = None
    label: str | None = None
    split: str | None = None
    source: str | None = None
    target: str | None = None
    weight: str | None = None

    def __str__(self) -> str:
        return ", ".join(f"{role} {quoted(name)}" for role, name in vars(self).items() if name)


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """What `gcnkit.read` returns and `gcnkit.fit` takes.

    ``num_nodes`` and ``adjacency`` are public; the fields are not.
    """

    name: str
    ids: pa.ChunkedArray
    edges: Edges
    features: Matrix | Table | None
    labels: Labels | None
    split: np.ndarray | None
    columns: Columns = Columns()

    @property
    def num_nodes(self) -> int:
        return len(self.ids)

    @property
    def _matrix(self) -> Matrix:
        """The features of a model's graph, which are always encoded."""
        assert isinstance(self.features, np.ndarray | sp.csr_array)
        return self.features

    @cached_property
    def adjacency(self) -> Adjacency:
        """The edges, with the nodes numbered in the order of their rows."""
        edges = self.edges
        return Adjacency.from_edges(
            edges.source, edges.target, self.num_nodes, edges.weight, edges.directed
        )

    def __repr__(self) -> str:
        return f"Graph({self.name!r}, {self.num_nodes:,} nodes, {self.adjacency.num_edges:,} edges)"
