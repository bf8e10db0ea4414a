"""Adding edges to those that a model stores."""

import logging
from dataclasses import replace

import numpy as np

from gcnkit.data.datasets import (
    LinkDataset,
    SingleGraphDataset,
)
from gcnkit.data.records.edges import Edges
from gcnkit.data.splits.pairs import orient_like
from gcnkit.errors import InputError, quote

log = logging.getLogger(__name__)


def add_edges(
    stored: SingleGraphDataset, edges: Edges, more: Edges, count: int, name: str
) -> Edges:
    """``edges``, which begin with the model's, and then ``more``. There are ``count`` nodes."""
    _check_weights(stored, more, name)
    if isinstance(stored, LinkDataset) and stored.has_sides is not False:
        if (oriented := orient_like(stored.edges, more, count)) is None:
            raise InputError(
                f"{name} joins two nodes of one side, but the model's links all run from one side "
                "to the other.\nLeave those edges out, or train again with them."
            )
        more = oriented
    if more.rows is not None:
        edges = _take_new_features(edges, more)
    if more.weight is None or edges.weight is None:
        return edges + more
    old_keys, new_keys = edges.keys(edges.directed), more.keys(edges.directed)
    if not (is_stored := np.isin(new_keys, old_keys)).any():
        return edges + more
    log.info(f"{name}: {is_stored.sum():,} edges are stored already, and take the new weights.")
    return _reweigh(edges, more.select(is_stored)) + more.select(~is_stored)


def _take_new_features(edges: Edges, more: Edges) -> Edges:
    """A pair that is listed again has the features of its first row there."""
    assert edges.rows is not None and more.rows is not None
    pairs, firsts = np.unique(more.keys(edges.directed), return_index=True)
    keys, rows = edges.keys(edges.directed), edges.rows.copy()
    is_again = np.isin(keys, pairs)
    rows[is_again] = more.rows[firsts[pairs.searchsorted(keys[is_again])]]
    return replace(edges, rows=rows)


def _reweigh(edges: Edges, again: Edges) -> Edges:
    """The same rows, where each pair that is listed ``again`` has the weight that it has there."""
    assert edges.weight is not None
    pairs, pair = np.unique(again.keys(edges.directed), return_inverse=True)
    totals = np.zeros(len(pairs))
    np.maximum.at(totals, pair, _sums_of_repeats(again))
    keys = edges.keys(edges.directed)
    rows = np.flatnonzero(np.isin(keys, pairs))
    ones = replace(edges.select(rows), weight=np.ones(len(rows)))
    weight = edges.weight.copy()
    weight[rows] = totals[pairs.searchsorted(keys[rows])] / _sums_of_repeats(ones)
    return replace(edges, weight=weight)


def _sums_of_repeats(edges: Edges) -> np.ndarray:
    """For each row, the weight of all rows with the same source and target."""
    _, pair = np.unique(edges.keys(), return_inverse=True)
    return np.bincount(pair, edges.weight)[pair]


def _check_weights(stored: SingleGraphDataset, more: Edges, name: str) -> None:
    if stored.edges.weight is None and more.weight is not None:
        raise InputError(f"{name} has weights, but the model's edges have none.\nLeave them out.")
    if stored.edges.weight is not None and more.weight is None and len(more.source):
        raise InputError(
            f"{name} has no column {quote(stored.columns.weight or 'weight')}, but the model's "
            "edges have weights.\nAdd it, or name it with --weight."
        )
