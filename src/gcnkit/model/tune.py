"""`tune`: `fit`, with the recipe searched for as long as the user allows."""

import os
import time
from typing import Any

import torch

from gcnkit.atomic import check_writable, expand_home
from gcnkit.data.arguments import described
from gcnkit.data.datasets import Graph
from gcnkit.errors import check_number
from gcnkit.graph.normalization import Normalization
from gcnkit.model.experiment import Experiment, as_dataset
from gcnkit.model.model import Model
from gcnkit.model.state import State
from gcnkit.model.storage.digest import digest_data
from gcnkit.runtime.devices import choose_device
from gcnkit.runtime.threads import thread_limit
from gcnkit.training.context import RunContext
from gcnkit.training.recipe import Precision, given_settings
from gcnkit.training.search.choice import Choice, Trials
from gcnkit.training.search.study import Study
from gcnkit.training.search.tuning import Tuner
from gcnkit.training.storage.snapshots import Identity, Store
from gcnkit.training.tasks.base import Task


def tune(
    graph: Graph,
    minutes: float,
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
    study: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    device: str | torch.device = "auto",
    progress: bool = False,
) -> Model:
    """Search recipes on the validation rows for ``minutes``, and return the best one's model.

    ``layer`` to ``precision`` fix a setting. The search is kept in the file ``study`` after
    each trial, and goes on from what that holds, unless ``overwrite``. The rest is as in `fit`.
    """
    given, started = locals(), time.monotonic()
    remedy = "Pass overwrite=True to start afresh, or name another file as study."
    store = Store(expand_home(study), overwrite, remedy) if study else None
    return Model(tune_model(graph, given, started, RunContext(), store))


def tune_model(
    graph: Graph, given: dict[str, Any], started: float, context: RunContext, store: Store | None
) -> State:
    """`tune` with these arguments, on a clock that may have started before the data was read."""
    check_number("minutes", given["minutes"], 0.01, 1e9)
    overrides, deadline = given_settings(given), started + 60 * given["minutes"]
    if store:
        check_writable(store.path)

    def choose(task: Task) -> Choice:
        study = Study(store, Identity(task.identity(overrides), digest_data(graph)))
        study.resume(task)
        return Tuner(Trials(task, given["progress"]), study, overrides, deadline).run()

    device = choose_device(given["device"])
    experiment = Experiment(
        as_dataset(graph), given["seed"], device, choose, context, favour_rare=True
    )
    with thread_limit(given["threads"]):
        return experiment.run(None, {"tune": described(tune, given)})
