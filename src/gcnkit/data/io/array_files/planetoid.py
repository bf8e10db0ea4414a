"""The Planetoid files of Cora, Citeseer and Pubmed, with their public split."""

import pickle
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnkit.data.assembly.arrays import Arrays
from gcnkit.data.splits.parts import TEST, TRAIN, VALID
from gcnkit.errors import InputError, quote_all

VALIDATION_NODES = 500  # They follow the training nodes. The files don't list them.


def planetoid_files(folder: Path) -> list[Path]:
    """The graph file of each data set in the folder, or in the ``raw`` folder that PyG makes."""
    return sorted([*folder.glob("ind.*.graph"), *folder.glob("raw/ind.*.graph")])


def read_planetoid(folder: Path) -> Arrays:
    graph_file, *others = files = planetoid_files(folder)
    if others:
        raise InputError(
            f"{folder} holds several data sets: {quote_all([file.stem for file in files])}.\n"
            "Put each in a folder of its own."
        )
    allx, tx, ally, ty, y = (
        _load(graph_file.with_suffix(f".{part}"), _matrix)
        for part in ("allx", "tx", "ally", "ty", "y")
    )
    edges = _load(graph_file, _edges)
    try:
        test = np.array(graph_file.with_suffix(".test.index").read_text().split(), np.int64)
        # The rows of tx follow test.index. Citeseer skips some numbers: those nodes have no row.
        known = np.concatenate([np.arange(allx.shape[0]), test])
        count = int(known.max()) + 1
        if len(np.unique(known)) < len(known) or count > 2 * len(known):
            raise ValueError("the test nodes don't follow the other nodes")
        ones = np.ones(len(known), np.float32)
        placing = sp.csr_array((ones, (known, np.arange(len(known)))), (count, len(known)))
        x = placing @ sp.vstack([allx, tx])
        one_hot = (placing @ sp.vstack([ally, ty])).toarray()
    except (OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"{folder}: the Planetoid files don't fit together: {error}.\n{_AGAIN}"
        ) from None
    labels = np.where(one_hot.any(axis=1), one_hot.argmax(axis=1), np.nan)
    train = y.shape[0]
    valid = np.arange(train, min(train + VALIDATION_NODES, allx.shape[0]))
    parts = {TRAIN: np.arange(train), VALID: valid, TEST: test}
    return Arrays(str(folder), edges, sp.csr_array(x).sorted_indices(), labels, parts)


_AGAIN = "Download the data set again."


class _Record:
    """Stands in for a pickled NumPy or SciPy object, and only keeps what the pickle says of it."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    """Builds lists, dicts and records, so a file can't run code."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in (("__builtin__", "list"), ("builtins", "list")):
            return list
        if (module, name) == ("collections", "defaultdict"):
            return defaultdict
        if (module, name) == ("_codecs", "encode"):  # How Python 3 writes bytes in protocol 2.
            return lambda text, encoding: text
        if module.split(".")[0] in ("numpy", "scipy") and name in _RECORDED:
            return _Record
        raise pickle.UnpicklingError(f"it asks for {module}.{name}, which no Planetoid file needs")


_RECORDED = "dtype", "ndarray", "_reconstruct", "csr_matrix"


def _load(path: Path, convert: Any) -> Any:
    try:
        with path.open("rb") as file:
            return convert(_Unpickler(file, encoding="latin1").load())
    except Exception as error:  # A damaged pickle can raise anything.
        raise InputError(f"{path} is not a readable Planetoid file: {error}.\n{_AGAIN}") from None


def _array(record: _Record) -> np.ndarray:
    _, shape, kind, fortran, content = record.state
    dtype = np.dtype(kind.state[1] + kind.arguments[0])
    if dtype.kind not in "biuf":
        raise ValueError(f"it holds {dtype} values")
    content = content.encode("latin1") if isinstance(content, str) else content
    return np.frombuffer(content, dtype).reshape(shape, order="F" if fortran else "C")


def _matrix(record: _Record) -> sp.csr_array:
    if not isinstance(record.state, dict):
        return sp.csr_array(_array(record))
    arrays = tuple(_array(record.state[name]).copy() for name in ("data", "indices", "indptr"))
    matrix = sp.csr_array(arrays, shape=record.state["_shape"])
    matrix.check_format(full_check=True)
    return matrix


def _edges(neighbours: dict[int, list[int]]) -> np.ndarray:
    pairs = [(node, other) for node, others in neighbours.items() for other in others]
    return np.array(pairs, np.int64).T
