"""Splitting each node's neighbours into parts that get weights of their own (Yan et al. 2018)."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch

from gcnkit.errors import InputError, quote
from gcnkit.graph.hops import distances_from, within_hops
from gcnkit.graph.normalization import Normalization, add_missing_loops, normalize
from gcnkit.kernels.csr import Csr, Pattern

Strategy = Literal["uniform", "distance", "spatial", "direction"]


def partition(matrix: Csr, strategy: Strategy, center: int | None, max_hops: int) -> list[Csr]:
    if strategy not in ("uniform", "distance", "spatial", "direction"):
        raise InputError(
            f"{quote(strategy)} is not a strategy. Use uniform, distance, spatial or direction."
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


def interleave_parts(parts: Sequence[Csr]) -> tuple[Csr, Pattern, np.ndarray]:
    """Lay out parts that share no entry so that one product applies them all.

    Returns their sum; the pattern whose row ``node * len(parts) + k`` is part k's row of that
    node; and for each entry of that pattern, its slot in the sum.
    """
    for part in parts:
        part.pattern.check_merged("Interleaving")
    shape = parts[0].shape
    count = len(parts)
    rows = np.concatenate([part.pattern.rows() * count + k for k, part in enumerate(parts)])
    columns = np.concatenate([part.pattern.columns for part in parts])
    whole, slots = Pattern.of_entries(rows // count, columns, shape)
    tall, places = Pattern.of_entries(rows, columns, (shape[0] * count, shape[1]))
    total = Csr.of_slots(whole, slots, torch.cat([part.values for part in parts]))
    return total, tall, slots[np.argsort(places)]
