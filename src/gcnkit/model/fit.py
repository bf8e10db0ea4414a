"""`fit`: a graph goes in, and a trained model comes out."""

from functools import partial
from typing import get_args

import torch

from gcnkit.data.arguments import described
from gcnkit.data.graph import Graph
from gcnkit.errors import InputError, quoted
from gcnkit.graph.normalization import Normalization
from gcnkit.model.devices import choose_device
from gcnkit.model.model import Model
from gcnkit.model.runs import Runner
from gcnkit.model.threads import thread_limit
from gcnkit.training.choice import choose
from gcnkit.training.recipes import Preset, given_settings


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
    batch_size: int | None = None,
    folds: int | None = None,
    threads: int | None = None,
    device: str | torch.device = "auto",
    progress: bool = False,
) -> Model:
    """Train a GCN on a graph from `read`, and keep the epoch that is best on validation.

    Args:
        graph: The data.
        preset: The recipe. ``layers`` to ``batch_size`` override its settings.
        seed: Decides the initial weights, dropout, and the split where the data has none.
        folds: Score by cross-validation, and then train the model without a test part.
        threads: By default, as many as PyTorch uses. The result doesn't depend on it.
        device: ``cpu``, ``cuda`` or ``cuda:N``. ``auto`` takes CUDA when it is there.
        progress: Show the epochs on standard error.
    """
    overrides, call = given_settings(locals()), described(fit, locals())
    if preset not in get_args(Preset):
        raise InputError(f"--preset is {quoted(preset)}. Use auto, kipf or arxiv.")
    chooser = partial(choose, preset=preset, overrides=overrides, progress=progress)
    runner = Runner(graph, seed, choose_device(device), preset == "auto", chooser)
    with thread_limit(threads):
        return Model(runner.fitted(folds, {"fit": call}))
