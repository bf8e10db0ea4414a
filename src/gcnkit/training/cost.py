"""What an epoch costs, worked out and never timed, so that a budget gives the same run twice."""

import numpy as np

from gcnkit.training.recipes import Recipe
from gcnkit.training.trial import Problem

# Seconds on two recent cores, for a training step and an evaluation together.
DENSE_PRODUCT, SPARSE_PRODUCT = 4e-11, 3e-10  # For each multiply-add of the forward pass.
VALUE, WEIGHT, LAYER = 2e-9, 1e-8, 8e-4


def epoch_cost(problem: Problem, recipe: Recipe) -> float:
    x, nodes = problem.features, problem.adjacency.num_nodes
    entries = (len(problem.adjacency._matrix.pattern.columns) + nodes) * (1 + recipe.directed)
    paths = 3 if recipe.directed else 1 + recipe.skip
    outputs = np.array([*[recipe.hidden] * (recipe.layers - 1), problem.task.width], float)
    weights = paths * np.append(x.shape[1], outputs[:-1]) * outputs
    dense, sparse = nodes * weights.sum(), entries * outputs.sum()
    if not isinstance(x, np.ndarray):
        dense, sparse = dense - nodes * weights[0], sparse + paths * x.nnz * outputs[0]
    others = VALUE * nodes * outputs.sum() + WEIGHT * weights.sum() + LAYER * recipe.layers
    return float(DENSE_PRODUCT * dense + SPARSE_PRODUCT * sparse + others)
