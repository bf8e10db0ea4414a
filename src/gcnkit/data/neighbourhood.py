"""The part of an edge list around a few nodes, found without building the whole graph."""

from dataclasses import replace

import numpy as np

from gcnkit.data.graph import Edges


def rings(
    edges: Edges, count: int, centre: np.ndarray, hops: int
) -> tuple[np.ndarray, list[int], Edges]:
    """The nodes within ``hops`` + 1 of the centre, nearest first, whatever the edges' direction.

    Also returns how many are within 0, 1, ... hops, and every edge of those within ``hops``,
    between the nodes' new numbers.
    """
    reached, found = np.zeros(count, bool), [centre]
    reached[centre] = True
    for _ in range(hops + 1):
        near = edges.select(np.flatnonzero(reached[edges.source] | reached[edges.target]))
        ring = np.zeros(count, bool)
        ring[near.source] = ring[near.target] = True
        found.append(np.flatnonzero(ring & ~reached))
        reached |= ring
    nodes, number = np.concatenate(found), np.empty(count, np.int32)
    number[nodes] = np.arange(len(nodes))
    renumbered = replace(near, source=number[near.source], target=number[near.target])
    return nodes, np.cumsum([len(ring) for ring in found]).tolist(), renumbered
