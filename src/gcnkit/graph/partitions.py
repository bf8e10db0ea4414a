"""Splitting each node's neighbours into parts that get weights of their own (Yan et al. 2018)."""

from typing import Literal

import numpy as np

from gcnkit.errors import InputError, quoted
from gcnkit.graph.hops import distances_from, within_hops
from gcnkit.graph.normalization import Normalization, add_missing_loops, normalize
from gcnkit.kernels.csr import Csr

Strategy = Literal["uniform", "distance", "spatial", "direction"]


def partition(matrix: Csr, strategy: Strategy, center: int | None, max_hops: int) -> list[Csr]:
    if strategy not in ("uniform", "distance", "spatial", "direction"):
        raise InputError(
            f"{quoted(strategy)} is not a strategy. Use uniform, distance, spatial or direction."
        )
    if strategy == "spatial" and center is None:
        raise InputError("The spatial strategy needs a center.")
    reach, hops = within_hops(add_missing_loops(matrix, 1.0), max_hops)
    if strategy == "direction":
        return [normalize(reach.select(hops == 0), "mean"), *by_direction(reach, "mean")]

    # Normalised once and then split, so that the parts add up to the mean matrix.
    mean = normalize(reach, "mean")
    if strategy == "uniform":
        return [mean]
    if strategy == "distance":
        return [mean.select(hops == hop) for hop in range(max_hops + 1)]
    assert center is not None
    distance = distances_from(matrix, center, directed=False)
    nearer = distance[mean.pattern.columns] < distance[mean.pattern.rows()]
    return [mean.select(part) for part in (hops == 0, (hops > 0) & ~nearer, nearer)]


def by_direction(matrix: Csr, kind: Normalization) -> list[Csr]:
    """The incoming and the outgoing edges, without self loops, each normalised alone."""
    incoming = matrix.select(np.not_equal(matrix.pattern.rows(), matrix.pattern.columns))
    return [normalize(part, kind, one_way=True) for part in (incoming, incoming.transposed)]
