"""Finding groups of nodes that share neighbours."""

import numpy as np

from gcnkit.kernels.cpu.jit import kernel
from gcnkit.kernels.csr import Pattern

ROUNDS = 5


def communities(pattern: Pattern) -> np.ndarray:
    """A group number for each node of a square pattern, by label propagation."""
    count = pattern.shape[0]
    # A hub's vote counts for less, or its group would swallow the graph.
    influence = np.maximum(np.diff(pattern.starts), 1).astype(np.float32) ** np.float32(-0.5)
    groups, votes = np.arange(count, dtype=np.int32), np.zeros(count, np.float32)
    for _ in range(ROUNDS):
        _adopt_leading_group(pattern.starts, pattern.columns, influence, groups, votes)
    return groups


@kernel
def _adopt_leading_group(
    starts: np.ndarray,
    columns: np.ndarray,
    influence: np.ndarray,
    groups: np.ndarray,
    votes: np.ndarray,
) -> None:
    for node in range(len(groups)):
        leader = groups[node]
        for entry in range(starts[node], starts[node + 1]):
            other = columns[entry]
            if other != node:
                group = groups[other]
                votes[group] += influence[other]
                if votes[group] > votes[leader]:
                    leader = group
        for entry in range(starts[node], starts[node + 1]):
            votes[groups[columns[entry]]] = 0
        groups[node] = leader
