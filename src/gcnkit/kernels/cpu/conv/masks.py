"""The dropout hash."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from gcnkit.kernels.activation import (
    COLUMN_MIX_1,
    COLUMN_MIX_2,
    COLUMN_STEP,
    ROW_MIX_1,
    ROW_MIX_2,
    ROW_STEP,
)
from gcnkit.kernels.cpu.codegen.jit import step
from gcnkit.kernels.cpu.codegen.vectors import I32, I64, Code

U64 = np.uint64

# The node of each row, the key, the cut and the gain. A cut of 0 keeps every entry.
Mask = tuple[np.ndarray, np.uint64, np.uint32, np.float32]


@step
def row_key(key: np.uint64, node: int) -> np.uint64:
    bits = U64(node) * U64(ROW_STEP) + key
    bits = (bits ^ (bits >> U64(30))) * U64(ROW_MIX_1)
    bits = (bits ^ (bits >> U64(27))) * U64(ROW_MIX_2)
    return bits ^ (bits >> U64(31))


@intrinsic
def is_kept(typing: Any, key: Any, column: Any, cut: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return kept(Code(context, builder), args[0], builder.trunc(args[1], I32), args[2])

    return types.boolean(types.uint64, types.int64, types.uint32), generate


def kept(code: Code, key: Any, columns: Any, cut: Any) -> Any:
    """The code of `is_kept`, for one column or a vector of them."""
    builder, words = code.builder, columns.type
    low, high = (builder.trunc(builder.lshr(key, I64(shift)), I32) for shift in (0, 32))
    if words != I32:
        low, high, cut = map(code.spread, (low, high, cut))

    def mixed(bits: Any, shift: int, factor: int) -> Any:
        return builder.mul(builder.xor(bits, builder.lshr(bits, words(shift))), words(factor))

    bits = mixed(builder.add(low, builder.mul(columns, words(COLUMN_STEP))), 16, COLUMN_MIX_1)
    bits = mixed(builder.xor(bits, high), 15, COLUMN_MIX_2)
    return builder.icmp_unsigned(">=", builder.lshr(bits, words(1)), cut)
