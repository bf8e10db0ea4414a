"""The compiled kernels. Each is serial, owns the rows from ``lo`` to ``hi``, and checks nothing."""

import numpy as np

from gcnkit.kernels.cpu.jit import kernel
from gcnkit.kernels.cpu.masks import Mask, is_kept, row_key
from gcnkit.kernels.cpu.tiles import (
    TILE,
    ZERO,
    Act,
    Array,
    Sparse,
    activate,
    add_sums,
    copy_columns,
    deactivate,
    dot,
    gather,
    multiply,
)


@kernel
def aggregate(
    lo: int, hi: int, matrix: Sparse, x: Array, base: Array, base_row: int, out: Array
) -> None:
    """``out = base + matrix @ x``. The base is one row, or a matrix, which may be ``out``."""
    gather(out[lo:hi], matrix, lo, x, base[lo:hi] if base_row else base, base_row)


@kernel
def project(
    lo: int,
    hi: int,
    z: Array,
    act: Act,
    weights: Array,
    bias: Array,
    sent: Array,
    own: Array,
    tiles: tuple[Array, Array],
) -> None:
    """``[sent | own] = act(z) @ weights + [0 | bias]``. Either part may have no columns."""
    h, product = tiles
    split = sent.shape[1]
    for first in range(lo, hi, TILE):
        end = min(first + TILE, hi)
        activate(h, z[first:end], first, act)
        multiply(product, h, weights, end - first, z.shape[1], split + own.shape[1], np.bool_(0))
        copy_columns(sent[first:end], np.int64(0), product, np.int64(0), end - first, split)
        for r in range(end - first):
            for j in range(own.shape[1]):
                own[first + r, j] = product[r, np.uint64(split + j)] + bias[j]


@kernel
def conv_backward(
    lo: int,
    hi: int,
    transposed: Sparse,
    grad: Array,
    widths: tuple[int, int],
    z: Array,
    act: Act,
    weights_t: Array,
    grad_z: Array,
    sums: tuple[Array, Array, Array],
    tiles: tuple[Array, Array, Array, Array],
) -> None:
    """Back through aggregation, weights, dropout and ReLU, in one pass over the rows.

    ``widths`` are those of `project`'s two parts. ``sums`` receive the gradients of the weights
    and the bias, and the two column sums that the norm's gradient needs. ``grad_z`` is left
    before the norm; it has no rows when it isn't wanted.
    """
    h, dt, dh, zeros = tiles
    grad_weights, grad_bias, norm_sums = sums
    sent, own = widths
    for first in range(lo, hi, TILE):
        end = min(first + TILE, hi)
        rows = end - first
        if sent:
            gather(dt[:rows], transposed, first, grad, zeros, np.int64(0))
        copy_columns(dt, sent, grad[first:end], np.int64(0), rows, own)
        for r in range(first, end):
            for j in range(grad.shape[1]):
                grad_bias[j] += grad[r, j]
        activate(h, z[first:end], first, act)
        multiply(grad_weights, h, dt, z.shape[1], rows, sent + own, np.bool_(1))
        if len(grad_z):
            multiply(dh, dt, weights_t, rows, sent + own, z.shape[1], np.bool_(0))
            deactivate(grad_z[first:end], dh, h, first, act)
            add_sums(norm_sums, grad_z[first:end], z[first:end], act[0])


@kernel
def norm_backward(lo: int, hi: int, grad: Array, z: Array, terms: Array) -> None:
    """``grad = grad * scale + (z - mean) * slope + offset``; ``terms`` has those four rows."""
    for r in range(lo, hi):
        for j in range(z.shape[1]):
            centred = z[r, j] - terms[1, j]
            grad[r, j] = grad[r, j] * terms[0, j] + centred * terms[2, j] + terms[3, j]


@kernel
def column_sums(lo: int, hi: int, z: Array, totals: Array) -> None:
    """Each column's sum and sum of squares."""
    for r in range(lo, hi):
        for j in range(z.shape[1]):
            value = np.float64(z[r, j])
            totals[0, j] += value
            totals[1, j] += value * value


@kernel
def drop_entries(lo: int, hi: int, matrix: Sparse, mask: Mask, out: Array) -> None:
    starts, columns, values = matrix
    nodes, seed, cut, gain = mask
    for r in range(lo, hi):
        key = row_key(seed, nodes[r])
        for entry in range(np.uint64(starts[r]), np.uint64(starts[r + 1])):
            value = values[entry] * gain
            out[entry] = value if is_kept(key, columns[entry], cut) else ZERO


@kernel
def cross_entropy(
    lo: int, hi: int, logits: Array, targets: Array, share: np.float32, grad: Array
) -> float:
    """The summed loss of rows with a target. Where ``grad`` has rows, ``share`` of its gradient."""
    total, classes, with_grad = 0.0, logits.shape[1], len(grad) > 0
    for r in range(lo, hi):
        if targets[r] < 0:
            for j in range(classes * with_grad):
                grad[r, j] = 0
            continue
        largest, mass = logits[r, 0], ZERO
        for j in range(classes):
            largest = max(largest, logits[r, j])
        for j in range(classes):
            # Chances below e^-60 count as 0, or gradients would be subnormal, which is slow.
            gap = logits[r, j] - largest
            odds = ZERO if gap < -60 else np.exp(gap)
            mass += odds
            if with_grad:
                grad[r, j] = odds
        total += np.log(np.float64(mass)) + (largest - logits[r, targets[r]])
        if with_grad:
            for j in range(classes):
                grad[r, j] *= share / mass
            grad[r, targets[r]] -= share
    return total


@kernel
def edge_dot(
    lo: int, hi: int, starts: Array, columns: Array, left: Array, right: Array, out: Array
) -> None:
    """``left[row] · right[column]`` for each entry."""
    for r in range(lo, hi):
        for entry in range(starts[r], starts[r + 1]):
            out[entry] = dot(left, r, right, columns[entry])
