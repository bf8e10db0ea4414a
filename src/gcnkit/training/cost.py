"""What a stack of convolutions costs, worked out from its sizes."""

import numpy as np

from gcnkit.data.matrices import Matrix
from gcnkit.graph import Adjacency
from gcnkit.training.recipes import Recipe

# Seconds on two recent cores, for a training step and an evaluation together.
DENSE_PRODUCT, SPARSE_PRODUCT = 4e-11, 3e-10  # For each multiply-add of the forward pass.
VALUE, WEIGHT, LAYER = 2e-9, 1e-8, 8e-4


def stack_seconds(recipe: Recipe, adjacency: Adjacency, x: Matrix, width: int) -> float:
    """``width`` is that of the last layer's output."""
    nodes = adjacency.num_nodes
    entries = (len(adjacency._matrix.pattern.columns) + nodes) * (1 + recipe.directed)
    paths = 3 if recipe.directed else 1 + recipe.skip
    outputs = np.array([*[recipe.hidden] * (recipe.layers - 1), width], float)
    weights = paths * np.append(x.shape[1], outputs[:-1]) * outputs
    dense, sparse = nodes * weights.sum(), entries * outputs.sum()
    if not isinstance(x, np.ndarray):
        dense, sparse = dense - nodes * weights[0], sparse + paths * x.nnz * outputs[0]
    others = VALUE * nodes * outputs.sum() + WEIGHT * weights.sum() + LAYER * recipe.layers
    return float(DENSE_PRODUCT * dense + SPARSE_PRODUCT * sparse + others)


def stack_bytes(recipe: Recipe, nodes: int, features: int, outputs: int) -> int:
    """Each layer's output and a gradient, and Adam's copies of the weights."""
    width = recipe.hidden if recipe.layers > 1 else outputs
    wide = recipe.layers + 2 * recipe.directed + recipe.skip
    values = nodes * (wide * width // (1 if recipe.precision == "float32" else 2) + 4 * outputs)
    weights = (features + max(recipe.layers - 2, 0) * width + outputs) * width
    return 4 * (values + 5 * weights)
