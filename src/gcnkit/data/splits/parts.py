"""Reading which nodes are for training, validation and testing."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.numbers import without_blanks
from gcnkit.data.cells.table import Table, as_text, mask
from gcnkit.errors import InputError, quote

PARTS = "train", "valid", "test"
TRAIN, VALID, TEST, NO_PART = 0, 1, 2, -1
SPELLINGS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["valid", "val", "validation", "dev"], VALID),
    **dict.fromkeys(["test", "testing"], TEST),
}


def names_parts(table: Table, column: str) -> bool:
    return bool((_parts(table, column) != NO_PART).any())


def split_from_column(table: Table, column: str) -> np.ndarray:
    split = _parts(table, column)
    if (bad := (split == NO_PART) & mask(without_blanks(table[column]).is_valid())).any():
        cause = f"{quote(column)} is {quote(table[column][int(bad.argmax())])}"
        raise table.error(bad, cause, "Write train, valid or test, or leave the cell blank.")
    return split


def split_from_indices(indices: Mapping[int, np.ndarray], count: int, place: str) -> np.ndarray:
    """From each part's node numbers, or its mask."""
    split = np.full(count, NO_PART, np.int8)
    for part, nodes in indices.items():
        where = f'{place}: "{PARTS[part]}"'
        if nodes.dtype == bool and nodes.shape == (count,):
            nodes = np.flatnonzero(nodes)
        if nodes.ndim != 1 or (len(nodes) and nodes.dtype.kind not in "iu"):
            raise InputError(f"{where} is not a list of node numbers.\nSave it as integers.")
        if len(nodes) == count > 2 and set(np.unique(nodes)) <= {0, 1}:
            raise InputError(f"{where} holds only 0 and 1.\nSave a mask as booleans.")
        if len(outside := nodes[(nodes < 0) | (nodes >= count)]):
            raise InputError(
                f"{where} has the node {outside[0]}, which is out of range.\n"
                f"Number the nodes from 0 to {count - 1:,}."
            )
        nodes = nodes.astype(np.int64)
        if len(twice := nodes[split[nodes] != NO_PART]):
            raise InputError(
                f'{where} has the node {twice[0]}, which is also in "{PARTS[split[twice[0]]]}".\n'
                "Put each node in one part only."
            )
        split[nodes] = part
    return split


def sample(rows: np.ndarray, most: int) -> np.ndarray:
    """All the rows, or always the same random few."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _parts(table: Table, column: str) -> np.ndarray:
    found = pc.index_in(pc.utf8_lower(as_text(table[column])), pa.array(list(SPELLINGS)))
    return np.array([*SPELLINGS.values(), NO_PART], np.int8)[np.asarray(found.fill_null(-1))]
