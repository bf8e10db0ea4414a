"""Which nodes are for training, validation and testing."""

import logging
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.labels import Labels
from gcnkit.data.tables.numbers import without_blanks
from gcnkit.data.tables.table import Table, as_text, mask
from gcnkit.errors import InputError, listed, quoted, warn

log = logging.getLogger(__name__)

PARTS = "train", "valid", "test"
TRAIN, VALID, TEST, NO_PART = 0, 1, 2, -1
HELD_OUT = 0.2  # The share of each class for validation, and again for testing.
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
        cause = f"{quoted(column)} is {quoted(table[column][int(bad.argmax())])}"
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


def complete_split(given: np.ndarray | None, labels: Labels, seed: int, place: str) -> np.ndarray:
    """The given split, with a validation part if it has none; or a stratified 60/20/20."""
    labelled, rng = labels.codes >= 0, np.random.default_rng(seed)
    if given is None:
        log.info("The data has no split, so each class is split 60/20/20 at random.")
        split = np.where(labelled, TRAIN, NO_PART).astype(np.int8)
        _hold_out(split, labels.codes, [VALID, TEST], rng)
    else:
        split = given.copy()
        if not (labelled & (split == VALID)).any():
            log.info("The split has no validation part, so a fifth of training is held out for it.")
            _hold_out(split, labels.codes, [VALID], rng)

    sizes = np.bincount(labels.codes[labelled & (split == TRAIN)], minlength=len(labels.classes))
    if given is not None and not (given == TRAIN).any():
        raise InputError(f'{place}: the split has no "train" rows.\nMark the rows to train on.')
    if np.count_nonzero(sizes) < 2:
        found = [name for name, size in zip(labels.classes, sizes, strict=True) if size]
        cause = f"only the class {listed(found)}" if found else "no labels"
        raise InputError(
            f"{place}: the training rows have {cause}.\n"
            "Label training nodes of at least two classes."
        )
    if not (labelled & (split == VALID)).any():
        raise InputError(
            f"{place}: there are too few labels to hold any out for validation.\n"
            "Label more nodes, or give a split with --split."
        )
    members = np.bincount(labels.codes[labelled], minlength=len(sizes))
    if single := [labels.classes[k] for k in np.flatnonzero(members == 1)]:
        warn(f"{place}: a class has one member only, too few to learn and test: {listed(single)}.")
    if unseen := [labels.classes[k] for k in np.flatnonzero((sizes == 0) & (members > 1))]:
        warn(f"{place}: a class has no training row, so it can't be learned: {listed(unseen)}.")
    return split


def _hold_out(
    split: np.ndarray, codes: np.ndarray, parts: list[int], rng: np.random.Generator
) -> None:
    """Move a share of each class from training to each of ``parts``, leaving at least one."""
    nodes = rng.permutation(np.flatnonzero((split == TRAIN) & (codes >= 0)))
    nodes = nodes[np.argsort(codes[nodes], kind="stable")]
    for members in np.split(nodes, np.flatnonzero(np.diff(codes[nodes])) + 1):
        share, spare = max(round(HELD_OUT * len(members)), 1), members[1:]
        for k, part in enumerate(parts):
            split[spare[k * share : (k + 1) * share]] = part


def _parts(table: Table, column: str) -> np.ndarray:
    found = pc.index_in(pc.utf8_lower(as_text(table[column])), pa.array(list(SPELLINGS)))
    return np.array([*SPELLINGS.values(), NO_PART], np.int8)[np.asarray(found.fill_null(-1))]
