"""`tune`: `fit`, with the recipe searched for as long as the user allows."""

import os
import time
from dataclasses import dataclass

import torch

from gcnkit.atomic import check_writable, expand_home
from gcnkit.data.arguments import GraphSource, obtain_dataset, record_call
from gcnkit.data.datasets import Dataset
from gcnkit.errors import InputError, check_number
from gcnkit.graph.normalization import Normalization
from gcnkit.model.decision import Decision
from gcnkit.model.fitting.destination import Destination
from gcnkit.model.fitting.experiment import Experiment
from gcnkit.model.model import Model
from gcnkit.model.state import State
from gcnkit.model.storage.digest import digest_data
from gcnkit.objectives import Loss
from gcnkit.runtime.devices import choose_device
from gcnkit.runtime.threads import thread_limit
from gcnkit.training.context import Execution, RunContext
from gcnkit.training.launching import deferring_interrupt, leading_processes
from gcnkit.training.recipe import Overrides, Precision
from gcnkit.training.search.choice import Choice, Trials
from gcnkit.training.search.study import Study
from gcnkit.training.search.tuning import Tuner
from gcnkit.training.storage.snapshots import Identity, Store
from gcnkit.training.tasks.base import Task


@dataclass(frozen=True, kw_only=True)
class TuneOptions:
    """The arguments of `tune` that decide the search. Its signature has the defaults."""

    minutes: float
    started: float
    seed: int
    overrides: Overrides
    loss: Loss | None
    decision: Decision


def tune(
    graph: GraphSource,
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
    loss: Loss | None = None,
    positive: str | int | None = None,
    threshold: float | None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    study: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    resume: bool = False,
    started: float | None = None,
    threads: int | None = None,
    device: str | torch.device = "auto",
    progress: bool = False,
) -> Model:
    """Search for hyperparameters on the validation rows, and train the best.

    The arguments that are not listed are those of `fit`. A setting that you give is not searched.

    Args:
        graph: The data, or a function that reads it.
        minutes: How long the whole call may take.
        study: A file to keep the search in after each trial, and to go on from, unless
            ``overwrite``. With ``out``, it lies beside that folder.
        started: The reading of `time.monotonic` that the minutes count from. By default, now.

    Returns:
        The model of the best recipe.
    """
    overrides = Overrides(
        layer=layer,
        layers=layers,
        hidden=hidden,
        dropout=dropout,
        lr=lr,
        weight_decay=weight_decay,
        epochs=epochs,
        normalization=normalization,
        batch_size=batch_size,
        precision=precision,
    )
    started = time.monotonic() if started is None else started
    decision = Decision(
        positive=positive, threshold=threshold, min_precision=min_precision, min_recall=min_recall
    )
    options = TuneOptions(
        minutes=minutes,
        started=started,
        seed=seed,
        overrides=overrides,
        loss=loss,
        decision=decision,
    )
    execution = Execution(threads=threads, device=device, progress=progress)
    if out is not None:
        if study is not None:
            raise InputError("out= keeps a study of its own.\nLeave out study=.")
        destination = Destination(expand_home(out), overwrite, resume)
        return _tune_into(destination, graph, options, execution)
    if resume:
        raise InputError("resume= is about the folder out=.\nName that too.")
    remedy = "Pass overwrite=True to start afresh, or name another file as study."
    store = Store(expand_home(study), overwrite, remedy) if study else None
    state = _search_model(obtain_dataset(graph), options, execution, RunContext(), store)
    return Model(state, study=store.path if store else None, threads=threads)


def _tune_into(
    destination: Destination, graph: GraphSource, options: TuneOptions, requested: Execution
) -> Model:
    with leading_processes(requested) as (context, execution):
        destination.prepare()
        destination.check_search()
        choose_device(execution.device)  # Fail before the data is read.
        destination.check()
        dataset = obtain_dataset(graph)
        store = destination.study
        with deferring_interrupt(context, announce=execution.progress):
            state = _search_model(dataset, options, execution, context, store)
            folder = destination.save(state, execution.threads)
        return Model(state, folder=folder, study=store.path, threads=requested.threads)


def _search_model(
    dataset: Dataset,
    options: TuneOptions,
    execution: Execution,
    context: RunContext,
    store: Store | None,
) -> State:
    check_number("minutes", options.minutes, 0.01, 1e9)
    overrides = options.overrides.to_settings()
    deadline = options.started + 60 * options.minutes
    if store:
        check_writable(store.path)

    def choose_trial(task: Task) -> Choice:
        study = Study(store, Identity(task.identity(overrides), digest_data(dataset)))
        study.resume(task)
        return Tuner(Trials(task, execution.progress), study, overrides, deadline).run()

    device = choose_device(execution.device)
    experiment = Experiment(
        dataset,
        options.seed,
        device,
        choose_trial,
        context,
        options.decision,
        options.loss,
        favour_rare=True,
    )
    call = record_call(tune, options, options.overrides, options.decision, execution)
    with thread_limit(execution.threads):
        state = experiment.run(None, {"tune": call})
    state.findings.update(call=dataset.arguments | call)
    return state
