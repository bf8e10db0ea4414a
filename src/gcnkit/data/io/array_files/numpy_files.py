"""``.npy`` and ``.npz`` files. Pickled arrays are refused, since loading them could run code."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from math import prod
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any
from zipfile import ZipFile

import numpy as np
import scipy.sparse as sp

from gcnkit.data.io.files import as_path, check_archive, format_of, reading
from gcnkit.errors import InputError, quote_all
from gcnkit.runtime import scratch

SUFFIXES = ".npy", ".npz"
ROOM = 2  # A sparse matrix, and its copy in float32.
_DAMAGE = ValueError, TypeError, LookupError, MemoryError, RuntimeError, SyntaxError, TokenError


@contextmanager
def open_npz(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    """Members are read when they are asked for."""
    with reading(path, *_DAMAGE):
        check_archive(path, room=0)
        with ZipFile(path) as archive:
            yield _Members(archive)


class _Members(Mapping[str, np.ndarray]):
    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._members = {m.filename.removesuffix(".npy"): m for m in archive.infolist()}

    def __getitem__(self, name: str) -> np.ndarray:
        with self._archive.open(self._members[name]) as file:
            return read_npy(file, self._members[name].file_size)

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


def read_npy(file: IO[bytes], size: int) -> np.ndarray:
    """A large array is copied to a scratch file, so that the user's file may change or go."""
    version = np.lib.format.read_magic(file)
    if size < scratch.LARGE or version != (1, 0):
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False)
    shape, by_columns, dtype = np.lib.format.read_array_header_1_0(file)
    if dtype.hasobject or prod(shape) * dtype.itemsize > size:
        raise ValueError("it holds Python objects, or is cut short")
    content = scratch.large_array((prod(shape) * dtype.itemsize,), np.uint8)
    for start in range(0, len(content), 2**22):
        block = content[start : start + 2**22]
        block[:] = np.frombuffer(file.read(len(block)), np.uint8).reshape(block.shape)
    return content.view(dtype).reshape(shape, order="F" if by_columns else "C")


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


def validate_sparse(matrix: Any) -> sp.coo_array:
    """SciPy trusts a matrix's indices, so those from a file are checked before any use."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return sp.coo_array(matrix)


def _load(path: Path) -> Any:
    if format_of(path) == ".npy":
        with reading(path, *_DAMAGE), path.open("rb") as file:
            return read_npy(file, path.stat().st_size)
    sparse = is_one_matrix(path)
    with open_npz(path) as archive:
        if sparse:
            check_archive(path, ROOM)
            return validate_sparse(sp.load_npz(path))
        if len(archive) == 1:
            return np.asarray(next(iter(archive.values())))
        raise InputError(
            f"{path} holds the arrays {quote_all(list(archive))}, where one matrix is needed.\n"
            "Save it with numpy.save or scipy.sparse.save_npz."
        )
