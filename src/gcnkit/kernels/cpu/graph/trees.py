"""Sending rows down decision trees."""

import numpy as np

from gcnkit.kernels.cpu.codegen.jit import kernel

BLOCK = 64  # Rows.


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
    nodes, moving = np.empty(BLOCK, np.uint64), np.empty(BLOCK, np.uint64)
    for first in range(lo, hi, BLOCK):
        block, sums = x[first : min(first + BLOCK, hi)], out[first : min(first + BLOCK, hi)]
        for tree in range(len(roots)):
            for place in range(len(block)):
                nodes[place], moving[place] = roots[tree], place
            count = len(block) if features[roots[tree]] >= 0 else 0
            # The rows go down a level together, so that no branch depends on a row's values.
            while count:
                still_moving = 0
                for k in range(count):
                    row = moving[k]
                    node = nodes[row]
                    value = block[row, np.uint64(features[node])]
                    side = np.uint64((value > thresholds[node]) + 2 * (value != value))
                    nodes[row] = child = np.uint64(children[node, side])
                    moving[np.uint64(still_moving)] = row
                    still_moving += features[child] >= 0
                count = still_moving
            for place in range(len(block)):
                sums[place, np.uint64(outputs[tree])] += values[nodes[place]]
