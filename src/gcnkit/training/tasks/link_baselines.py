"""What a link model should beat: shared neighbours, counted or weighed, and popularity."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnkit.data.records.edges import Edges
from gcnkit.graph.paths import Paths, find_peers, sum_shared
from gcnkit.inference.scorers import PathCounts, Products, Scorer

PEERS, MOST_PEERS = (100, 1000), 10**7  # For each source, and for all together.


@dataclass(frozen=True, eq=False)
class SharedNeighbours(Scorer):
    """The sum of their weights."""

    links: sp.csr_array
    weights: np.ndarray

    def score_pairs(self, pairs: Edges) -> np.ndarray:
        return sum_shared(self.links, pairs.source, pairs.target, self.weights)

    def score_all(self, nodes: np.ndarray) -> Tensor:
        firsts = sp.csr_array(self.links[nodes] * self.weights.astype(np.float32))
        return torch.from_numpy((firsts @ self.links).toarray())


def list_link_baselines(links: sp.csr_array, is_source: np.ndarray | None) -> dict[str, Scorer]:
    """Resource allocation is that of Zhou et al. 2009, or with two sides of Zhou et al. 2007."""
    degrees = np.diff(links.indptr)
    shares = 1 / degrees.clip(1).astype(np.float32)
    allocation: Scorer = SharedNeighbours(links, shares)
    if is_source is not None:
        peers = find_peers(links, is_source, int(np.clip(MOST_PEERS // is_source.sum(), *PEERS)))
        allocation = PathCounts(Paths.through_peers(links, [sp.csr_array(peers * shares)]))
    popularity = torch.from_numpy(degrees[:, None] + np.float32(1)).float()
    return {
        "common_neighbours": SharedNeighbours(links, np.ones(len(degrees))),
        "resource_allocation": allocation,
        "popularity": Products(popularity, popularity),
    }
