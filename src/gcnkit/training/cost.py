"""What a network, and scoring it, cost, worked out from their sizes."""

import numpy as np

from gcnkit.data.matrices import Matrix
from gcnkit.data.records.labels import Flags
from gcnkit.graph import Adjacency
from gcnkit.nn.models.architecture import Architecture
from gcnkit.objectives import Objective
from gcnkit.runtime import resources
from gcnkit.training.recipe import Recipe

# Seconds on two recent cores, for a training step and an evaluation together.
DENSE_PRODUCT = 4e-11  # For each multiply-add of the forward pass.
SPARSE_PRODUCT = 3e-10  # Likewise.
VALUE = 2e-9
WEIGHT = 1e-8
LAYER = 8e-4
LAYER_FACTORS = {"sage": 1.4, "gin": 2.0, "gat": 2.0}  # Of time and memory, beside GCN's layer.
# The float32 values that scoring holds at its peak, with a margin: for each class or flag of each
# row, and besides for each of a held-out row.
EACH_CLASS = 8
EACH_FLAG = 14
EACH_HELD = 7


def count_paths(architecture: Architecture) -> int:
    """The weight matrices of one layer."""
    if architecture.directed:
        return 3
    return 2 if architecture.skip else 1


def network_seconds(
    architecture: Architecture, adjacency: Adjacency, x: Matrix, width: int
) -> float:
    """``width`` is that of the last layer's output."""
    nodes = adjacency.num_nodes
    paths = count_paths(architecture)
    relations = 2 if architecture.directed else 1
    entries = (len(adjacency.matrix.pattern.columns) + nodes) * relations
    outputs = np.array([*[architecture.hidden] * (architecture.layers - 1), width], float)
    weights = paths * np.append(x.shape[1], outputs[:-1]) * outputs
    dense = nodes * weights.sum()
    sparse = entries * outputs.sum()
    if not isinstance(x, np.ndarray):
        dense -= nodes * weights[0]
        sparse += paths * x.nnz * outputs[0]
    others = VALUE * nodes * outputs.sum() + WEIGHT * weights.sum() + LAYER * architecture.layers
    seconds = DENSE_PRODUCT * dense + SPARSE_PRODUCT * sparse + others
    return float(seconds * LAYER_FACTORS.get(architecture.layer, 1))


def network_bytes(recipe: Recipe, nodes: int, features: int, outputs: int) -> int:
    """Each layer's output and a gradient, and Adam's copies of the weights."""
    architecture = recipe.architecture
    width = architecture.hidden if architecture.layers > 1 else outputs
    matrices = architecture.layers
    if architecture.directed:
        matrices += 2
    if architecture.skip:
        matrices += 1
    in_a_float = 1 if recipe.optimization.precision == "float32" else 2
    values = nodes * (matrices * width // in_a_float + 4 * outputs)
    weights = (features + max(architecture.layers - 2, 0) * width + outputs) * width
    return int(4 * (values + 5 * weights) * LAYER_FACTORS.get(architecture.layer, 1))


def check_scoring_fits(objective: Objective) -> None:
    """With many classes, predictions and baselines take more memory than training does."""
    rows = len(objective.split)
    outputs = len(objective.labels.names)
    held = len(objective.rows["valid"]) + len(objective.rows["test"])
    each = EACH_FLAG if isinstance(objective.labels, Flags) else EACH_CLASS
    needed = 4 * outputs * (each * rows + EACH_HELD * held)
    remedy = "Use fewer rows" if outputs <= 2 else "Use fewer classes or rows"
    resources.check_memory(f"Scoring {rows:,} rows with {outputs:,} outputs each", needed, remedy)
