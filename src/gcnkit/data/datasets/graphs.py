"""Many graphs, each with nodes and edges of its own."""

import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa

from gcnkit.data.datasets.collection import Collection
from gcnkit.data.matrices import Matrix, zeros

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GraphDataset(Collection):
    """The graphs lie side by side in one matrix, and the features have a row for each node."""

    unit = "graph"

    def node_ids_of(self, member: int) -> pa.ChunkedArray:
        first, end = self.segments.starts[member : member + 2].tolist()
        return self.node_ids[first:end]

    def without_rows(self) -> Self:
        bare = super().without_rows()
        no_ids = pa.chunked_array([pa.array([], self.node_ids.type)])
        return replace(bare, node_ids=no_ids, edges=self.edges.select(np.zeros(0, np.int64)))

    def count_without_edges(self) -> int:
        """How many of the graphs have several nodes and no edge."""
        is_bare = self.sizes > 1
        is_bare[self.segments.starts.searchsorted(self.edges.source, "right") - 1] = False
        return int(is_bare.sum())

    def stand_in_features(self, past: np.ndarray | None) -> Matrix:
        log.info("There are no features, so the graphs are known by their shapes alone.")
        return zeros(self.num_listed_rows, 0)
