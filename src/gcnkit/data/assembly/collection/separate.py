"""Graphs that each have nodes and edges of their own."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from gcnkit.data.assembly.collection.listing import Listing
from gcnkit.data.assembly.edge_table import EdgeList, UnknownNodes
from gcnkit.data.cells.ids import concat_ids, filled_keys, positions
from gcnkit.data.datasets import (
    GraphDataset,
)
from gcnkit.data.records.columns import Rows
from gcnkit.data.records.examples import Examples
from gcnkit.data.records.segments import Segments
from gcnkit.errors import quote
from gcnkit.kernels.segments import starts_of


def read_separate_graphs(
    listing: Listing, listed: EdgeList, column: str | None, unknown_nodes: UnknownNodes
) -> GraphDataset:
    """``column`` names each edge's graph. Without one, no two graphs share a node id.

    Nodes that only the edges name follow the listed ones in `Segments.places`.
    """
    found = listed.positions(listing.names)
    names = concat_ids(listing.names, listed.names.filter(found < 0))
    found = np.where(found < 0, len(listing.names) + np.cumsum(found < 0) - 1, found)
    ends = found[listed.edges.source], found[listed.edges.target]
    if column is None:
        owner = _owner_by_ends(listing, listed, ends, len(names))
    else:
        owner = positions(filled_keys(listed.table, column), listing.ids)
    if (unknown := owner < 0).any() and unknown_nodes != "drop":
        cause = "this edge belongs to no graph of " + listing.table.name
        raise listed.table.error(unknown, cause, "Add its nodes, or pass --unknown-nodes drop.")

    # A node is known by one number, made of its graph and its id.
    keys = listing.owner.astype(np.int64) * len(names) + listing.node
    listing.check_distinct(keys, "For frames of a sequence, name their column with --time.")
    end_keys = np.concatenate([owner.astype(np.int64) * len(names) + end for end in ends])
    distinct, codes = np.unique(end_keys, return_inverse=True)
    coded = replace(listed.edges, source=codes[: len(owner)], target=codes[len(owner) :])
    edges, strangers = replace(listed, names=pa.chunked_array([distinct]), edges=coded).among(
        pa.chunked_array([keys]), f"its graph in {listing.table.name}", unknown_nodes
    )
    keys = np.append(keys, np.asarray(strangers, np.int64))
    order = np.argsort(keys)
    places = np.argsort(order).astype(np.int32)
    sizes = np.bincount(keys // len(names), minlength=len(listing.ids))
    nodes = names.take(keys[order] % len(names))
    return GraphDataset(
        name=listing.table.name,
        ids=listing.ids,
        edges=replace(edges, source=places[edges.source], target=places[edges.target]),
        features=Rows(),
        examples=Examples.of_each(len(listing.ids)),
        node_ids=nodes,
        segments=Segments(starts_of(sizes), places),
    )


def _owner_by_ends(
    listing: Listing, listed: EdgeList, ends: tuple[np.ndarray, np.ndarray], count: int
) -> np.ndarray:
    owners = np.full(count, -1)
    owners[listing.node] = listing.owner
    source, target = owners[ends[0]], owners[ends[1]]
    if (crossing := (source != target) & (source >= 0) & (target >= 0)).any():
        a, b = (quote(listing.ids[int(side[crossing][0])]) for side in (source, target))
        raise listed.table.error(
            crossing,
            f"this edge joins the graphs {a} and {b}",
            "Remove it, or leave out --graph to read all as one graph.",
        )
    return np.maximum(source, target)
