"""`fit`: a graph goes in, and a trained model comes out."""

import os
from dataclasses import dataclass, replace
from typing import Any, get_args

import torch

from gcnkit.atomic import expand_home
from gcnkit.data.arguments import CallRecord, GraphSource, obtain_dataset, record_call
from gcnkit.data.datasets import Dataset
from gcnkit.errors import InputError, quote
from gcnkit.graph.normalization import Normalization
from gcnkit.model.decision import Decision
from gcnkit.model.fitting.destination import Destination
from gcnkit.model.fitting.experiment import Experiment
from gcnkit.model.fitting.like import keep_columns, open_like
from gcnkit.model.model import Model
from gcnkit.model.roles import list_decisions
from gcnkit.model.state import State
from gcnkit.model.storage.digest import digest_data
from gcnkit.model.storage.resuming import resume_finished_run
from gcnkit.objectives import Loss
from gcnkit.runtime.devices import choose_device
from gcnkit.runtime.threads import thread_limit
from gcnkit.training.context import Execution, RunContext
from gcnkit.training.launching import deferring_interrupt, leading_processes
from gcnkit.training.recipe import Overrides, Precision, Preset
from gcnkit.training.search.choice import Choice, train_like, train_preset
from gcnkit.training.storage import checkpoints
from gcnkit.training.storage.checkpoints import Checkpoints
from gcnkit.training.storage.snapshots import Identity, Store
from gcnkit.training.tasks.base import Task


@dataclass(frozen=True, kw_only=True)
class FitOptions:
    """The arguments of `fit` that decide the model. Its signature has the defaults."""

    preset: Preset
    seed: int
    overrides: Overrides
    loss: Loss | None
    decision: Decision
    like: Any
    folds: int | None


