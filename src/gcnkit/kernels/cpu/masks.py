"""The dropout hash. Numba widens every integer result to 64 bits; the casts undo that."""

import numpy as np

from gcnkit.kernels.activation import (
    COLUMN_MIX_1,
    COLUMN_MIX_2,
    COLUMN_STEP,
    ROW_MIX_1,
    ROW_MIX_2,
    ROW_STEP,
)
from gcnkit.kernels.cpu.jit import step

U32, U64 = np.uint32, np.uint64

# The node of each row, the key, the cut and the gain. A cut of 0 keeps every entry.
Mask = tuple[np.ndarray, np.uint64, np.uint32, np.float32]


@step
def row_key(key: np.uint64, node: int) -> np.uint64:
    bits = U64(node) * U64(ROW_STEP) + key
    bits = (bits ^ (bits >> U64(30))) * U64(ROW_MIX_1)
    bits = (bits ^ (bits >> U64(27))) * U64(ROW_MIX_2)
    return bits ^ (bits >> U64(31))


@step
def is_kept(key: np.uint64, column: int, cut: np.uint32) -> np.bool_:
    bits = U32(U32(key) + U32(U32(column) * U32(COLUMN_STEP)))
    bits = U32(U32(bits ^ (bits >> U32(16))) * U32(COLUMN_MIX_1))
    bits = U32(bits ^ U32(key >> U64(32)))
    bits = U32(U32(bits ^ (bits >> U32(15))) * U32(COLUMN_MIX_2))
    return U32(bits >> U32(1)) >= cut
