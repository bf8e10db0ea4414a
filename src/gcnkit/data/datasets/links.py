"""One graph, with examples that are pairs of nodes."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa

from gcnkit.data.datasets.base import FittingRows
from gcnkit.data.datasets.single_graph import SingleGraphDataset
from gcnkit.data.matrices import Matrix
from gcnkit.data.records.edges import Edges
from gcnkit.data.records.examples import Examples
from gcnkit.data.records.labels import Labels
from gcnkit.data.splits.holdout import LINK_SHARES
from gcnkit.data.splits.pairs import draw_examples, joins_same_pair
from gcnkit.data.splits.parts import TRAIN
from gcnkit.graph import Adjacency


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LinkDataset(SingleGraphDataset):
    """From `read`, the examples are the edges and then the ``non_links``, as they were listed.

    `prepare_examples` makes them distinct and labelled, and draws what non-links are missing.
    """

    unit = "pair"
    held_out_shares = LINK_SHARES

    non_links: Edges | None = None  # Pairs that are known to have no link.
    # The guard against leaks: only training edges carry messages. It is lifted for new questions.
    hides_held_out: bool = True

    @staticmethod
    def on_graph_of(
        dataset: SingleGraphDataset,
        edges: Edges,
        examples: Examples,
        non_links: Edges | None = None,
    ) -> LinkDataset:
        """With the nodes and the features of ``dataset``."""
        shared = {field.name: getattr(dataset, field.name) for field in fields(SingleGraphDataset)}
        shared.update(edges=edges, examples=examples)
        return LinkDataset(**shared, non_links=non_links)

    @property
    def pairs(self) -> Edges:
        """The ends of each example."""
        return Edges.of_ends(self.examples.entity, self.edges.directed)

    @cached_property
    def message_graph(self) -> Adjacency:
        if not self.hides_held_out:
            return self.adjacency
        is_trained = joins_same_pair(self.edges, self.pairs.select(self.split == TRAIN))
        is_loop = self.edges.source == self.edges.target
        return self.edges.select(is_trained | is_loop).adjacency(self.num_nodes)

    def with_all_edges(self) -> Self:
        """Training is over, so its held-out edges may now carry messages too."""
        return self.with_changes(hides_held_out=False)

    def with_pairs(self, pairs: Edges) -> Self:
        """To predict for ``pairs``, from all the edges."""
        return self.with_changes(examples=Examples(pairs.ends()), hides_held_out=False)

    def check_trainable(self) -> None:
        """The edges are the labels."""

    def prepare_examples(self, seed: int) -> Self:
        examples = draw_examples(self.examples, self.edges, self.num_nodes, seed, self.name)
        return self.with_changes(examples=examples)

    def fitting_rows(
        self, train: np.ndarray, labels: Labels | None, past: np.ndarray | None
    ) -> FittingRows:
        """Every node takes part in training, and none has a label."""
        nodes = self._known_nodes(past)
        return FittingRows(nodes, None, checked=nodes)

    def extend(
        self, ids: pa.ChunkedArray, edges: Edges, new_features: Matrix, new_times: np.ndarray
    ) -> Self:
        unlabelled = Examples(self.examples.entity)
        return self._with_more(ids, edges, new_features, examples=unlabelled, hides_held_out=False)
