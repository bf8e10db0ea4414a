"""Neighbour sampling. Weights come from the normalised whole graph, and so do its degrees."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch

from gcnkit.graph.adjacency import Adjacency
from gcnkit.kernels.cpu.graph.sampling import count_strangers, draw_rows, mark_known
from gcnkit.kernels.csr import Csr, Pattern

FANOUT = 10

# From a graph's matrix and some nodes, to a matrix that has their rows, and which those are.
Fetch = Callable[[Csr, np.ndarray], tuple[Csr, np.ndarray]]


class Sampler:
    """``room`` bounds a batch's nodes, at any depth: fewer neighbours are drawn as it fills."""

    def __init__(
        self, graphs: Sequence[Adjacency], room: int, fetch: Fetch = lambda *given: given
    ) -> None:
        count = graphs[0].matrix.shape[1]
        self._fetch = fetch
        self._graphs = graphs
        self._nodes = np.empty(min(room, count), np.int64)
        self._place = np.full(count, -1, np.int32)
        self._bits = np.zeros(count // 8 + 1, np.uint8)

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
        self._bits[nodes >> 3] = 0
        return nodes, layers[::-1]

    def _draw_layer(self, known: int, rng: np.random.Generator) -> list[Adjacency]:
        """Each graph's rows for the first ``known`` nodes. New neighbours join the batch."""
        mark_known(self._bits, self._nodes[:known])
        fetched = [self._fetch(graph.matrix, self._nodes[:known]) for graph in self._graphs]
        strangers = np.empty((len(fetched), known), np.int64)
        for (matrix, rows), out in zip(fetched, strangers, strict=True):
            count_strangers(matrix.arrays, rows, self._bits, out)
        matrices = []
        count = known
        for some in zip(fetched, strangers, self._choose_quotas(strangers), strict=True):
            matrices.append(self._draw_matrix(*some, count, rng))
            count = matrices[-1].shape[1]
        return [
            graph.with_matrix(Csr(replace(matrix.pattern, shape=(known, count)), matrix.values))
            for graph, matrix in zip(self._graphs, matrices, strict=True)
        ]

    def _choose_quotas(self, strangers: np.ndarray) -> np.ndarray:
        """What room an even fanout leaves goes to the first rows, which are nearest the seeds."""
        if len(self._nodes) == len(self._place):
            return strangers.clip(max=FANOUT)
        room = len(self._nodes) - strangers.shape[1]
        most = FANOUT
        while (quotas := strangers.clip(max=most)).sum() > room:
            most -= 1
        if most < FANOUT:
            has_more = strangers > most
            quotas += has_more & (has_more.sum(0).cumsum() <= room - quotas.sum())
        return quotas

    def _draw_matrix(
        self,
        fetched: tuple[Csr, np.ndarray],
        strangers: np.ndarray,
        quotas: np.ndarray,
        count: int,
        rng: np.random.Generator,
    ) -> Csr:
        """With a column for each of the ``count`` nodes so far, and for each that it adds."""
        whole, rows = fetched
        degrees = whole.pattern.starts[rows + 1] - whole.pattern.starts[rows]
        size = (degrees - strangers + quotas).sum()
        starts = np.zeros(len(rows) + 1, np.int64)
        columns = np.empty(size, np.int32)
        values = np.empty(size, np.float32)
        slots = np.empty(0 if whole.pattern.edges is None else size, np.int64)
        key = rng.integers(2**64, dtype=np.uint64)
        out = starts, columns, values
        batch = self._nodes, count, self._place, self._bits
        count = draw_rows(whole.arrays, rows, strangers, quotas, key, *batch, out, slots)
        pattern = Pattern(starts, columns, (len(rows), count), whole.pattern.edges_at(slots))
        return Csr(pattern, torch.from_numpy(values))
