"""The compiled kernels for a classifier's logits. As in `ranges`, each owns some rows."""

import numpy as np

from gcnkit.kernels.cpu.codegen.jit import kernel, step, summing_step
from gcnkit.kernels.cpu.conv.tiles import TILE, ZERO, Array

F32 = np.float32
LEAST = F32(-60)  # Smaller chances than e to this count as 0: subnormal gradients would be slow.
_TAYLOR = tuple(F32(1 / factorial) for factorial in (5040, 720, 120, 24, 6, 2, 1, 1))


@kernel
def cross_entropy(
    lo: int, hi: int, logits: Array, targets: Array, share: np.float32, grad: Array
) -> float:
    """The summed loss of rows with a target. Where ``grad`` has rows, ``share`` of its gradient."""
    total, classes, with_grad = 0.0, logits.shape[1], len(grad) > 0
    odds = np.empty(TILE * classes, np.float32)
    for first in range(np.uint64(lo), np.uint64(hi), np.uint64(TILE)):
        rows, used = range(first, min(first + np.uint64(TILE), np.uint64(hi))), np.uint64(0)
        for r in rows:
            if targets[r] >= 0:
                largest = logits[r, 0]
                for j in range(classes):
                    largest = max(largest, logits[r, j])
                for j in range(classes):
                    odds[used + np.uint64(j)] = logits[r, j] - largest
                total, used = total + (largest - logits[r, targets[r]]), used + np.uint64(classes)
        _exponentiate(odds[:used])
        used = np.uint64(0)
        for r in rows:
            if targets[r] < 0:
                for j in range(classes * with_grad):
                    grad[r, j] = 0
                continue
            mass = _sum(odds, used, classes)
            total += np.log(np.float64(mass))
            if with_grad:
                for j in range(classes):
                    grad[r, j] = odds[used + np.uint64(j)] * (share / mass)
                grad[r, targets[r]] -= share
            used += np.uint64(classes)
    return total


@kernel
def best_columns(lo: int, hi: int, logits: Array, out: Array) -> None:
    for r in range(np.uint64(lo), np.uint64(hi)):
        best, largest = 0, logits[r, 0]
        for j in range(logits.shape[1]):
            best, largest = (j if logits[r, j] > largest else best), max(largest, logits[r, j])
        out[r] = best


@step
def _exponentiate(values: Array) -> None:
    """In place, for values up to 0. Unlike the C library's function, this vectorises."""
    for k in range(len(values)):
        twos = np.int32(max(values[k], LEAST) * F32(1.442695) - F32(0.5))
        rest, power = values[k] - F32(twos) * F32(0.693359375) + F32(twos) * F32(2.1219444e-4), ZERO
        for term in _TAYLOR:
            power = power * rest + term
        scale = np.int32((twos + np.int32(127)) << np.int32(23)).view(F32)
        values[k] = ZERO if values[k] < LEAST else power * scale


@summing_step
def _sum(values: Array, first: np.uint64, count: int) -> np.float32:
    total = ZERO
    for j in range(count):
        total += values[first + np.uint64(j)]
    return total
