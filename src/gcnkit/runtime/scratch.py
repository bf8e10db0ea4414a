"""Large arrays in nameless temporary files. The system keeps in memory what it has room for."""

import mmap
import os
import tempfile
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from gcnkit.runtime import resources

LARGE = 2**26  # Bytes.


class _Mapped(mmap.mmap):
    """A mapping that is shared with its file, so that dropping its pages loses nothing."""


def large_array(shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
    """Uninitialised. It is in memory if it is small, or if the disk has no room."""
    size = prod(shape) * np.dtype(dtype).itemsize
    # On many systems /tmp is itself held in memory.
    folder = "/var/tmp" if "TMPDIR" not in os.environ and Path("/var/tmp").is_dir() else None
    if size >= LARGE:
        with suppress(OSError), tempfile.TemporaryFile(dir=folder) as file:
            file.truncate(size)
            if hasattr(os, "posix_fallocate"):  # Or a full disk would kill the process later.
                os.posix_fallocate(file.fileno(), 0, size)
            return np.ndarray(shape, dtype, _Mapped(file.fileno(), size))
    resources.check_memory("With no room on disk, an array", size, "Set TMPDIR to a larger disk")
    return np.empty(shape, dtype)


def page_out(array: Any) -> None:
    """Give back the memory that reading a `large_array` has taken. Its values stay."""
    while isinstance(array, np.ndarray):
        array = array.base
    if isinstance(array, _Mapped) and hasattr(mmap, "MADV_DONTNEED"):
        array.madvise(mmap.MADV_DONTNEED)
