"""What trees see of a node: its columns, their means over its neighbours, and its degree."""

from collections.abc import Iterator

import numpy as np
import torch

from gcnkit.data.matrices import Matrix, dense
from gcnkit.graph import Adjacency
from gcnkit.inference.inputs import normalized_graphs


def mean_graphs(adjacency: Adjacency) -> list[Adjacency]:
    """One for each direction. Where there are times, they run only from the past."""
    return normalized_graphs(adjacency, adjacency.directed, "mean", False, 1.0)


def describe_nodes(adjacency: Adjacency, x: Matrix, hops: int, rows: np.ndarray) -> np.ndarray:
    """x; for each direction and each hop, its mean; and then each direction's degree."""
    own = torch.from_numpy(np.require(dense(x), np.float32, ["C", "W"]))
    blocks, degrees = [own.numpy()[rows]], []
    for graph in mean_graphs(adjacency):
        degrees.append(np.diff(graph.matrix.pattern.starts)[rows, None].astype(np.float32))
        for means in _spread(graph, own, hops):
            blocks.append(np.where(degrees[-1] > 0, means.numpy()[rows], np.float32("nan")))
    return np.hstack([*blocks, *degrees])


def share_among_senders(
    adjacency: Adjacency, x: np.ndarray, usual: np.ndarray, hops: int, effects: np.ndarray
) -> tuple[np.ndarray, float]:
    """From the effects of the first node's description, those of x, and that of its degree.

    The effect of a mean goes to the senders that pull it away from the ``usual`` row.
    """
    width = x.shape[1]
    shared = np.zeros(x.shape)
    shared[0] = effects[:width]
    start = width
    for graph in mean_graphs(adjacency):
        first = torch.eye(len(x), 1)
        for weights in _spread(graph.with_matrix(graph.matrix.transposed), first, hops):
            pulls = weights.numpy() * (x - usual)
            pulls = (pulls * np.sign(pulls.sum(axis=0))).clip(0)
            pulls = np.where(pulls.any(axis=0), pulls, weights.numpy() if weights.any() else first)
            shared += effects[start : start + width] * pulls / pulls.sum(axis=0)
            start += width
    return shared, float(effects[start:].sum())


def _spread(graph: Adjacency, x: torch.Tensor, hops: int) -> Iterator[torch.Tensor]:
    for _ in range(hops):
        x = graph @ x
        yield x
