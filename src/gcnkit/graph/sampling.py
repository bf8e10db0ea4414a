"""Neighbour sampling. Weights come from the normalised whole graph, and so do its degrees."""

from collections.abc import Sequence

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
        self._graphs, self._nodes = graphs, np.empty(min(room, count), np.int64)
        self._place = np.full(count, -1, np.int32)

    def draw(
        self, seeds: np.ndarray, hops: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, list[list[Adjacency]]]:
        """The batch's nodes, with the distinct ``seeds`` first, and each layer's matrices.

        A matrix has a column for each node that its layer takes in, and rows for the first few.
        """
        nodes, place, count, layers = self._nodes, self._place, len(seeds), []
        nodes[:count], place[seeds] = seeds, np.arange(count)
        for _ in range(hops):
            known, found = nodes[:count], []
            strangers = np.empty((len(self._graphs), count), np.int64)
            for graph, out in zip(self._graphs, strangers, strict=True):
                count_strangers(graph.matrix.arrays, known, place, out)
            most = FANOUT
            while len(nodes) < len(place) and count + strangers.clip(max=most).sum() > len(nodes):
                most -= 1
            for graph, others in zip(self._graphs, strangers, strict=True):
                matrix, key = graph.matrix.arrays, rng.integers(2**64, dtype=np.uint64)
                size = (matrix[0][known + 1] - matrix[0][known] - (others - most).clip(0)).sum()
                rows = (
                    np.zeros(len(known) + 1, np.int64),
                    np.empty(size, "i4"),
                    np.empty(size, "f4"),
                )
                count = draw_rows(matrix, others, most, key, nodes, count, place, rows)
                found.append((graph, *rows))
            layers.append(
                [
                    graph.with_matrix(
                        Csr(Pattern(a, b, (len(known), count)), torch.from_numpy(values))
                    )
                    for graph, a, b, values in found
                ]
            )
        place[nodes[:count]] = -1
        return nodes[:count].copy(), layers[::-1]
