"""Joining new nodes and edges to a stored graph."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from gcnkit.data.arrays import checked_edges, checked_features
from gcnkit.data.edge_table import UnknownNodes, edge_columns, open_edge_table, read_edges
from gcnkit.data.features import Encoder
from gcnkit.data.graph import Columns, Edges, Graph, Matrix
from gcnkit.data.ids import USUAL_NAMES, joined, numbered, positions, read_ids
from gcnkit.data.npz import load_arrays
from gcnkit.data.numbers import read_numbers
from gcnkit.data.sources import as_list, as_path, read_tables
from gcnkit.data.table import Part, Table
from gcnkit.errors import InputError, quoted, warn

log = logging.getLogger(__name__)


def join(
    stored: Graph,
    encoder: Encoder | None,
    nodes: Any,
    edges: Any,
    given: Columns,
    unknown_nodes: UnknownNodes,
) -> Graph:
    """The stored nodes and then the new ones, with their features encoded and all the edges.

    ``encoder`` is the one that made the stored features, or None if they were given as a matrix.
    """
    ids, listed_edges, blocks = stored.ids, stored.edges, [stored._matrix]
    nodes, name = as_list(nodes), "the model"
    path = as_path(nodes[0]) if len(nodes) == 1 else None
    if path is not None and path.suffix.lower() == ".npz":
        x, more = _from_npz(stored, encoder, path)
        ids = joined(ids, numbered(len(ids), len(ids) + x.shape[0]))
        listed_edges, blocks = listed_edges + more, [*blocks, x]
    elif nodes:
        table = read_tables(nodes, "node")
        usual = stored.columns.id or "id"
        column = table.choose(given.id, "--id", [usual, *USUAL_NAMES])
        column = column or table.require(usual, "for the ids; --id names another")
        new_ids = read_ids(table, column)
        if (clash := positions(new_ids, ids) >= 0).any():
            raise table.error(
                clash,
                f"the id {quoted(new_ids[int(clash.argmax())])} is in the model already",
                "List only new nodes. To score the stored ones, predict without a node table.",
            )
        ids, name = joined(ids, new_ids), f"{table.name} or the model"
        blocks.append(_features(stored, encoder, table.without([column])))

    if as_list(edges):
        table = open_edge_table(edges, ids, given)
        weighted = stored.edges.weight is not None
        columns = edge_columns(table, given, stored.columns, find_weight=weighted)
        log.info(f"Columns: {columns}.")
        known = len(ids)
        more, ids = read_edges(table, columns, ids, name, unknown_nodes)
        listed_edges += _matching_weights(stored, more, table.name)
        if len(ids) > known:
            blocks.append(_blank_features(stored, encoder, len(ids) - known))

    linked = np.zeros(len(ids), bool)
    linked[listed_edges.source] = linked[listed_edges.target] = True
    if alone := int(np.count_nonzero(~linked[stored.num_nodes :])):
        warn(
            f"{alone:,} of the new nodes have no edges, and are scored from their own features "
            "alone. Pass their edges with --edges."
        )
    sparse = any(sp.issparse(block) for block in blocks)
    stack = (
        sp.csr_array(sp.vstack([sp.csr_array(b) for b in blocks])) if sparse else np.vstack(blocks)
    )
    return replace(stored, ids=ids, edges=listed_edges, features=stack, labels=None, split=None)


def _width(stored: Graph) -> int:
    return stored._matrix.shape[1]


def _features(stored: Graph, encoder: Encoder | None, table: Table) -> Matrix:
    if encoder is not None:
        return (
            encoder.encode(table, new=True)
            if encoder.names
            else _blank_features(stored, None, len(table))
        )
    if len(table.columns) != _width(stored):
        raise InputError(
            f"{table.name} has {len(table.columns):,} columns beside the id, but the model was "
            f"trained on a matrix of {_width(stored):,}.\nGive those features, in the same order."
        )
    remedy = "The model was trained on a matrix, so every cell needs a number."
    x = np.column_stack([read_numbers(table, column, remedy) for column in table.columns])
    if (blank := np.isnan(x).any(axis=1)).any():
        raise table.error(blank, "a feature is blank", remedy)
    return x.astype(np.float32)


def _blank_features(stored: Graph, encoder: Encoder | None, count: int) -> Matrix:
    if encoder is not None and encoder.names:
        cells = pa.table({name: pa.nulls(count, pa.string()) for name in encoder.names})
        return encoder.encode(Table(cells, (Part("", np.arange(count)),)))
    return sp.csr_array((count, _width(stored)), dtype=np.float32)


def _from_npz(stored: Graph, encoder: Encoder | None, path: Path) -> tuple[Matrix, Edges]:
    """New rows of ``x``, which are numbered on from the stored nodes, and their ``edges``."""
    if encoder is not None:
        raise InputError(
            f"{path} holds a feature matrix, but the model was not trained on one.\n"
            "Give the new nodes as a table."
        )
    arrays = load_arrays(path, ["x"], ["edges", "weight"])
    x = checked_features(str(path), arrays["x"])
    if x.shape[1] != _width(stored):
        raise InputError(
            f"{path} has {x.shape[1]:,} features, but the model has {_width(stored):,}.\n"
            "Give the same features, in the same order."
        )
    pairs = arrays.get("edges", np.zeros(0))
    edges = checked_edges(str(path), pairs, arrays.get("weight"), stored.num_nodes + len(x))
    if pairs.size and pairs.max() < stored.num_nodes:
        raise InputError(
            f"{path}: no edge touches a new node.\n"
            f"Number the new nodes from {stored.num_nodes:,}, after the stored ones."
        )
    return x, _matching_weights(stored, edges, str(path))


def _matching_weights(stored: Graph, more: Edges, name: str) -> Edges:
    if stored.edges.weight is None and more.weight is not None:
        raise InputError(f"{name} has weights, but the model's edges have none.\nLeave them out.")
    if stored.edges.weight is not None and more.weight is None and len(more.source):
        raise InputError(
            f"{name} has no column {quoted(stored.columns.weight or 'weight')}, but the model's "
            "edges have weights.\nAdd it, or name it with --weight."
        )
    if more.weight is not None and (again := np.isin(_pairs(more), _pairs(stored.edges)).sum()):
        warn(
            f"{name}: {again:,} edges are stored already, and their weights add up. "
            "List only new ones."
        )
    return more


def _pairs(edges: Edges) -> np.ndarray:
    return edges.source.astype(np.int64) << 32 | edges.target
