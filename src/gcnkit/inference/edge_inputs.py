"""Edge features enter a network as a convolution ahead of its first layer.

That convolution has a set of weights for each edge feature, as an edge-conditioned one does
(Simonovsky and Komodakis 2017). It is linear, so what its weights multiply is aggregated once, and
stands beside each node's own features. Every way to train and to predict then works as it is.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from gcnkit.data.datasets import Dataset, NodeDataset
from gcnkit.data.features.encoder import Encoder
from gcnkit.data.matrices import Matrix, side_by_side
from gcnkit.runtime import resources

MOST_PRODUCTS = 512  # Of an edge's features with its sender's. Past that, none are taken.


def add_edge_inputs(dataset: Dataset, x: Matrix) -> Matrix:
    """x; then for each direction the edges' mean, their sum, and the mean of edge times sender."""
    edges, features = dataset.edges, dataset.edge_features.matrix
    assert features is not None and edges.rows is not None
    width = len(list_edge_input_places(features.shape[1], x.shape[1], edges.directed))
    resources.check_memory("The edge features", 8 * width * dataset.num_nodes)
    times = dataset.examples.time if isinstance(dataset, NodeDataset) else None
    both = (edges.target, edges.source, edges.rows), (edges.source, edges.target, edges.rows)
    blocks = [x]
    for receivers, senders, rows in both if edges.directed else [np.concatenate(both, axis=1)]:
        if times is not None:
            is_past = times.order[senders] <= times.order[receivers]
            receivers, senders, rows = receivers[is_past], senders[is_past], rows[is_past]
        blocks += _aggregate(receivers, senders, np.asarray(features[rows]), x)
    return side_by_side(blocks)


def list_edge_input_places(edge_width: int, node_width: int, directed: bool) -> np.ndarray:
    """The edge feature that each added column comes from."""
    places = np.tile(np.arange(edge_width), 2)
    if _takes_products(edge_width, node_width):
        places = np.append(places, np.arange(edge_width).repeat(node_width))
    return np.tile(places, 2 if directed else 1)


def name_edge_inputs(
    encoder: Encoder, names: list[str], places: np.ndarray, directed: bool
) -> tuple[list[str], np.ndarray]:
    """`Encoder.meanings` of x, extended to the added columns."""
    own_names, own_places = Encoder(encoder.edge_columns).meanings()
    node_width = len(places) or encoder.identities
    added = own_places[list_edge_input_places(len(own_places), node_width, directed)]
    return [*names, *(f"edges: {name}" for name in own_names)], np.append(
        places, len(names) + added
    )


def _takes_products(edge_width: int, node_width: int) -> bool:
    return edge_width * node_width <= MOST_PRODUCTS


def _aggregate(
    receivers: np.ndarray, senders: np.ndarray, features: np.ndarray, x: Matrix
) -> Iterator[Matrix]:
    """The rows of one pair of nodes count as one edge, with their mean."""
    count = x.shape[0]
    keys = receivers.astype(np.int64) << 32 | senders
    pairs, pair_of, repeats = np.unique(keys, return_inverse=True, return_counts=True)
    shares = (1 / repeats[pair_of]).astype(np.float32)
    degrees = np.bincount(pairs >> 32, minlength=count).clip(1).astype(np.float32)
    sums = sp.csr_array((shares, (receivers, np.arange(len(keys)))), (count, len(keys))) @ features
    yield sums / degrees[:, None]
    yield np.sign(sums) * np.log1p(np.abs(sums))
    shares /= degrees[receivers]
    for feature in features.T if _takes_products(features.shape[1], x.shape[1]) else ():
        yield sp.csr_array((shares * feature, (receivers, senders)), (count, count)) @ x
