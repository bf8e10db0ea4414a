"""Data sets with an example for each of many members: graphs, signals or clips."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from gcnkit.data.datasets.base import Dataset, FittingRows
from gcnkit.data.matrices import Matrix
from gcnkit.data.records.labels import Labels
from gcnkit.data.records.segments import Segments
from gcnkit.data.splits.causality import fitted_mask
from gcnkit.errors import pluralise


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Collection(Dataset):
    """Its ids are those of the members. Example k is member k, and has segment k of the rows."""

    size_unit = "nodes"

    node_ids: pa.ChunkedArray
    segments: Segments

    @property
    def num_nodes(self) -> int:
        return len(self.node_ids)

    @property
    def sizes(self) -> np.ndarray:
        return self.segments.sizes

    @property
    def num_listed_rows(self) -> int:
        return len(self.segments.owners)

    def node_ids_of(self, member: int) -> pa.ChunkedArray:
        return self.node_ids

    def with_encoding(self, matrix: Matrix, split: np.ndarray | None) -> Self:
        encoded = super().with_encoding(self.segments.arrange(matrix), split)
        return encoded.with_changes(segments=Segments(self.segments.starts))

    def without_rows(self) -> Self:
        """The graph that all members share is part of the model, and stays."""
        return replace(
            super().without_rows(), edges=self.edges, segments=Segments(np.zeros(1, np.int64))
        )

    def past_rows(self, split: np.ndarray) -> np.ndarray | None:
        groups = self.examples.group
        if groups is None or not groups.ordered or self.transductive:
            return None
        return np.flatnonzero(fitted_mask(self.labels, split))

    def identifying_parts(self) -> Iterator[np.ndarray]:
        yield self.segments.starts

    def fitting_rows(
        self, train: np.ndarray, labels: Labels | None, past: np.ndarray | None
    ) -> FittingRows:
        """The nodes of one member agree anyway, so one of each is checked for leaks."""
        owners = self.segments.owners
        nodes = np.flatnonzero(np.isin(owners, train, kind="table"))
        shuffled = np.random.default_rng(0).permutation(nodes)
        one_of_each = shuffled[np.unique(owners[shuffled], return_index=True)[1]]
        return FittingRows(nodes, labels and labels.take(owners), one_of_each)

    def __repr__(self) -> str:
        sizes = f"{self.num_nodes:,} nodes, {self.adjacency.num_edges:,} edges"
        return f"Graph({self.name!r}, {pluralise(len(self.ids), self.unit)}, {sizes})"
