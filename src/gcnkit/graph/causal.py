"""Graphs whose nodes have times, and in which no node hears from a later one."""

import numpy as np
import torch
from torch import Tensor

from gcnkit.graph.adjacency import Adjacency
from gcnkit.graph.normalization import Normalization, add_missing_loops, normalize, power, row_sums
from gcnkit.kernels.csr import Csr, Pattern


class CausalAdjacency(Adjacency):
    """All the edges, and each node's time. Its normalised forms come from `causal_parts`."""

    def __init__(self, edges: Adjacency, times: np.ndarray) -> None:
        super().__init__(edges.matrix, edges.directed)
        self.times = times


def causal_parts(
    matrix: Csr, times: np.ndarray, directed: bool, kind: Normalization, self_loops: bool
) -> list[Csr]:
    """The normalised matrix; or, if ``directed``, those of the incoming and the outgoing edges.

    A degree counts only the edges that its node hears, so it too owes nothing to the future.
    """
    if not directed:
        heard = _from_the_past(matrix, times)
        heard = add_missing_loops(heard, 1.0) if self_loops else heard
        return [_normalize(heard, kind, senders=heard)]
    links = matrix.select(np.not_equal(matrix.pattern.rows(), matrix.pattern.columns))
    incoming = _from_the_past(links, times)
    outgoing = _from_the_past(links.transposed, times)
    return [
        _normalize(incoming, kind, senders=outgoing),
        _normalize(outgoing, kind, senders=incoming),
    ]


def _from_the_past(matrix: Csr, times: np.ndarray) -> Csr:
    return matrix.select(times[matrix.pattern.columns] <= times[matrix.pattern.rows()])


def _normalize(matrix: Csr, kind: Normalization, senders: Csr) -> Csr:
    """The row sums of ``senders`` are the senders' degrees."""
    if kind != "symmetric":
        return normalize(matrix, kind)
    rows = torch.from_numpy(matrix.pattern.rows())
    columns = torch.from_numpy(matrix.pattern.columns)
    # The earliest nodes hear nobody, and must still be heard.
    sent = row_sums(senders)[columns].maximum(_weigh_pairs(matrix))
    return Csr(matrix.pattern, matrix.values * power(row_sums(matrix)[rows] * sent, -0.5))


def _weigh_pairs(matrix: Csr) -> Tensor:
    """For each entry, its weight together with those of its parallel edges."""
    pattern = matrix.pattern
    if pattern.edges is None:
        return matrix.values
    pairs, slots = Pattern.of_entries(pattern.rows(), pattern.columns, pattern.shape)
    return Csr.of_slots(pairs, slots, matrix.values).values[torch.from_numpy(slots)]
