"""Memory for the CPU kernels' results and tiles."""

import ctypes
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from gcnkit.kernels.cpu.codegen.simd import BLOCK_ROWS
from gcnkit.kernels.cpu.conv.sparse_gemm import FORWARD_ROWS

_LINE = 16  # Floats in a cache line, which is also the longest vector.
_WORTH_REUSING = 2**18  # Floats.
_ALWAYS_KEPT = 2**24  # Floats that a thread keeps, in blocks too small to gain from huge pages.
_KEPT_TILES = 12

_local = threading.local()
_spare: ContextVar[list[np.ndarray] | None] = ContextVar("spare", default=None)


@contextmanager
def reusing_buffers() -> Iterator[None]:
    """Within this, the memory of a matrix that is no longer used serves the next of about its size.

    The system would take it back, and clear every page of it again.
    """
    release_freed_memory()
    token = _spare.set([])
    try:
        yield
    finally:
        _spare.reset(token)
        release_freed_memory()


class _Spare(list[np.ndarray]):
    """A list that can be referred to weakly."""


def keep_buffers_for(owner: object) -> None:
    """This thread reuses large matrices' memory for as long as any such owner lives."""
    spare = _find_owned_spare()
    if spare is None:
        spare = _Spare()
        _local.owned = weakref.ref(spare)
    vars(_local).setdefault("owners", weakref.WeakKeyDictionary())[owner] = spare


def _find_owned_spare() -> _Spare | None:
    return _local.owned() if hasattr(_local, "owned") else None


def matrix(rows: int, columns: int, dtype: Any = np.float32, brief: bool = False) -> np.ndarray:
    """An uninitialised matrix that starts on a cache line.

    NumPy asks Linux for huge pages and PyTorch doesn't, which makes the first write to a large
    matrix several times as fast. A ``brief`` one is gone before a much larger one is needed, so it
    may borrow that one's memory.
    """
    if dtype == np.float32 and rows * columns < _WORTH_REUSING:  # It aligns, and is quicker.
        return torch.empty(rows, columns, dtype=torch.float32, device="cpu").numpy()
    flat = _block(rows * columns * np.dtype(dtype).itemsize // 4 + 1 + _LINE, brief)
    start = -flat.__array_interface__["data"][0] // flat.itemsize % _LINE
    return flat[start:].view(dtype)[: rows * columns].reshape(rows, columns)


def padded(rows: int, columns: int) -> np.ndarray:
    """Zeros, with room for the whole blocks that a product reads and writes, transposed or not.

    A row is an odd number of cache lines long, so that a column spreads over all cache sets.
    """
    lines = -(-_whole_blocks(columns) // _LINE) | 1
    beyond = -(-FORWARD_ROWS // (lines * _LINE))  # The last row is read this far past its end.
    out = matrix(_whole_blocks(rows) + beyond, lines * _LINE)
    out.fill(0)
    return out[:-beyond]


def padded_halves(rows: int, columns: int) -> np.ndarray:
    """`padded`, in bfloat16."""
    return padded(rows, -(-columns // 2)).view(np.uint16)


def tiles(rows: int, *widths: int, halves: tuple[int, ...] = ()) -> tuple[np.ndarray, ...]:
    """Padded scratch matrices with any contents, and then those in bfloat16.

    A thread gets its small ones again next time. Padding that is never written stays 0.
    """
    if rows * sum(widths + halves) > _WORTH_REUSING:
        return _new_tiles(rows, widths, halves)
    if not hasattr(_local, "tiles"):
        _local.tiles = lru_cache(_KEPT_TILES)(_new_tiles)
    return _local.tiles(rows, widths, halves)


def _new_tiles(
    rows: int, widths: tuple[int, ...], halves: tuple[int, ...]
) -> tuple[np.ndarray, ...]:
    return *(padded(rows, n) for n in widths), *(padded_halves(rows, n) for n in halves)


def padded_copy(source: np.ndarray) -> np.ndarray:
    out = padded(*source.shape)
    out[: source.shape[0], : source.shape[1]] = source
    return out


def release_freed_memory() -> None:
    """glibc keeps freed arrays of up to 32 MiB for itself, though large matrices can't use them."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _block(size: int, brief: bool) -> np.ndarray:
    spare, room = _spare.get(), sys.maxsize
    if spare is None and size < _ALWAYS_KEPT // 8:
        spare, room = vars(_local).setdefault("spare", []), _ALWAYS_KEPT
    elif spare is None and (spare := _find_owned_spare()) is not None:
        _drop_outgrown(spare, size)
    if spare is None or size < _WORTH_REUSING:
        return np.empty(size, np.float32)
    fitting = [(len(block), k) for k, block in enumerate(spare) if size <= len(block) < 2 * size]
    if brief:
        fitting = [(len(b), k) for k, b in enumerate(spare) if len(b) >= 2 * size] or fitting
    if not fitting and sum(map(len, spare)) > room // 2:
        del spare[0]  # Or blocks of a size that is no longer used would keep their room for ever.
    # Mini-batches vary a little in size. The part of a block that is never written takes no memory.
    block = spare.pop(min(fitting)[1]) if fitting else np.empty(size + size // 8, np.float32)
    # Through a memoryview, every view and tensor keeps `lent` alive, and not only the block.
    lent = np.frombuffer(block.data, np.float32)
    weakref.finalize(lent, _keep, spare, block, room)
    return lent


def _drop_outgrown(spare: list[np.ndarray], size: int) -> None:
    """Where sizes vary without end, a new block takes the place of one that is a little small."""
    lengths = [len(block) for block in spare]
    if not any(size <= length < 2 * size for length in lengths):
        for k in reversed(range(len(lengths))):
            if 0.6 * size < lengths[k] < size:
                del spare[k]


def _keep(spare: list[np.ndarray], block: np.ndarray, room: int) -> None:
    if sum(map(len, spare)) + len(block) <= room:
        spare.append(block)


def _whole_blocks(count: int) -> int:
    return -(-count // BLOCK_ROWS) * BLOCK_ROWS
