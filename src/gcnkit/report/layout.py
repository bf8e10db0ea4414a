"""Places for the nodes of a small graph."""

import numpy as np
from scipy.sparse.csgraph import shortest_path


def spread_out(a: np.ndarray, least_gap: float = 0.0) -> np.ndarray:
    """Places within -1 to 1 whose distances resemble hop counts, by stress majorization."""
    hops = shortest_path(np.ascontiguousarray(a != 0, float), directed=False, unweighted=True)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    wanted = hops**0.7  # Bends long paths, so that no edge runs behind a node.
    angles = 2 * np.pi * np.arange(len(a)) / len(a)
    places = ring = np.column_stack([np.sin(angles), np.cos(angles)])
    for _ in range(300):
        offsets = places[:, None] - places
        pulls = wanted / np.maximum(np.linalg.norm(offsets, axis=2), 1e-9)
        places = (pulls[:, :, None] * offsets).mean(axis=1)
    places -= (places.max(axis=0) + places.min(axis=0)) / 2
    places /= np.abs(places).max() or 1
    gaps = np.linalg.norm(places[:, None] - places, axis=2)[np.triu_indices(len(a), 1)]
    return ring if (gaps < least_gap).any() else places  # On a ring, there is room for every node.
