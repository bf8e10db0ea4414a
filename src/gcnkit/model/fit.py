"""`fit`: a graph goes in, and a trained model comes out."""

import os
from typing import Any, get_args

import torch

from gcnkit.atomic import expand_home
from gcnkit.data.arguments import described
from gcnkit.data.datasets import Graph
from gcnkit.errors import InputError, quoted
from gcnkit.graph.normalization import Normalization
from gcnkit.model.experiment import Experiment, as_dataset
from gcnkit.model.model import Model
from gcnkit.model.state import State
from gcnkit.model.storage.digest import digest_data
from gcnkit.runtime.devices import choose_device
from gcnkit.runtime.threads import thread_limit
from gcnkit.training.context import RunContext
from gcnkit.training.recipe import Precision, Preset, given_settings
from gcnkit.training.search.choice import Choice, train_preset
from gcnkit.training.storage.checkpoints import Checkpoints
from gcnkit.training.storage.snapshots import Identity, Store
from gcnkit.training.tasks.base import Task

_INCIDENTAL = "graph", "checkpoint", "threads", "device", "progress"


def fit(
    graph: Graph,
    preset: Preset = "auto",
    seed: int = 0,
    *,
    layer: str | None = None,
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
        preset: The recipe. ``layer`` to ``precision`` override its settings.
        seed: Decides the initial weights, dropout, and the split where the data has none.
        folds: Score by cross-validation, and then train the model without a test part.
        checkpoint: A folder to keep the run in as it goes. The same call resumes from it, and
            `Model.save` removes it. Once this returns, any other call may use the folder.
        threads: By default, as many as PyTorch uses. The result doesn't depend on it.
        device: ``cpu``, ``cuda`` or ``cuda:N``. ``auto`` takes CUDA when it is there.
        progress: Show the epochs on standard error.
    """
    given = locals()
    if checkpoint is None:
        return Model(train_model(graph, given, RunContext()))
    remedy = "Remove that folder to start afresh, or name another as checkpoint."
    context = RunContext()
    state = train_model(graph, given, context, Store(expand_home(checkpoint), False, remedy))
    assert context.checkpoints is not None
    context.checkpoints.mark_finished()
    return Model(state, context.checkpoints)


def train_model(
    graph: Graph, given: dict[str, Any], context: RunContext, store: Store | None = None
) -> State:
    """`fit` with these arguments, and with its checkpoints in ``store``."""
    overrides, preset, folds = given_settings(given), given["preset"], given["folds"]
    if preset not in get_args(Preset):
        raise InputError(f"--preset is {quoted(preset)}. Use auto, kipf or arxiv.")
    call, device = described(fit, given), choose_device(given["device"])
    settings = overrides | {"preset": preset, "folds": call.get("folds")}

    def choose_trial(task: Task) -> Choice:
        if store and not context.checkpoints:  # The first fold stands for them all.
            context.checkpoints = Checkpoints(store, Identity(task.identity(settings), data))
        return train_preset(task, preset, overrides, given["progress"])

    experiment = Experiment(
        as_dataset(graph),
        given["seed"],
        device,
        choose_trial,
        context,
        favour_rare=preset == "auto",
        transductive=preset == "arxiv",  # Its published protocol has messages both ways in time.
    )
    data = digest_data(graph)
    with thread_limit(given["threads"]):
        state = experiment.run(folds, {"fit": call})
    state.findings.update(call=deciding_arguments(graph, given), data=data)
    return state


def deciding_arguments(graph: Graph, given: dict[str, Any]) -> dict[str, Any]:
    """Those of `read` and `fit` that bear on the model."""
    call = described(fit, given)
    return as_dataset(graph).arguments | {
        name: v for name, v in call.items() if name not in _INCIDENTAL
    }
