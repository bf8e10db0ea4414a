"""Scoring pairs of nodes, either some given ones or all those of a few nodes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gcnkit import ops
from gcnkit.data.records.edges import Edges
from gcnkit.graph.paths import Paths, Structure
from gcnkit.kernels.csr import Pattern
from gcnkit.nn.models.ranker import Ranker

WEIGHED = 2**15  # Pairs that go through the ranker at once, and stay in the cache.


class Scorer(ABC):
    """A higher score is a likelier link."""

    @abstractmethod
    def score_pairs(self, pairs: Edges) -> np.ndarray: ...

    @abstractmethod
    def score_all(self, nodes: np.ndarray) -> Tensor:
        """A new matrix, with a row for each of ``nodes`` and a column for every node."""


class Pairs:
    """Some pairs, sorted once so that they can be scored often."""

    def __init__(self, pairs: Edges, nodes: int, device: torch.device) -> None:
        self._pattern, slots = Pattern.of_entries(pairs.source, pairs.target, (nodes, nodes))
        self._slots = torch.from_numpy(slots).long().to(device)

    def multiply(self, sending: Tensor, receiving: Tensor) -> Tensor:
        return ops.edge_dot(self._pattern, sending, receiving)[self._slots]


@dataclass(frozen=True, eq=False)
class Products(Scorer):
    """``sending[source] · receiving[target] + offset``."""

    sending: Tensor
    receiving: Tensor
    offset: float = 0.0

    def score_pairs(self, pairs: Edges) -> np.ndarray:
        listed = Pairs(pairs, len(self.sending), self.sending.device)
        return (listed.multiply(self.sending, self.receiving) + self.offset).cpu().numpy()

    def score_all(self, nodes: np.ndarray) -> Tensor:
        sending = self.sending[torch.from_numpy(nodes).to(self.sending.device)]
        products = sending @ self.receiving.T
        return products.add_(self.offset) if self.offset else products


@dataclass(frozen=True, eq=False)
class PathCounts(Scorer):
    """The sums of one weighting."""

    paths: Paths

    def score_pairs(self, pairs: Edges) -> np.ndarray:
        return self.paths.between(pairs.source, pairs.target)[:, 0]

    def score_all(self, nodes: np.ndarray) -> Tensor:
        ((first, second),) = self.paths.factors
        return torch.from_numpy((first[nodes] @ second).toarray())


class Ranked(Scorer):
    """The network's products, with a `Ranker`'s terms, in the proportions of ``mix``."""

    def __init__(
        self, products: Products, ranker: Ranker, structure: Structure, mix: list[float]
    ) -> None:
        self._ranker, self._paths = ranker, structure.paths
        of_network, self._of_paths, of_ends = mix
        own, self._vectors = ranker.encode_nodes(torch.from_numpy(structure.nodes))
        own = (of_ends * own[:, None]).to(products.sending.device)
        ones = torch.ones_like(own)
        self._products = Products(
            torch.cat([of_network * products.sending, own, ones], dim=1),
            torch.cat([products.receiving, ones, own], dim=1),
        )

    def score_pairs(self, pairs: Edges) -> np.ndarray:
        scores = self._products.score_pairs(pairs)
        sums = self._paths.between(pairs.source, pairs.target)
        joined = np.flatnonzero(sums[:, 0])
        terms = self._weigh(sums[joined], pairs.source[joined], pairs.target[joined])
        scores[joined] += terms.numpy()
        return scores

    def score_all(self, nodes: np.ndarray) -> Tensor:
        scores = self._products.score_all(nodes)
        if self._of_paths:
            rows, targets, sums = self._paths.from_nodes(nodes)
            places = torch.from_numpy(rows * scores.shape[1] + targets).to(scores.device)
            terms = self._weigh(sums, nodes[rows], targets).to(scores.device)
            scores.view(-1).index_add_(0, places, terms)
        return scores

    def _weigh(self, sums: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> Tensor:
        blocks = (torch.from_numpy(each).split(WEIGHED) for each in (sums, sources, targets))
        terms = [
            self._ranker.weigh_paths(some, self._vectors, *ends)
            for some, *ends in zip(*blocks, strict=True)
        ]
        return self._of_paths * torch.cat(terms)
