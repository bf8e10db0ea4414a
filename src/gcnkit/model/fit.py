"""`fit`: a graph goes in, and a trained model comes out."""

import logging
import os
from functools import partial
from pathlib import Path
from typing import Any, get_args

import torch

from gcnkit.data.arguments import described
from gcnkit.data.graph import Graph
from gcnkit.errors import InputError, quoted
from gcnkit.graph.normalization import Normalization
from gcnkit.model.devices import choose_device
from gcnkit.model.model import Model, load
from gcnkit.model.runs import Runner
from gcnkit.model.threads import thread_limit
from gcnkit.training.choice import choose
from gcnkit.training.control import Control
from gcnkit.training.recipes import Precision, Preset, given_settings

log = logging.getLogger(__name__)

_INCIDENTAL = "graph", "checkpoint", "threads", "device", "progress"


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
    precision: Precision | None = None,
    folds: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    device: str | torch.device = "auto",
    progress: bool = False,
) -> Model:
    """Train a GCN on a graph from `read`, and keep the epoch that is best on validation.

    Args:
        graph: The data.
        preset: The recipe. ``layers`` to ``precision`` override its settings.
        seed: Decides the initial weights, dropout, and the split where the data has none.
        folds: Score by cross-validation, and then train the model without a test part.
        checkpoint: A folder to keep the run in as it goes. The same call resumes from it.
        threads: By default, as many as PyTorch uses. The result doesn't depend on it.
        device: ``cpu``, ``cuda`` or ``cuda:N``. ``auto`` takes CUDA when it is there.
        progress: Show the epochs on standard error.
    """
    folder = None if checkpoint is None else Path(checkpoint).expanduser()
    return fitted(graph, locals(), Control(folder=folder))


def fitted(graph: Graph, given: dict[str, Any], control: Control) -> Model:
    """`fit` with these arguments."""
    overrides, preset, folds = given_settings(given), given["preset"], given["folds"]
    if preset not in get_args(Preset):
        raise InputError(f"--preset is {quoted(preset)}. Use auto, kipf or arxiv.")
    chooser = partial(choose, preset=preset, overrides=overrides, progress=given["progress"])
    call, device = described(fit, given), choose_device(given["device"])
    settings = overrides | {"preset": preset, "folds": call.get("folds")}
    runner = Runner(graph, given["seed"], device, preset == "auto", chooser, control, settings)
    with thread_limit(given["threads"]):
        state = runner.fitted(folds, {"fit": call})
    state.findings["call"] = _deciding(graph, call)
    return Model(state)


def finished_metrics(folder: Path, graph: Graph, given: dict[str, Any]) -> dict[str, Any]:
    """Those of the model in ``folder``, if this call has made it, and ran to its end."""
    stored, call = load(folder, "cpu")._state, _deciding(graph, described(fit, given))
    if stored.findings.get("call") != call or stored.metrics["training"]["interrupted"]:
        raise InputError(
            f"{folder} holds a model of another run, and there is no checkpoint to resume.\n"
            "Pass --overwrite to replace it, or choose another --out."
        )
    log.info(f"{folder} is finished already, so there is nothing to resume.")
    return stored.metrics


def _deciding(graph: Graph, call: dict[str, Any]) -> dict[str, Any]:
    return graph.arguments | {k: v for k, v in call.items() if k not in _INCIDENTAL}
