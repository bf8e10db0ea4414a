"""Boosted trees beside the network."""

from dataclasses import dataclass

import numpy as np

from gcnkit.inference.trees.forest import Forest


@dataclass(frozen=True, eq=False)
class View:
    """What trees see of an example."""

    columns: np.ndarray  # Which of the features.
    hops: int = 0  # They also see those features' means over the neighbours, so far out.


@dataclass(frozen=True, eq=False)
class Blend:
    """The logits are a weighted sum of the network's and the trees'."""

    forest: Forest
    view: View
    network_weight: float = 0.0
    trees_weight: float = 1.0

    def mix(self, of_network: np.ndarray | float, of_trees: np.ndarray) -> np.ndarray:
        return (self.network_weight * of_network + self.trees_weight * of_trees).astype(np.float32)

    def __str__(self) -> str:
        trees = "boosted trees on the neighbours' columns" if self.view.hops else "boosted trees"
        if not self.network_weight:
            return f"made by {trees} alone"
        return f"blended with {trees} at a weight of {self.trees_weight:.0%}"
