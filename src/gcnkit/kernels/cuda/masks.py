# mypy: allow-untyped-defs
"""The dropout hash, and the activation of a tile. Triton takes annotations for argument kinds."""

import triton
import triton.language as tl

from gcnkit.kernels import activation as hashing

ROW_STEP = tl.constexpr(hashing.ROW_STEP)
ROW_MIX_1 = tl.constexpr(hashing.ROW_MIX_1)
ROW_MIX_2 = tl.constexpr(hashing.ROW_MIX_2)
COLUMN_STEP = tl.constexpr(hashing.COLUMN_STEP)
COLUMN_MIX_1 = tl.constexpr(hashing.COLUMN_MIX_1)
COLUMN_MIX_2 = tl.constexpr(hashing.COLUMN_MIX_2)


@triton.jit
def row_keys(key, nodes, rows, live):
    """Each row's 64 bits. ``key`` is a pointer, so that a replayed CUDA graph reads a new one."""
    bits = rows.to(tl.uint64)
    if key is not None:
        if nodes is not None:
            bits = tl.load(nodes + rows, live, 0).to(tl.uint64)
        bits = bits * ROW_STEP + tl.load(key).to(tl.uint64)
        bits = (bits ^ (bits >> 30)) * ROW_MIX_1
        bits = (bits ^ (bits >> 27)) * ROW_MIX_2
        bits = bits ^ (bits >> 31)
    return bits


@triton.jit
def is_kept(keys, columns, cut):
    bits = keys.to(tl.uint32) + columns.to(tl.uint32) * COLUMN_STEP
    bits = ((bits ^ (bits >> 16)) * COLUMN_MIX_1) ^ (keys >> 32).to(tl.uint32)
    bits = (bits ^ (bits >> 15)) * COLUMN_MIX_2
    return (bits >> 1).to(tl.int32) >= cut


@triton.jit
def activate(z, keys, columns, terms, cut, gain, DEPTH: tl.constexpr, RELU: tl.constexpr):
    """``dropout(relu(norm(z)))``, and where it is cut off. ``terms``: means, scales and shifts."""
    if terms is not None:
        inside = columns < DEPTH
        mean = tl.load(terms + columns, inside, 0.0)
        scale = tl.load(terms + DEPTH + columns, inside, 0.0)
        shift = tl.load(terms + 2 * DEPTH + columns, inside, 0.0)
        z = (z - mean[None, :]) * scale[None, :] + shift[None, :]
    dead = tl.zeros(z.shape, tl.int1)
    if RELU:
        dead = z <= 0
    if cut is not None:
        dead = dead | ~is_kept(keys[:, None], columns[None, :], cut)
    return tl.where(dead, 0.0, z * gain), dead
