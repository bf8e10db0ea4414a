"""`fit`: a graph goes in, and a trained model comes out."""

import logging
import statistics
from dataclasses import asdict, replace

import scipy.sparse as sp
import torch

from gcnkit.data import limits
from gcnkit.data.features.encoder import fit_encoder
from gcnkit.data.graph import Graph, Rows
from gcnkit.data.split import complete_split
from gcnkit.data.summary import summarise
from gcnkit.errors import InputError, check_number, warn
from gcnkit.graph.normalization import Normalization
from gcnkit.model.devices import choose_device, running_on
from gcnkit.model.model import Model
from gcnkit.model.state import State
from gcnkit.model.threads import thread_limit
from gcnkit.training.classification import Classification
from gcnkit.training.loop import train
from gcnkit.training.progress import epoch_display
from gcnkit.training.recipes import Preset, Recipe, build_network, choose_recipe
from gcnkit.training.whole_graph import WholeGraph

log = logging.getLogger(__name__)


def fit(
    graph: Graph,
    preset: Preset = "auto",
    seed: int = 0,
    *,
    layers: int | None = None,
    hidden: int | None = None,
    dropout: float | None = None,
    lr: float | None = None,
    weight_decay: float | None = None,
    epochs: int | None = None,
    normalization: Normalization | None = None,
    threads: int | None = None,
    device: str | torch.device = "auto",
    progress: bool = False,
) -> Model:
    """Train a GCN on a graph from `read`, and keep the epoch that is best on validation.

    Args:
        graph: The data.
        preset: The recipe. ``layers`` to ``normalization`` override its settings.
        seed: Decides the initial weights, dropout, and the split where the data has none.
        threads: By default, as many as PyTorch uses. The result doesn't depend on it.
        device: ``cpu``, ``cuda`` or ``cuda:N``. ``auto`` takes CUDA when it is there.
        progress: Show the epochs on standard error.
    """
    if not isinstance(graph, Graph):
        raise InputError(f"fit takes the result of gcnkit.read, not a {type(graph).__name__}.")
    labels = graph.required_labels()
    check_number("seed", seed, 0, 2**62)
    device = choose_device(device)
    seed, classes = int(seed), len(labels.classes)
    split = complete_split(graph.split, labels, seed, graph.name)
    task = Classification(labels.codes, split)
    encoded = fit_encoder(graph, task.rows["train"], task.labels)
    encoder, features = encoded.encoder, encoded.matrix
    graph = replace(graph, features=Rows(matrix=features), split=split)

    overrides = {
        "layers": layers,
        "hidden": hidden,
        "dropout": dropout,
        "lr": lr,
        "weight_decay": weight_decay,
        "epochs": epochs,
        "normalization": normalization,
    }
    counts = sp.issparse(features) and features.min() >= 0
    rows, directed = len(task.rows["train"]), graph.edges.directed
    recipe = choose_recipe(preset, overrides, rows, counts, encoder.identities > 0, directed)
    _describe(graph, task, preset, recipe)
    if device.type == "cpu":
        _check_memory(graph, classes, recipe)
    log.info(f"Training on {device}.")

    # Leaving inference mode also turns gradients on, whatever the caller has set.
    smaller = ", a smaller --hidden or fewer --layers"
    with thread_limit(threads), torch.inference_mode(False), running_on(device, smaller):
        network = build_network(recipe, features.shape[1], classes, seed).to(device)
        steps = WholeGraph(network, recipe, graph.adjacency, features, task, seed)
        with epoch_display(recipe.epochs, progress) as report:
            history, best_epoch = train(network, recipe, steps, report)
        del steps
        state = State(network.cpu(), recipe, seed, graph, encoder, {}, device)
        probabilities = state.probabilities(graph)

    metrics = {
        "task": task.name,
        "nodes": graph.num_nodes,
        "edges": graph.adjacency.num_edges,
        "best_epoch": best_epoch,
        "epoch_seconds": statistics.median(epoch.seconds for epoch in history[1:] or history),
        **task.full_scores(probabilities),
        "baselines": task.baselines(),
        "history": [asdict(epoch) for epoch in history],
    }
    return Model(replace(state, metrics=metrics), probabilities)


def _check_memory(graph: Graph, classes: int, recipe: Recipe) -> None:
    """A low estimate: each layer's output and a gradient, and Adam's copies of the weights."""
    width = recipe.hidden if recipe.layers > 1 else classes
    values = graph.num_nodes * (recipe.layers * width + 3 * classes)
    weights = (graph._matrix.shape[1] + max(recipe.layers - 2, 0) * width + classes) * width
    limits.check_memory(
        "Training", 4 * (values + 5 * weights), "Use a smaller --hidden, fewer --layers"
    )


def _describe(graph: Graph, task: Classification, preset: str, recipe: Recipe) -> None:
    if not graph.adjacency.num_edges:
        warn(f"{graph.name} has no edges between nodes, so the model sees each node alone.")
    for line in summarise(graph).lines() if log.isEnabledFor(logging.INFO) else ():
        log.info(line)
    parts = ", ".join(f"{len(rows):,} {part}" for part, rows in task.rows.items())
    log.info(f"Classifying from {graph._matrix.shape[1]:,} features, with {parts} nodes.")
    extras = ", BatchNorm" * recipe.batch_norm + ", skips" * recipe.skip
    extras += ", weights for each direction" * recipe.directed
    log.info(
        f"Recipe {preset}: {recipe.layers} layers of width {recipe.hidden}{extras}, "
        f"{recipe.normalization} normalization, dropout {recipe.dropout:g}."
    )
