"""A PyTorch Geometric ``Data`` object, read without importing that library."""

import logging
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnkit.data.arrays import Arrays
from gcnkit.data.formats.numpy_files import as_array
from gcnkit.data.split import SPELLINGS
from gcnkit.errors import InputError, listed

log = logging.getLogger(__name__)

NAME = "the PyG graph"


def from_pyg(data: Any) -> Arrays:
    if hasattr(type(data), "node_types") or not hasattr(data, "to_dict") or "batch" in data:
        raise InputError(
            f"A PyG {type(data).__name__} is not one graph with one type of node.\n"
            "Pass a Data object, such as dataset[0] or data.to_homogeneous()."
        )
    held = {name: as_array(value) for name, value in data.to_dict().items() if name != "num_nodes"}
    edges, weight = held.pop("edge_index", None), held.pop("edge_weight", None)
    if edges is None and held.get("adj_t") is not None:
        entries = sp.coo_array(held.pop("adj_t"))  # Its rows are the receivers.
        edges = np.array([entries.col, entries.row])
        weight = entries.data if (entries.data != 1).any() else None
    parts = {k: held.pop(f"{name}_mask") for name, k in SPELLINGS.items() if f"{name}_mask" in held}
    arrays = Arrays(
        NAME, edges, held.pop("x", None), held.pop("y", None), parts, weight, data.num_nodes
    )
    if held:
        log.info(f"Not used from {NAME}: {listed(list(held))}. Weights come from edge_weight.")
    return arrays
