"""Ranking each node's candidates for a new link, a block of nodes at a time."""

import logging
import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnkit.data.records.edges import Edges
from gcnkit.data.splits.parts import sample
from gcnkit.inference.scorers import Scorer
from gcnkit.metrics.scores import RANKS, TOP

log = logging.getLogger(__name__)

BLOCK = 2**23  # Scores that exist at once.
RUN = 128  # Scores that are passed over together, where their largest is too small.
QUIET = 5  # Seconds between notes of progress.
RANKED_CELLS, RANKED_NODES = 2 * 10**8, (500, 5000)  # For a score, a sample of the nodes may do.


@dataclass(frozen=True, eq=False)
class Candidates:
    """All nodes but the one that asks, those that it is ``known`` to link to, and its own side."""

    known: sp.csr_array
    sides: tuple[np.ndarray, np.ndarray] | None  # Masks of the sources and of the targets.
    directed: bool

    @property
    def is_one_way(self) -> bool:
        """Whether a link is sought from its source alone."""
        return self.directed or self.sides is not None

    def score(self, scorer: Scorer, nodes: np.ndarray) -> Iterator[tuple[np.ndarray, Tensor]]:
        """Blocks of the nodes, each with its scores. Those of non-candidates are -inf."""
        step = max(BLOCK // self.known.shape[0], 1)
        for block in np.split(nodes, np.arange(step, len(nodes), step)):
            scores = scorer.score_all(block)
            rows, columns = self.known[block].nonzero()
            places = np.append(rows, np.arange(len(block))), np.append(columns, block)
            scores[tuple(torch.from_numpy(each).to(scores.device) for each in places)] = -torch.inf
            if self.sides:
                sources, targets = (torch.from_numpy(each).to(scores.device) for each in self.sides)
                index = torch.from_numpy(block).to(scores.device)
                barred = (sources[index, None] & sources) | (targets[index, None] & targets)
                if self.directed:
                    barred |= targets[index, None] | sources
                scores.masked_fill_(barred, -torch.inf)
            yield block, scores


def best_new_links(
    scorer: Scorer, candidates: Candidates, nodes: np.ndarray, top: int
) -> tuple[Edges, np.ndarray]:
    """The links from each of ``nodes``, the best first, and their scores."""
    found: list[tuple[np.ndarray, ...]] = []
    done, due = 0, time.monotonic() + QUIET
    for block, scores in candidates.score(scorer, nodes):
        values, targets = (each.cpu().numpy() for each in _find_largest(scores, top))
        new = values != -np.inf
        found.append((block.repeat(new.sum(axis=1)), targets[new], values[new]))
        done += len(block)
        if time.monotonic() > due:
            log.info(f"Ranked the links of {done:,} of {len(nodes):,} nodes.")
            due = time.monotonic() + QUIET
    source, target, values = map(np.concatenate, zip(*found, strict=True))
    return Edges(source, target), values[:, None]


def group_by_asker(links: Edges, candidates: Candidates) -> tuple[Edges, np.ndarray]:
    """Each link from each end that it is sought from, in order of that end, and which it is."""
    asked = links if candidates.is_one_way else links + links.flip()
    order = np.argsort(asked.source, kind="stable")
    return asked.select(order), order % max(len(links.source), 1)


def rank_links(scorer: Scorer, candidates: Candidates, links: Edges) -> np.ndarray:
    """In the form of `RANKS`. Ties are broken at random."""
    asked, link_of = group_by_asker(links, candidates)
    most = int(np.clip(RANKED_CELLS // candidates.known.shape[0], *RANKED_NODES))
    rng = np.random.default_rng(0)
    found = np.zeros((len(links.source), RANKS.itemsize // 8))
    for block, scores in candidates.score(scorer, sample(np.unique(asked.source), most)):
        spans = zip(*(asked.source.searchsorted(block, s) for s in ("left", "right")), strict=True)
        for row, (first, end) in zip(scores.cpu().numpy(), spans, strict=True):
            own = row[asked.target[first:end]]
            row.sort()
            below, through = row.searchsorted(own, "left"), row.searchsorted(own, "right")
            ahead = len(row) - through + rng.integers(through - below)
            # For the reciprocal rank, the node's other links are no rivals.
            rivals = ahead - np.sort(ahead).searchsorted(ahead)
            figures = np.ones(len(own)), ahead < TOP, 1 / (1 + rivals.clip(0))
            np.add.at(found, link_of[first:end], np.stack(figures, axis=1) / len(own))
    return found.view(RANKS)[:, 0]


def _find_largest(scores: Tensor, top: int) -> tuple[Tensor, Tensor]:
    """As ``topk``, which is many times slower than the maximum of each run is."""
    count = scores.shape[1]
    runs = count // RUN
    if runs < 8 * top:
        return scores.topk(min(top, count))
    best_runs = scores[:, : runs * RUN].unflatten(1, (runs, RUN)).amax(2).topk(top).indices
    within = torch.arange(RUN, device=scores.device)
    rest = torch.arange(runs * RUN, count, device=scores.device).expand(len(scores), -1)
    places = torch.cat([(best_runs[:, :, None] * RUN + within).flatten(1), rest], dim=1)
    values, picked = scores.gather(1, places).topk(top)
    return values, places.gather(1, picked)
