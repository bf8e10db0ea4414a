"""Drawing some neighbours of each node in a batch.

``nodes`` lists the batch, and ``place`` gives each node's position there, or -1. A neighbour that
is among the first ``known`` costs no more memory, so it is always kept. ``rows`` says which row of
the matrix each of those has. ``bits`` marks them too, in so little room that it stays in cache.
"""

import numpy as np

from gcnkit.kernels.cpu.codegen.jit import kernel, step
from gcnkit.kernels.cpu.conv.masks import row_key
from gcnkit.kernels.cpu.conv.tiles import Array, Sparse


@kernel
def mark_known(bits: Array, nodes: Array) -> None:
    for node in nodes:
        bits[node >> 3] |= 1 << (node & 7)


@step
def _is_stranger(bits: Array, node: int) -> bool:
    return not bits[np.uint64(node >> 3)] >> (node & 7) & 1


@kernel
def count_strangers(matrix: Sparse, rows: Array, bits: Array, out: Array) -> None:
    """For each row, its neighbours that are not in the batch."""
    starts, columns, _ = matrix
    for r, row in enumerate(rows):
        count = 0
        for entry in range(starts[row], starts[row + 1]):
            count += _is_stranger(bits, columns[np.uint64(entry)])
        out[r] = count


@kernel
def draw_rows(
    matrix: Sparse,
    rows: Array,
    strangers: Array,
    quotas: Array,
    key: np.uint64,
    nodes: Array,
    count: int,
    place: Array,
    bits: Array,
    out: Sparse,
    slots: Array,
) -> int:
    """Keep each row's quota of its strangers, and return the batch's new ``count``.

    Those stand for all of the row's strangers, so on average its sum is the whole graph's. Where
    the quota is 0, the known neighbours stand for them. Unless it is empty, ``slots`` gets each new
    entry's slot in the matrix.
    """
    (starts, columns, values), (new_starts, new_columns, new_values) = matrix, out
    known, used = len(strangers), 0
    for r in range(known):
        row, left, wanted, first = rows[r], strangers[r], quotas[r], used
        gain, whole, kept = np.float32(left / max(wanted, 1)), 0.0, 0.0
        for entry in range(starts[row], starts[row + 1]):
            other, value = columns[np.uint64(entry)], values[np.uint64(entry)]
            whole += value
            if _is_stranger(bits, other):
                if not wanted:
                    continue
                left -= 1  # Each of the rest is as likely as any other: Knuth's algorithm S.
                draw = (row_key(key, entry) >> np.uint64(32)) * np.uint64(left + 1)
                if np.int64(draw >> np.uint64(32)) >= wanted:
                    continue
                wanted, value = wanted - 1, value * gain
                if place[other] < 0:
                    place[other], nodes[count] = count, other
                    count += 1
            new_columns[used], new_values[used] = place[other], value
            if len(slots):
                slots[used] = entry
            used, kept = used + 1, kept + value
        if not quotas[r] and strangers[r] and kept > 0:
            for entry in range(first, used):
                new_values[entry] *= whole / kept
        new_starts[r + 1] = used
    return count
