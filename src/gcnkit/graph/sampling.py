"""Neighbour sampling. Weights come from the normalised whole graph, and so do its degrees."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from gcnkit.graph.adjacency import Adjacency
from gcnkit.kernels.cpu.graph.sampling import count_strangers, draw_rows
from gcnkit.kernels.csr import Csr, Pattern

FANOUT = 10


class Sampler:
    """``room`` bounds a batch's nodes, at any depth: fewer neighbours are drawn as it fills."""

    def __init__(self, graphs: Sequence[Adjacency], room: int) -> None:
        count = graphs[0].num_nodes
        self._graphs = graphs
        self._nodes = np.empty(min(room, count), np.int64)
        self._place = np.full(count, -1, np.int32)

    def draw(
        self, seeds: np.ndarray, hops: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, list[list[Adjacency]]]:
        """The batch's nodes, with the distinct ``seeds`` first, and each layer's matrices.

        A matrix has a column for each node that its layer takes in, and rows for the first few.
        """
        count = len(seeds)
        self._nodes[:count] = seeds
        self._place[seeds] = np.arange(count)
        layers = []
        for _ in range(hops):
            blocks = self._draw_layer(count, rng)
            count = blocks[0].matrix.shape[1]
            layers.append(blocks)
        nodes = self._nodes[:count].copy()
        self._place[nodes] = -1
        return nodes, layers[::-1]

    def _draw_layer(self, known: int, rng: np.random.Generator) -> list[Adjacency]:
        """Each graph's rows for the first ``known`` nodes. New neighbours join the batch."""
        strangers = np.empty((len(self._graphs), known), np.int64)
        for graph, out in zip(self._graphs, strangers, strict=True):
            count_strangers(graph.matrix.arrays, self._nodes[:known], self._place, out)
        most = self._choose_fanout(strangers)
        matrices = []
        count = known
        for graph, own in zip(self._graphs, strangers, strict=True):
            matrices.append(self._draw_matrix(graph.matrix, own, most, count, rng))
            count = matrices[-1].shape[1]
        return [
            graph.with_matrix(Csr(replace(matrix.pattern, shape=(known, count)), matrix.values))
            for graph, matrix in zip(self._graphs, matrices, strict=True)
        ]

    def _choose_fanout(self, strangers: np.ndarray) -> int:
        if len(self._nodes) == len(self._place):
            return FANOUT
        room = len(self._nodes) - strangers.shape[1]
        most = FANOUT
        while strangers.clip(max=most).sum() > room:
            most -= 1
        return most

    def _draw_matrix(
        self, whole: Csr, strangers: np.ndarray, most: int, count: int, rng: np.random.Generator
    ) -> Csr:
        """With a column for each of the ``count`` nodes so far, and for each that it adds."""
        known = self._nodes[: len(strangers)]
        degrees = whole.pattern.starts[known + 1] - whole.pattern.starts[known]
        size = (degrees - (strangers - most).clip(0)).sum()
        starts = np.zeros(len(known) + 1, np.int64)
        columns = np.empty(size, np.int32)
        values = np.empty(size, np.float32)
        slots = np.empty(0 if whole.pattern.edges is None else size, np.int64)
        key = rng.integers(2**64, dtype=np.uint64)
        out = starts, columns, values
        count = draw_rows(
            whole.arrays, strangers, most, key, self._nodes, count, self._place, out, slots
        )
        pattern = Pattern(starts, columns, (len(known), count), whole.pattern.edges_at(slots))
        return Csr(pattern, torch.from_numpy(values))
