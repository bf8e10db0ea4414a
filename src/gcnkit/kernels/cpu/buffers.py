"""Memory for the CPU kernels' results and tiles."""

import numpy as np

from gcnkit.kernels.cpu.simd import BLOCK_ROWS

_LINE = 16  # Floats in a cache line, which is also the longest vector.


def matrix(rows: int, columns: int) -> np.ndarray:
    """An uninitialised float32 matrix that starts on a cache line.

    NumPy asks Linux for huge pages and PyTorch doesn't, which makes the first write to a large
    matrix several times as fast.
    """
    flat = np.empty(rows * columns + _LINE, np.float32)
    start = -flat.__array_interface__["data"][0] // flat.itemsize % _LINE
    return flat[start : start + rows * columns].reshape(rows, columns)


def padded(rows: int, columns: int) -> np.ndarray:
    """Zeros, with room for the whole blocks that a product reads and writes, transposed or not.

    A row is an odd number of cache lines long, so that a column spreads over all cache sets.
    """
    lines = -(-_whole_blocks(columns) // _LINE) | 1
    out = matrix(_whole_blocks(rows), lines * _LINE)
    out.fill(0)
    return out


def padded_copy(source: np.ndarray) -> np.ndarray:
    out = padded(*source.shape)
    out[: source.shape[0], : source.shape[1]] = source
    return out


def _whole_blocks(count: int) -> int:
    return -(-count // BLOCK_ROWS) * BLOCK_ROWS
