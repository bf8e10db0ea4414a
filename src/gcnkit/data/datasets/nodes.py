"""One graph, with an example for each node."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from gcnkit.data.cells.ids import number_ids
from gcnkit.data.datasets.single_graph import SingleGraphDataset
from gcnkit.data.matrices import Matrix, compact
from gcnkit.data.questions import ask
from gcnkit.data.records.columns import Rows
from gcnkit.data.records.edges import Edges
from gcnkit.data.records.examples import Examples, Groups
from gcnkit.data.splits.causality import examples_up_to, fitted_mask
from gcnkit.errors import quote
from gcnkit.graph import Adjacency
from gcnkit.graph.causal import CausalAdjacency

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class NodeDataset(SingleGraphDataset):
    """Example k is node k. Where the examples have times, no node hears from a later one."""

    unit = "node"

    @staticmethod
    def without_edges(name: str, features: Matrix) -> NodeDataset:
        count = features.shape[0]
        none = np.zeros(0, np.int32)
        return NodeDataset(
            name=name,
            ids=number_ids(0, count),
            edges=Edges(none, none),
            features=Rows(matrix=features),
            examples=Examples.of_each(count),
        )

    @cached_property
    def message_graph(self) -> Adjacency:
        times = self.examples.time
        return self.adjacency if times is None else CausalAdjacency(self.adjacency, times.order)

    def prepare_examples(self, seed: int) -> Self:
        """With the times that training obeys, if any."""
        examples, times = self.examples, self.examples.time
        if times is None:
            return self
        if self.transductive:
            return self.with_examples(time=None)
        column = quote(times.column)
        if examples.split is None and examples.group is None:
            ask(
                f"{self.name}: the rows are the same things at several values of {column}. In a "
                "random split, a row would learn from its own future.",
                f"Pass --split-by {column} to test on the latest rows, or --transductive if the "
                "order doesn't matter.",
            )
            return self.with_examples(time=None)
        log.info(f"No node hears from one with a later {column}. --transductive lifts that.")
        # A validation part or folds that are still to be made are then made by time too.
        by_time = Groups(times.column, times.order, ordered=True)
        return self.with_examples(group=examples.group or by_time)

    def past_rows(self, split: np.ndarray) -> np.ndarray | None:
        if self.examples.time is None:
            return None
        order = self.examples.time.order
        return np.flatnonzero(order <= order[fitted_mask(self.labels, split)].max())

    def up_to(self, past: np.ndarray) -> Self:
        place = np.full(self.num_nodes, -1, np.int32)
        place[past] = np.arange(len(past))
        edges = replace(
            self.edges, source=place[self.edges.source], target=place[self.edges.target]
        )
        examples = examples_up_to(self.examples, past)
        return replace(
            self,
            ids=self.ids.take(past),
            edges=edges.select((edges.source >= 0) & (edges.target >= 0)),
            features=Rows(matrix=compact(self.feature_matrix[past])),
            examples=replace(examples, entity=place[examples.entity]),
        )

    def with_only(self, nodes: np.ndarray) -> Self:
        """These nodes' ids and times, with no edges or features, to join new nodes to."""
        examples = Examples.of_each(
            len(nodes), self.examples.time and self.examples.time.take(nodes)
        )
        return replace(self._without_rows, ids=self.ids.take(nodes), examples=examples)

    @cached_property
    def _without_rows(self) -> Self:
        return self.without_rows()

    def identifying_parts(self) -> Iterator[np.ndarray]:
        if self.examples.time:
            yield self.examples.time.values

    def extend(
        self, ids: pa.ChunkedArray, edges: Edges, new_features: Matrix, new_times: np.ndarray
    ) -> Self:
        times = self.examples.time
        if times is not None:
            times = replace(times, values=np.append(times.values, new_times))
        return self._with_more(ids, edges, new_features, examples=Examples.of_each(len(ids), times))
