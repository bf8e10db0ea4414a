"""Boosted trees as plain arrays, so that they are stored with no pickle."""

from dataclasses import dataclass

import numpy as np

from gcnkit.kernels.cpu.graph.trees import add_leaves
from gcnkit.kernels.launch import chunks, launch

LEAF = -1
TREE_WORK = 200  # In multiply-adds, for one row.


@dataclass(frozen=True, eq=False)
class Forest:
    """It takes (rows, features), with NaN for a blank, and gives (rows, outputs)."""

    offsets: np.ndarray  # The logits before any tree.
    roots: np.ndarray  # Each tree's first node.
    outputs: np.ndarray  # The logit that each tree adds to.
    features: np.ndarray  # What each node asks about, or `LEAF`.
    thresholds: np.ndarray  # In float64, as one may lie between two neighbouring float32 values.
    children: np.ndarray  # For a value up to the threshold, for a larger one, and for a blank.
    values: np.ndarray  # A leaf's; for another node, the mean over the training rows below it.

    def __post_init__(self) -> None:
        """The kernel checks no bounds."""
        count = len(self.features)
        inner = np.flatnonzero(self.features >= 0)
        shapes = self.thresholds.shape, self.values.shape, self.children.shape, self.roots.shape
        if shapes != ((count,), (count,), (count, 3), self.outputs.shape):
            raise ValueError("the trees' arrays differ in length")
        after = self.children[inner]
        ranges = (after, inner[:, None] + 1, count), (self.roots, 0, count)
        for values, first, end in *ranges, (self.outputs, 0, len(self.offsets)):
            if values.dtype.kind != "i" or ((values < first) | (values >= end)).any():
                raise ValueError("a tree leads out of its nodes")

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if self.features.max(initial=LEAF) >= x.shape[1]:
            raise ValueError("the trees ask about more features than there are")
        x = np.require(x, np.float32, ["C", "W"])
        out = np.tile(self.offsets.astype(np.float64), (len(x), 1))
        trees = self.roots, self.outputs, self.features, self.thresholds, self.children, self.values
        cuts = chunks(len(x), TREE_WORK * len(self.roots))
        launch(lambda lo, hi: add_leaves(lo, hi, x, *trees, out), cuts)
        return out.astype(np.float32)

    def attribute(self, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean logits, and what each feature adds to them for this row (Saabas 2014)."""
        nodes, outputs = self.roots, self.outputs
        usual = self.offsets + np.bincount(outputs, self.values[nodes], len(self.offsets))
        effects = np.zeros((len(row), len(self.offsets)))
        while (is_inner := self.features[nodes] >= 0).any():
            nodes, outputs = nodes[is_inner], outputs[is_inner]
            value = row[self.features[nodes]]
            after = self.children[nodes, (value > self.thresholds[nodes]) + 2 * np.isnan(value)]
            steps = self.values[after] - self.values[nodes]
            np.add.at(effects, (self.features[nodes], outputs), steps)
            nodes = after
        return usual, effects
