"""``.npy`` and ``.npz`` files. Pickled arrays are refused, since loading them could run code."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnkit.data import limits
from gcnkit.data.files import as_path, check_archive, format_of, reading
from gcnkit.errors import InputError, listed

SUFFIXES = ".npy", ".npz"
ROOM = 2  # An array, and its copy in float32.
_DAMAGE = ValueError, TypeError, LookupError, MemoryError, RuntimeError, SyntaxError, TokenError


@contextmanager
def open_npz(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    """Members are read when they are asked for."""
    with reading(path, *_DAMAGE):
        check_archive(path, ROOM)
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            yield archive


def is_one_matrix(path: Path) -> bool:
    """Whether `scipy.sparse.save_npz` wrote the file."""
    with open_npz(path) as archive:
        return {"format", "shape", "data"} <= set(archive)


def as_array(source: Any) -> Any:
    """The dense or sparse array in a file or an object, or None if it is another kind of thing."""
    if (path := as_path(source)) is not None:
        return _load(path) if format_of(path) in SUFFIXES else None
    if type(source).__module__.startswith("torch") and hasattr(source, "layout"):
        tensor = source.detach().cpu()
        tensor = tensor.double() if tensor.is_floating_point() else tensor
        if "sparse" not in str(tensor.layout):
            return tensor.numpy()
        tensor = tensor.to_sparse_coo().coalesce()
        return sp.coo_array(
            (tensor.values().numpy(), tuple(tensor.indices().numpy())), tensor.shape
        )
    if sp.issparse(source):
        return source
    return np.asarray(source) if isinstance(source, np.ndarray) else None


def checked_sparse(matrix: Any) -> sp.coo_array:
    """SciPy trusts a matrix's indices, so those from a file are checked before any use."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return sp.coo_array(matrix)


def _load(path: Path) -> Any:
    if format_of(path) == ".npy":
        with reading(path, *_DAMAGE), path.open("rb") as file:
            limits.check_memory(f"Reading {path}", ROOM * path.stat().st_size)
            return np.lib.format.read_array(file, allow_pickle=False)
    sparse = is_one_matrix(path)
    with open_npz(path) as archive:
        if sparse:
            return checked_sparse(sp.load_npz(path))
        if len(archive) == 1:
            return np.asarray(next(iter(archive.values())))
        raise InputError(
            f"{path} holds the arrays {listed(list(archive))}, where one matrix is needed.\n"
            "Save it with numpy.save or scipy.sparse.save_npz."
        )
