"""A PyTorch Geometric ``Data`` object, read without importing that library."""

import logging
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnkit.data.assembly.arrays import Arrays
from gcnkit.data.io.array_files.numpy_files import as_array
from gcnkit.data.splits.parts import SPELLINGS
from gcnkit.errors import InputError, quote_all

log = logging.getLogger(__name__)

NAME = "the PyG graph"


def holds_graphs(source: Any) -> bool:
    """Whether this object of PyG's is a data set or a batch."""
    return hasattr(type(source), "index_select")


def from_pyg(data: Any) -> Arrays:
    arrays = take_arrays(data, NAME)
    name_unused(NAME, [*arrays.unused, *arrays.unused_of_edges])
    return arrays


def name_unused(name: str, unused: list[str]) -> None:
    if unused:
        log.info(f"Not used from {name}: {quote_all(unused)}. Weights come from edge_weight.")


def take_arrays(data: Any, name: str) -> Arrays:
    if hasattr(type(data), "node_types") or not hasattr(data, "to_dict") or "batch" in data:
        raise InputError(
            f"A PyG {type(data).__name__} is not one graph with one type of node.\n"
            "Pass a Data object, such as dataset[0] or data.to_homogeneous()."
        )
    held = {key: as_array(value) for key, value in data.to_dict().items() if key != "num_nodes"}
    edges, weight = held.pop("edge_index", None), held.pop("edge_weight", None)
    if edges is None and held.get("adj_t") is not None:
        entries = sp.coo_array(held.pop("adj_t"))  # Its rows are the receivers.
        edges = np.array([entries.col, entries.row])
        weight = entries.data if (entries.data != 1).any() else None
    parts = {k: held.pop(f"{part}_mask") for part, k in SPELLINGS.items() if f"{part}_mask" in held}
    x, y = held.pop("x", None), held.pop("y", None)
    return Arrays(
        name,
        edges,
        x,
        y,
        parts,
        weight,
        data.num_nodes,
        borrowed=True,
        unused=[key for key in held if not key.startswith("edge")],
        unused_of_edges=[key for key in held if key.startswith("edge")],
    )
