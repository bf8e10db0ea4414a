"""One graph, with examples that are pairs of nodes."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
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
from gcnkit.data.schema.sides import starts_with
from gcnkit.data.splits.holdout import LINK_SHARES
from gcnkit.data.splits.pairs import draw_examples, joins_same_pair, two_sides
from gcnkit.data.splits.parts import TRAIN
from gcnkit.graph import Adjacency
from gcnkit.graph.paths import measure_activity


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
    edge_times: np.ndarray | None = None  # Where the split is by them.
    is_late: np.ndarray | None = None  # An edge after the training period, even a repeat.
    has_sides: bool | None = None  # Where the edges that showed it are gone.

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
        if self.is_late is not None:
            is_trained &= ~self.is_late
        is_loop = self.edges.source == self.edges.target
        return self.edges.select(is_trained | is_loop).adjacency(self.num_nodes)

    @cached_property
    def side_masks(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Of the sources and of the targets, where links only join the two."""
        if (is_source := self.source_side) is not None:
            return is_source, ~is_source
        return None if self.has_sides is False else two_sides(self.edges, self.num_nodes)

    @cached_property
    def source_side(self) -> np.ndarray | None:
        """Where the sides' ids overlap, only a column can say which side an id is on."""
        sides = self.sides
        if sides is None or not (sides.source or sides.target):
            return None
        if sides.source:
            return starts_with(self.ids, sides.source)
        return ~starts_with(self.ids, sides.target)

    def measure_activity(self, before: float = np.inf) -> np.ndarray:
        """Each node's recent edges, of those that carry messages and are earlier than that."""
        times, edges = self.edge_times, self.edges
        if times is not None:
            times = np.append(times, [np.inf] * (len(edges.source) - len(times)))  # New ones.
            is_known = ~np.isnan(times) & ((times < before) | (before == np.inf))
            if self.hides_held_out and self.is_late is not None:
                is_known &= ~self.is_late
            times, edges = times[is_known], edges.select(is_known)
        return measure_activity(edges.ends(), times, self.num_nodes)

    def without_pairs(self, pairs: Edges) -> Self:
        """With no edge between any of them."""
        is_kept = ~joins_same_pair(self.edges, pairs)
        times = self.edge_times
        times = None if times is None else times[is_kept[: len(times)]]
        return replace(self, edges=self.edges.select(is_kept), edge_times=times, is_late=None)

    def orient(self, pairs: Edges) -> Edges:
        """With two sides, from the sources'."""
        return pairs.flip(self.side_masks[1][pairs.source]) if self.side_masks else pairs

    def with_encoding(self, matrix: Matrix, split: np.ndarray | None) -> Self:
        encoded, group = super().with_encoding(matrix, split), self.examples.group
        if self.edge_times is None or group is None or split is None:
            return encoded
        is_late = self.edge_times > group.keys[split == TRAIN].max()
        return encoded.with_changes(is_late=is_late)

    def without_rows(self) -> Self:
        has_sides = self.side_masks is not None
        times = None if self.edge_times is None else np.zeros(0)
        return replace(
            super().without_rows(),
            non_links=None,
            edge_times=times,
            is_late=None,
            has_sides=has_sides,
        )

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
