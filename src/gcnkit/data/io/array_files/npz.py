"""A graph in one ``.npz`` file: gcnkit's own layout, and those of two public collections."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnkit.data.assembly.arrays import Arrays
from gcnkit.data.io.array_files.numpy_files import open_npz, validate_sparse
from gcnkit.data.questions import ask
from gcnkit.data.splits.parts import SPELLINGS
from gcnkit.errors import InputError, quote_all, warn

log = logging.getLogger(__name__)

_NAMES = {
    "edges": ("edges", "edge_index"),
    "x": ("x", "node_features", "features", "attr_matrix"),
    "y": ("y", "node_labels", "labels", "label"),
    "weight": ("weight", "edge_weight"),
}
_PART_NAMES = (
    *(f"{{}}{ending}" for ending in ("", "_mask", "_masks", "_idx", "_index", "_indices", "_ids")),
    *("idx_{}", "mask_{}"),
)
_SPLIT = re.compile(r"(?<![a-z])(train|test|split)", re.IGNORECASE)
_CSR_PARTS = "data", "indices", "indptr", "shape"


def read_npz(path: Path) -> Arrays:
    with open_npz(path) as archive:
        members = _Members(archive)
        found = {field: members.take(*names) for field, names in _NAMES.items()}
        adjacency = members.take_csr("adj_matrix.", "adj_")
        x = members.take_csr("attr_matrix.", "attr_")
        parts = {
            part: nodes
            for name, part in SPELLINGS.items()
            if (nodes := members.take(*(form.format(name) for form in _PART_NAMES))) is not None
        }
    if "node_features" in members.taken and np.shape(found["edges"]) == (2, 2):
        found["edges"] = found["edges"].T
    if x is not None:
        found["x"] = sp.csr_array(x)
    if adjacency is not None:
        found |= {"edges": np.array(adjacency.coords), "count": adjacency.shape[0]}
        found["weight"] = adjacency.data if (adjacency.data != 1).any() else None
    unused = [name for name in members.names if name not in members.taken]
    if not parts and (splits := [name for name in unused if _SPLIT.search(name)]):
        ask(
            f"{path}: {quote_all(splits)} may hold a split, whose test nodes would be trained on.",
            'Call its parts "train", "valid" and "test"; or remove it, for a random split.',
        )
    elif unused:
        # The files with a sparse adjacency also hold pickled descriptions, as a rule.
        say = warn if adjacency is None else log.info
        if found["edges"] is not None or found["x"] is not None:
            say(f"{path}: the arrays {quote_all(unused)} have no meaning here, and are not used.")
    if found["edges"] is None and found["x"] is None:
        raise InputError(
            f'{path} has no array "edges" or "x"; it has {quote_all(members.names) or "none"}.\n'
            'Save it with the arrays "edges", "x" and "y".'
        )
    return Arrays(str(path), parts=parts, unused=unused, **found)


class _Members:
    def __init__(self, archive: Mapping[str, np.ndarray]) -> None:
        self.archive = archive
        self.names = list(archive)
        self.taken = set[str]()

    def take(self, *names: str) -> Any:
        """The first of these arrays that is there, or None."""
        for name in filter(self.names.__contains__, names):
            self.taken.add(name)
            return np.asarray(self.archive[name])
        return None

    def take_csr(self, *prefixes: str) -> sp.coo_array | None:
        for prefix in prefixes:
            if all(prefix + part in self.names for part in _CSR_PARTS):
                *parts, shape = (self.take(prefix + part) for part in _CSR_PARTS)
                return validate_sparse(sp.csr_array(tuple(parts), shape=tuple(shape)))
        return None
