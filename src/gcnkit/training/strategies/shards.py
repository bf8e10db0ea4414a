"""What one process trains on: a whole graph, or its shard of one."""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from gcnkit.data.matrices import Matrix
from gcnkit.data.splits.parts import TRAIN
from gcnkit.graph import Adjacency
from gcnkit.graph.selection import community_order, reorder_nodes
from gcnkit.inference.inputs import network_graphs
from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.kernels.halo import HaloCsr
from gcnkit.nn.models.architecture import Architecture
from gcnkit.objectives import Objective
from gcnkit.runtime.process_group import ProcessGroup

CACHED_FLOATS = 2**21  # A nodes by width matrix above this size is read faster once reordered.
ENTRIES_PER_NODE = 20  # That take as long as the node's own products do.


@dataclass(frozen=True, eq=False)
class Shard:
    """Row k is the node ``nodes[k]``. The graphs are normalised by the whole graph's degrees."""

    graphs: list[Adjacency]
    features: Matrix
    objective: Objective
    nodes: np.ndarray
    cuts: np.ndarray | None = None  # Where each process's rows start, if there are several.
    # For mini-batches: some training nodes from all over the graph, as columns, and their labels.
    examples: tuple[np.ndarray, Objective] | None = None

    @staticmethod
    def whole(
        architecture: Architecture, adjacency: Adjacency, features: Matrix, objective: Objective
    ) -> Shard:
        if adjacency.num_nodes * architecture.hidden <= CACHED_FLOATS or not architecture.edges:
            nodes = np.arange(adjacency.num_nodes)
            return Shard(network_graphs(adjacency, architecture), features, objective, nodes)
        graphs, order = _in_order(architecture, adjacency)
        return Shard(graphs, features[order], objective.take(order), order)

    @staticmethod
    def deal(
        architecture: Architecture,
        adjacency: Adjacency,
        features: Matrix,
        objective: Objective,
        count: int,
        in_batches: bool = False,
    ) -> Iterator[Shard]:
        """Runs of the community order, of equal work. The first process's comes last."""
        graphs, order = _in_order(architecture, adjacency)
        work = graphs[0].matrix.pattern.starts + ENTRIES_PER_NODE * np.arange(len(order) + 1)
        places = np.arange(count + 1)
        even = work.searchsorted(places * work[-1] // count)
        cuts = np.maximum.accumulate((even - places).clip(0, len(order) - count)) + places
        train = np.flatnonzero(objective.split[order] == TRAIN) if in_batches else None
        first, *others = enumerate(pairwise(cuts.tolist()))
        for rank, (lo, hi) in (*others, first):
            examples = None
            if train is not None:
                examples = train[rank::count], objective.take(order[train[rank::count]])
            nodes = order[lo:hi]
            rows = [graph.with_matrix(_copy(graph.matrix, lo, hi)) for graph in graphs]
            own = objective.take(nodes).with_epoch_metrics(objective.epoch_metrics)
            yield Shard(rows, features[nodes], own, nodes, cuts, examples)

    def among(self, processes: ProcessGroup) -> Shard:
        """Ready to exchange its boundary rows with the others."""
        assert self.cuts is not None
        self.objective.processes = processes
        graphs = [g.with_matrix(HaloCsr.of(g.matrix, self.cuts, processes)) for g in self.graphs]
        return replace(self, graphs=graphs)


def _in_order(
    architecture: Architecture, adjacency: Adjacency
) -> tuple[list[Adjacency], np.ndarray]:
    order = community_order(adjacency)
    return network_graphs(reorder_nodes(adjacency, order), architecture), order


def _copy(matrix: Csr, lo: int, hi: int) -> Csr:
    """Rows that no longer hold on to the whole matrix. ``symmetric`` still describes that."""
    rows = matrix.row_range(lo, hi)
    edges = deepcopy(rows.pattern.edges)
    pattern = Pattern(rows.pattern.starts, rows.pattern.columns.copy(), rows.shape, edges)
    return Csr(pattern, rows.values.clone(), matrix.symmetric)
