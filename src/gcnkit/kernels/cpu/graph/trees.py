"""Sending rows down decision trees."""

import numpy as np

from gcnkit.kernels.cpu.codegen.jit import kernel


@kernel
def add_leaves(
    lo: int,
    hi: int,
    x: np.ndarray,
    roots: np.ndarray,
    outputs: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    """A node's children are for a value up to its threshold, a larger one, and NaN."""
    for row in range(lo, hi):
        for tree in range(len(roots)):
            node = roots[tree]
            while features[node] >= 0:
                value = x[row, features[node]]
                node = children[node, (value > thresholds[node]) + 2 * (value != value)]
            out[row, outputs[tree]] += values[node]