def fit(
    graph: GraphSource,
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
    loss: Loss | None = None,
    positive: str | int | None = None,
    threshold: float | None = None,
    min_precision: float | None = None,
    min_recall: float | None = None,
    like: Any = None,
    folds: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    resume: bool = False,
    threads: int | None = None,
    device: str | torch.device = "auto",
    progress: bool = False,
) -> Model:
    """Train a model on data from `read`, and keep the epoch that is best on validation.

    Args:
        graph: The data, or a function that reads it once ``out`` has been checked.
        preset: The recipe: ``auto`` searches for one, and ``kipf`` and ``arxiv`` are fixed.
        seed: Decides the initial weights, dropout, and the split where the data has none.
        layer: The convolution: ``gcn``, ``sage``, ``gat`` or ``gin``. This and the next nine
            override the recipe.
        layers: How many convolutions there are, and so how many hops a node hears from.
        hidden: The width of the hidden layers.
        dropout: The share of hidden values that is dropped in training.
        lr: Adam's learning rate.
        weight_decay: The L2 penalty.
        epochs: Train exactly this long, without early stopping.
        normalization: How neighbours are weighed: ``symmetric``, ``mean`` or ``sum``.
        batch_size: Train in mini-batches of this many nodes, graphs or clips.
        precision: ``bfloat16`` stores the hidden layers in half the memory of ``float32``.
        loss: For a quantity: ``squared``, ``absolute``, ``logarithm``, ``poisson`` or ``tweedie``.
            By default it follows from the training labels' shape.
        positive: The class that is sought. By default it is the rarest.
        threshold: Predict that class from this probability on.
        min_precision: Instead, from the probability that has this precision on validation.
        min_recall: Or from the one that has this recall there.
        like: A model, or its folder. Its recipe and its kinds of columns are used, with no search.
        folds: Score by cross-validation, and then train the model without a test part.
        checkpoint: A folder to keep the run in as it goes. The same call resumes from it, and
            `Model.save` removes it. Once this returns, any other call may use the folder.
        out: Save the model in this folder, and run as ``gcnkit train`` does: with a checkpoint
            beside it, with Ctrl-C keeping the best model so far, and across ``torchrun``'s
            processes, of which only the first returns.
        overwrite: Replace a model at ``out``, and start afresh.
        resume: Go on with the last run for ``out``. If that has finished, return its model.
        threads: By default, as many as PyTorch uses. The result doesn't depend on it.
        device: ``cpu``, ``cuda`` or ``cuda:N``. ``auto`` takes CUDA when it is there.
        progress: Show the epochs on standard error.

    Returns:
        The model. Its `Model.metrics` has the scores, the baselines and the verdict.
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
    decision = Decision(
        positive=positive, threshold=threshold, min_precision=min_precision, min_recall=min_recall
    )
    options = FitOptions(
        preset=preset,
        seed=seed,
        overrides=overrides,
        loss=loss,
        decision=decision,
        like=like,
        folds=folds,
    )
    execution = Execution(threads=threads, device=device, progress=progress)
    if out is not None:
        if checkpoint is not None:
            raise InputError("out= keeps a checkpoint of its own.\nLeave out checkpoint=.")
        return _fit_into(
            Destination(expand_home(out), overwrite, resume), graph, options, execution
        )
    if overwrite or resume:
        raise InputError("overwrite= and resume= are about the folder out=.\nName that too.")
    dataset = obtain_dataset(graph)
    context = RunContext()
    if checkpoint is None:
        return Model(train_model(dataset, options, execution, context), threads=threads)
    remedy = "Remove that folder to start afresh, or name another as checkpoint."
    store = Store(expand_home(checkpoint), False, remedy)
    state = train_model(dataset, options, execution, context, store)
    assert context.checkpoints is not None
    context.checkpoints.mark_finished()
    return Model(state, checkpoints=context.checkpoints, threads=threads)


def _fit_into(
    destination: Destination, graph: GraphSource, options: FitOptions, requested: Execution
) -> Model:
    with leading_processes(requested) as (context, execution):
        destination.prepare()
        device = choose_device(execution.device)
        destination.check()
        dataset = obtain_dataset(graph)
        store = destination.checkpoint
        if destination.resumes_model and not checkpoints.exist(store.path):
            call = _record_deciding_arguments(dataset, options)
            state = resume_finished_run(destination.folder, dataset, call, options.folds)
            state = replace(state, device=device)
            return Model(state, folder=destination.folder, threads=requested.threads)
        with deferring_interrupt(context, announce=execution.progress):
            state = train_model(dataset, options, execution, context, store)
            folder = destination.save(state, execution.threads)
        if not state.is_interrupted:
            checkpoints.discard(store.path)
        return Model(state, folder=folder, threads=requested.threads)


def train_model(
    dataset: Dataset,
    options: FitOptions,
    execution: Execution,
    context: RunContext,
    store: Store | None = None,
) -> State:
    """`fit` with these arguments, and with its checkpoints in ``store``."""
    overrides = options.overrides.to_settings()
    preset = options.preset
    if preset not in get_args(Preset):
        raise InputError(f"--preset is {quote(preset)}. Use auto, kipf or arxiv.")
    call = record_call(fit, options, options.overrides, options.decision, execution)
    settings = overrides | {"preset": preset, "folds": call.get("folds")}
    digest = digest_data(dataset)
    like = None if options.like is None else open_like(options.like)
    deciding = _record_deciding_arguments(dataset, replace(options, like=like))
    if like:
        dataset, options = keep_columns(dataset, like), _fill_in_options(options, like)
        settings |= {"like": like.recipe.settings}

    def choose_trial(task: Task) -> Choice:
        if store and not context.checkpoints:  # The first fold stands for them all.
            context.checkpoints = Checkpoints(store, Identity(task.identity(settings), digest))
        if like:
            return train_like(
                task, like.recipe, like.predictor.postprocessing, overrides, execution.progress
            )
        return train_preset(task, preset, overrides, execution.progress)

    experiment = Experiment(
        dataset,
        options.seed,
        choose_device(execution.device),
        choose_trial,
        context,
        options.decision,
        options.loss,
        favour_rare=preset == "auto",
        # The published protocol of `arxiv` has messages both ways in time.
        transductive=preset == "arxiv"
        or bool(like and like.metrics.get("time", {}).get("transductive")),
    )
    with thread_limit(execution.threads):
        state = experiment.run(options.folds, {"fit": call})
    state.findings.update(call=deciding, data=digest)
    return state


def _fill_in_options(options: FitOptions, like: State) -> FitOptions:
    if options.preset != "auto":
        raise InputError("--like and --preset would each give the recipe.\nPass one of them.")
    decision = options.decision if options.decision.is_asked else Decision(**list_decisions(like))
    return replace(options, decision=decision, loss=options.loss or like.metrics.get("loss"))


def _record_deciding_arguments(dataset: Dataset, options: FitOptions) -> CallRecord:
    """Those of `read` and `fit` that bear on the model."""
    call = dataset.arguments | record_call(fit, options, options.overrides, options.decision)
    if options.like is None:
        return call
    return call | {"like": open_like(options.like).recipe.settings}
