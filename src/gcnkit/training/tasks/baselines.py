"""What a model should beat: a constant, the features alone, and the graph alone."""

from itertools import islice

import numpy as np
import torch
from torch import Tensor

from gcnkit.data.records.labels import Quantities
from gcnkit.graph.normalization import Normalization
from gcnkit.inference.inputs import normalized_graphs, only_self_loops
from gcnkit.inference.smoothing import spread
from gcnkit.kernels.cpu.buffers import reusing_buffers
from gcnkit.metrics.scores import Predictions
from gcnkit.nn.models.architecture import Architecture
from gcnkit.objectives import Objective
from gcnkit.training.recipe import Optimization, Recipe
from gcnkit.training.tasks.base import Attempt, Task, Trial, Validation

MOST_ALONE = {"train": 50_000, "valid": 10_000, "test": 5000}  # Rows, for a network without edges.
STEPS, BATCH_SIZE, LEAST_BATCHES = 200, 2048, 8
PROPAGATION_STEPS = 1, 2, 4, 8, 16
PROPAGATION_WEIGHT = 0.9
ON_DEVICE = 2**26  # More numbers than this are left on the host, as they might not fit a GPU.


def constant(objective: Objective, count: int) -> dict[str, Predictions]:
    """The training rows' mean, or their commonest class, under that name."""
    name = "mean" if isinstance(objective.labels, Quantities) else "majority"
    one_row = objective.predictions(objective.prior_logits[None], objective.default_calibration)
    return {name: one_row.take(np.zeros(count, int))}


def features_only(task: Task, attempt: Attempt) -> Trial | None:
    """A linear model, or a network with a hidden layer if that clearly wins on validation."""
    x = task.features
    rows = len(task.objective.rows["train"])
    is_wide = task.starting_recipes()[0].architecture.drop_input
    linear = Recipe(
        Architecture(layers=1, hidden=1, dropout=0, edges=False),
        # A score would favour a lucky epoch of a simple model, so the loss picks it.
        Optimization(STEPS, patience=30, by_loss=True, lr=0.05, weight_decay=min(1 / rows, 5e-3)),
    )
    if rows >= LEAST_BATCHES * BATCH_SIZE:  # As many steps do as well, on a fraction of the rows.
        epochs = -(-STEPS * BATCH_SIZE // min(rows, MOST_ALONE["train"]))
        linear = linear.replace(epochs=epochs, patience=None, batch_size=BATCH_SIZE, cosine=True)
    network = linear.replace(layers=2, hidden=64, dropout=0.5 if is_wide else 0.2, lr=0.02)
    # BatchNorm copes with a matrix that is given unscaled, but overfits one that is wide.
    network = network.replace(batch_norm=isinstance(x, np.ndarray) and not is_wide)
    simple = attempt(linear)
    rich = attempt(network)
    return simple if simple and not (rich and rich.valid.beats(simple.valid, 1)) else rich


@reusing_buffers()
def label_propagation(task: Task, rows: np.ndarray) -> Predictions:
    """The training labels spread along the edges, for as many steps as are best on validation."""
    objective = task.objective
    adjacency = task.adjacency
    kind: Normalization = "mean" if adjacency.directed else "symmetric"
    graphs = normalized_graphs(adjacency, adjacency.directed, kind, True, task.weight_unit)
    if adjacency.directed:  # Neither direction has the node itself.
        graphs = [only_self_loops(adjacency.num_nodes), *graphs]
    prior = torch.from_numpy(objective.prior)
    labels = torch.from_numpy(objective.label_features())
    if labels.numel() <= ON_DEVICE:
        labels = labels.to(task.device)

    def to_logits(heard: Tensor) -> np.ndarray:
        """The last column says how much was heard. A node that heard nothing gets the prior."""
        return objective.logits(prior + heard[:, :-1] / (heard[:, -1:] + 1e-20)).numpy()

    best: Validation | None = None
    after_each_step = islice(spread(labels, graphs, PROPAGATION_WEIGHT), max(PROPAGATION_STEPS))
    for steps, heard in enumerate(after_each_step, 1):
        if steps not in PROPAGATION_STEPS:
            continue
        valid = task.validate(to_logits(heard.cpu()[objective.rows["valid"]]), is_scored=False)
        if best is None or valid.beats(best):
            best = valid
            logits = to_logits(heard.cpu()[rows])
    assert best is not None
    return objective.predictions(logits, best.calibration)
