"""What a model should beat: a constant, the features alone, and the graph alone."""

from dataclasses import replace
from itertools import islice

import numpy as np
import scipy.sparse as sp
import torch

from gcnkit.data.datasets.base import Edges
from gcnkit.data.records.labels import Quantities
from gcnkit.graph import Adjacency
from gcnkit.graph.normalization import Normalization
from gcnkit.inference.inputs import normalized_graphs
from gcnkit.inference.smoothing import spreading
from gcnkit.kernels.cpu.buffers import reusing_buffers
from gcnkit.metrics.scores import Predictions
from gcnkit.objectives import Objective
from gcnkit.training.recipe import Recipe
from gcnkit.training.search.auto import Attempt
from gcnkit.training.tasks.base import Judged, Task, Trial

PROPAGATION_STEPS, PROPAGATION_WEIGHT = (1, 2, 4, 8, 16), 0.9
ON_DEVICE = 2**26  # More numbers than this are left on the host, as they might not fit a GPU.
GATHERED = 2**22  # Neighbours that are listed at once.


def constant(objective: Objective, count: int) -> dict[str, Predictions]:
    """The training rows' mean, or their commonest class, under that name."""
    logits = objective.logits(torch.from_numpy(objective.prior)[None]).numpy()
    name = "mean" if isinstance(objective.labels, Quantities) else "majority"
    return {
        name: objective.predictions(logits, objective.default_calibration).take(
            np.zeros(count, int)
        )
    }


def common_neighbours(adjacency: Adjacency, pairs: Edges) -> Predictions:
    """How many neighbours each pair shares, whichever way their edges run."""
    pattern = adjacency.matrix.pattern
    rows, columns = pattern.rows(), pattern.columns
    links = sp.csr_array((rows != columns, columns, pattern.starts), pattern.shape)
    links = links + links.T
    degrees = np.diff(links.indptr)
    # The neighbours of the end that has fewer are looked up at the other, so a hub costs nothing.
    pairs = pairs.flipped(degrees[pairs.source] > degrees[pairs.target])
    keys = np.sort(Edges(*links.nonzero()).keys())
    work = np.cumsum(degrees[pairs.source], dtype=np.int64) // GATHERED
    counts = np.zeros(len(work))
    for block in np.split(np.arange(len(work)), np.flatnonzero(np.diff(work)) + 1):
        pair, neighbours = links[pairs.source[block]].nonzero()
        wanted = Edges(pairs.target[block][pair], neighbours).keys()
        is_shared = keys[keys.searchsorted(wanted).clip(max=len(keys) - 1)] == wanted
        counts[block] = np.bincount(pair, is_shared, len(block))
    return Predictions(counts[:, None], counts[:, None] > 0, np.full(len(counts), np.nan))


def features_only(task: Task, attempt: Attempt) -> Trial | None:
    """A linear model, or a network with a hidden layer if that clearly wins on validation."""
    x, rows = task.features, len(task.objective.rows["train"])
    decay, wide = min(1 / rows, 5e-3), task.starts()[0].drop_input
    linear = Recipe(1, 1, 200, dropout=0, lr=0.05, weight_decay=decay, patience=30, edges=False)
    linear = replace(linear, by_loss=True)  # A score would favour a lucky epoch of a simple model.
    # BatchNorm copes with a matrix that is given unscaled, but overfits one that is wide.
    network = replace(linear, layers=2, hidden=64, dropout=0.5 if wide else 0.2, lr=0.02)
    network = replace(network, batch_norm=isinstance(x, np.ndarray) and not wide)
    simple, rich = attempt(linear), attempt(network)
    return simple if simple and not (rich and rich.valid.beats(simple.valid, 1)) else rich


@reusing_buffers()
def label_propagation(task: Task, rows: np.ndarray) -> Predictions:
    """The training labels spread along the edges, for as many steps as are best on validation."""
    objective, adjacency = task.objective, task.adjacency
    kind: Normalization = "mean" if adjacency.directed else "symmetric"
    graphs = normalized_graphs(adjacency, adjacency.directed, kind, True, task.weight_unit)
    if adjacency.directed:  # Neither direction has the node itself.
        graphs = [Adjacency.from_edges([], [], adjacency.num_nodes).normalized("sum"), *graphs]
    hints, prior = torch.from_numpy(objective.hints()), torch.from_numpy(objective.prior)
    hints = hints.to(task.device) if hints.numel() <= ON_DEVICE else hints
    found = islice(spreading(hints, graphs, PROPAGATION_WEIGHT), max(PROPAGATION_STEPS))
    best: tuple[Judged, np.ndarray] | None = None
    for steps, spread in enumerate(found, 1):
        if steps in PROPAGATION_STEPS:
            # The last column says how much was heard. A node that heard nothing gets the prior.
            heard = (spread.cpu()[some] for some in (objective.rows["valid"], rows))
            valid, asked = (
                objective.logits(prior + h[:, :-1] / (h[:, -1:] + 1e-20)) for h in heard
            )
            judged = task.judge(valid.numpy())
            best = (judged, asked.numpy()) if not best or judged.beats(best[0]) else best
    assert best is not None
    return objective.predictions(best[1], best[0].calibration)
