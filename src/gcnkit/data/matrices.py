"""Feature matrices, dense or sparse: whichever suits how full they are."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from gcnkit.runtime import resources, scratch

Matrix: TypeAlias = np.ndarray | sp.csr_array

SPARSE_BELOW = 0.15  # The share of nonzero entries below which the sparse product is the faster.
ENTRY_BYTES = 24  # For each entry of a sparse matrix, while it is put together.


def is_sparse(*blocks: Matrix) -> bool:
    return sum(map(_count_nonzero, blocks)) < SPARSE_BELOW * sum(
        b.shape[0] * b.shape[1] for b in blocks
    )


def compact(matrix: Matrix) -> Matrix:
    return sp.csr_array(matrix) if is_sparse(matrix) else dense(matrix)


def dense(matrix: Matrix) -> np.ndarray:
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def by_columns(block: Matrix) -> Matrix:
    """A narrow block in its smallest form. Sparse rows would cost an index for each row."""
    return sp.csc_array(block) if is_sparse(block) else block


def side_by_side(blocks: Sequence[Matrix]) -> Matrix:
    if len(blocks) == 1:
        return compact(blocks[0])
    if is_sparse(*blocks):
        resources.check_memory("The feature matrix", ENTRY_BYTES * sum(map(_count_nonzero, blocks)))
        return sp.hstack([sp.csc_array(block) for block in blocks], format="csc").tocsr()
    return concat_dense(blocks, axis=1)


def concat_dense(blocks: Sequence[Matrix], axis: int) -> np.ndarray:
    """The blocks joined, in float32, and on disk if that is large."""
    shape = list(blocks[0].shape)
    start = 0
    shape[axis] = sum(block.shape[axis] for block in blocks)
    out = scratch.large_array(tuple(shape))
    for block in blocks:
        part = out[:, start:] if axis else out[start:]
        part[: block.shape[0], : block.shape[1]] = dense(block)
        start += block.shape[axis]
    return out


def stack_rows(top: Matrix, bottom: Matrix) -> Matrix:
    """In the form of ``top``."""
    if sp.issparse(top):
        return sp.csr_array(sp.vstack([top, sp.csr_array(bottom)]))
    return concat_dense([top, bottom], axis=0)


def zeros(rows: int, columns: int) -> Matrix:
    return sp.csr_array((rows, columns), dtype=np.float32)


def _count_nonzero(block: Matrix) -> int:
    return int(np.count_nonzero(block) if isinstance(block, np.ndarray) else block.nnz)
