# mypy: allow-untyped-defs
"""Kernels that follow a sparse matrix's entries. Dense matrices are contiguous."""

import triton
import triton.language as tl

from gcnkit.kernels.cuda.masks import is_kept, row_keys


@triton.jit
def aggregate(
    firsts, sizes, targets, columns, values, x, base, out, partial, count, width, base_row,
    SEGMENTS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """Sum ``values[e] * x[columns[e]]`` over each segment of entries.

    A target ``t >= 0`` puts the sum plus ``base`` in ``out[t]``, and any other the sum in
    ``partial[-1 - t]``. ``base_row`` is base's stride, which is 0 for a bias.
    """
    strips = tl.cdiv(width, COLUMNS)
    segment = (tl.program_id(0) // strips).to(tl.int64) * SEGMENTS + tl.arange(0, SEGMENTS)
    j = (tl.program_id(0) % strips) * COLUMNS + tl.arange(0, COLUMNS)
    live, inside = segment < count, (j < width)[None, :]
    first, size = tl.load(firsts + segment, live, 0), tl.load(sizes + segment, live, 0)

    total = tl.zeros((SEGMENTS, COLUMNS), tl.float32)
    k, longest = 0, tl.max(size, 0)
    while k < longest:
        more = k < size
        other = tl.load(columns + first + k, more, 0).to(tl.int64)
        term = tl.load(x + other[:, None] * width + j[None, :], more[:, None] & inside, 0.0)
        total += tl.load(values + first + k, more, 0.0)[:, None] * term
        k += 1

    target = tl.load(targets + segment, live, 0).to(tl.int64)[:, None]
    if partial is not None:
        tl.store(partial + (-1 - target) * width + j[None, :], total, (target < 0) & inside)
    whole = live[:, None] & (target >= 0) & inside
    if base is not None:
        total += tl.load(base + target * base_row + j[None, :], whole, 0.0)
    tl.store(out + target * width + j[None, :], total, whole)


@triton.jit
def edge_dot(
    rows, columns, left, right, out, count, width, ENTRIES: tl.constexpr, COLUMNS: tl.constexpr
):
    """``left[row] · right[column]`` for each entry."""
    entry = tl.program_id(0).to(tl.int64) * ENTRIES + tl.arange(0, ENTRIES)
    live = entry < count
    a = left + tl.load(rows + entry, live, 0).to(tl.int64)[:, None] * width
    b = right + tl.load(columns + entry, live, 0).to(tl.int64)[:, None] * width
    total = tl.zeros((ENTRIES, COLUMNS), tl.float32)
    start = 0
    while start < width:
        j = tl.multiple_of(start, COLUMNS) + tl.arange(0, COLUMNS)[None, :]
        there = live[:, None] & (j < width)
        total += tl.load(a + j, there, 0.0) * tl.load(b + j, there, 0.0)
        start += COLUMNS
    tl.store(out + entry, tl.sum(total, 1), live)


@triton.jit
def drop_entries(rows, columns, values, out, count, key, nodes, cut, gain, ENTRIES: tl.constexpr):
    entry = tl.program_id(0).to(tl.int64) * ENTRIES + tl.arange(0, ENTRIES)
    live = entry < count
    keys = row_keys(key, nodes, tl.load(rows + entry, live, 0), live)
    kept = is_kept(keys, tl.load(columns + entry, live, 0), cut)
    tl.store(out + entry, tl.where(kept, tl.load(values + entry, live, 0.0) * gain, 0.0), live)
