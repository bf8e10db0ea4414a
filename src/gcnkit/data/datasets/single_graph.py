"""Data sets of one graph, to which new nodes can be joined."""

from __future__ import annotations

import logging
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from gcnkit.data.datasets.base import Dataset
from gcnkit.data.matrices import Matrix, dense, stack_rows
from gcnkit.data.records.columns import Rows, Sides
from gcnkit.data.records.edges import Edges
from gcnkit.graph import Adjacency

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SingleGraphDataset(Dataset):
    """Its ids are those of the nodes."""

    sides: Sides | None = None
    # A model's data set, which this one adds to. `features` then has the new nodes' rows alone.
    base: SingleGraphDataset | None = None

    @property
    def num_nodes(self) -> int:
        return len(self.ids)

    @cached_property
    def feature_matrix(self) -> Matrix:
        own = super().feature_matrix
        if self.base is None:
            return own
        return (
            stack_rows(self.base.feature_matrix, own) if own.shape[0] else self.base.feature_matrix
        )

    def features_of(self, nodes: np.ndarray) -> Matrix:
        """``feature_matrix[nodes]``, without joining the new rows to all the stored ones."""
        if self.base is None:
            return self.feature_matrix[nodes]
        own: Any = self.features.matrix
        first_new = self.base.num_nodes
        new = np.flatnonzero(nodes >= first_new)
        new_rows = own[nodes[new] - first_new]
        rows = self.base.feature_matrix[nodes.clip(max=first_new - 1)]
        if isinstance(rows, np.ndarray):
            rows[new] = dense(new_rows)
            return rows
        order = np.arange(len(nodes))
        order[new] = len(nodes) + np.arange(len(new))
        return stack_rows(rows, new_rows)[order]

    @property
    def adjacency_parts(self) -> list[Adjacency]:
        """Graphs without a common edge that add up to `adjacency`, and are sooner made."""
        if self.base is None:
            return [self.adjacency]
        added = self.edges.select(slice(len(self.base.edges.source), None))
        old, now = self.base.edges.weight, self.edges.weight
        keeps_weights = old is None or now is None or np.array_equal(old, now[: len(old)])
        touches_new_node = np.maximum(added.source, added.target) >= self.base.num_nodes
        if keeps_weights and touches_new_node.all():
            return [self.base.adjacency, added.adjacency(self.num_nodes)]
        return [self.adjacency]

    @property
    def sizes(self) -> np.ndarray:
        """Each node's edges, in either direction."""
        pattern = self.adjacency.matrix.pattern
        rows = pattern.rows()
        is_link = rows != pattern.columns
        degrees = np.bincount(rows[is_link], minlength=self.num_nodes)
        if self.edges.directed:
            degrees += np.bincount(pattern.columns[is_link], minlength=self.num_nodes)
        return degrees

    @abstractmethod
    def extend(
        self, ids: pa.ChunkedArray, edges: Edges, new_features: Matrix, new_times: np.ndarray
    ) -> Self:
        """To predict on. ``ids`` and ``edges`` begin with the stored ones."""

    def stand_in_features(self, past: np.ndarray | None) -> Matrix:
        log.info("There are no features, so each node gets one of its own.")
        known = self._known_nodes(past).astype(np.int32)
        places = known, np.arange(len(known), dtype=np.int32)
        return sp.csr_array((np.ones(len(known), np.float32), places), (self.num_nodes, len(known)))

    def __repr__(self) -> str:
        return f"Graph({self.name!r}, {self.num_nodes:,} nodes, {self.adjacency.num_edges:,} edges)"

    def _known_nodes(self, past: np.ndarray | None) -> np.ndarray:
        return np.arange(self.num_nodes) if past is None else past

    def _with_more(
        self, ids: pa.ChunkedArray, edges: Edges, new_features: Matrix, **changes: Any
    ) -> Self:
        features = Rows(matrix=new_features)
        return replace(self, ids=ids, edges=edges, features=features, base=self, **changes)
