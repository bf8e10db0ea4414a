"""The commands. Each imports what it needs when it runs, so that the help appears at once."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import gcnkit
from gcnkit.cli import flags
from gcnkit.cli.groups import with_groups
from gcnkit.cli.launching import interruptible, leading
from gcnkit.cli.messages import reporting, tell
from gcnkit.cli.results import evaluation_text, explanation_text, inspection_text, training_text
from gcnkit.cli.wildcards import expand_wildcards
from gcnkit.errors import InputError, check_number, counted

Given = dict[str, Any]  # The values of a group of flags.

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"gcnkit {gcnkit.__version__}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version)
    ] = False,
) -> None:
    """Train a graph convolutional network on nodes, graphs, movements or links."""


@app.command()
def example(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write them.")],
    as_json: flags.Json = False,
) -> None:
    """Write a small generated nodes.csv and edges.csv to train on."""
    with reporting():
        from gcnkit.atomic import expand_home, new_file
        from gcnkit.data.example import example_tables

        files = {
            expand_home(folder) / name: table.to_csv(index=False, lineterminator="\n").encode()
            for name, table in example_tables().items()
        }
        for path, content in files.items():
            if path.exists() and not (path.is_file() and path.read_bytes() == content):
                raise InputError(f"{path} exists already.\nName another folder.")
        for path, content in files.items():
            with new_file(path) as staged:
                staged.write_bytes(content)
    nodes, edges = map(str, files)
    text = f"Wrote {nodes} and {edges}. Next: gcnkit train {folder} --out model"
    typer.echo(json.dumps({"nodes": nodes, "edges": edges}) if as_json else text)


@app.command()
@with_groups
def train(
    *,
    reading: Given,
    preset: flags.Preset = flags.PresetName.auto,
    out: flags.OutFolder = Path("model"),
    settings: Given,
    folds: flags.Folds = None,
    machine: Given,
    resume: flags.Resume = False,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Train a model, keep its best epoch on validation, predict every row, and write a report."""
    with reporting(), leading(machine) as context:
        from gcnkit.cli.destination import Destination
        from gcnkit.model.fit import train_model
        from gcnkit.model.storage.resuming import resume_finished_run
        from gcnkit.training.storage import checkpoints

        destination = Destination.prepare(out, overwrite, resume)
        given: Given = settings | machine | {"preset": preset, "folds": folds, "progress": True}
        _check_device(machine)
        destination.check()
        graph, store = _read(reading), destination.checkpoint
        if resume and not overwrite and destination.has_model and not checkpoints.exist(store.path):
            metrics, is_saved = resume_finished_run(destination.folder, graph, given), True
        else:
            with interruptible(context):
                state = train_model(graph, given, context, store)
                metrics, is_saved = state.metrics, destination.save(state)
            if not metrics["training"]["interrupted"]:
                checkpoints.discard(store.path)
    _show_training(metrics, out, is_saved, as_json)


@app.command()
@with_groups
def tune(
    *,
    reading: Given,
    minutes: flags.Minutes,
    out: flags.OutFolder = Path("model"),
    settings: Given,
    machine: Given,
    resume: flags.Resume = False,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Search settings on validation for some minutes, and then write a model as train does."""
    started = time.monotonic()
    with reporting(), leading(machine) as context:
        from gcnkit.cli.destination import Destination
        from gcnkit.model.tune import tune_model

        destination = Destination.prepare(out, overwrite, resume)
        store = destination.study
        if destination.has_model and not overwrite and resume != store.path.exists():
            remedy = "--overwrite to start afresh" + ", or --resume to go on" * store.path.exists()
            raise InputError(f"{out} holds a model already.\nPass {remedy}.")
        _check_device(machine)
        destination.check()
        graph, given = _read(reading), settings | machine | {"minutes": minutes, "progress": True}
        with interruptible(context):
            state = tune_model(graph, given, started, context, store)
            is_saved = destination.save(state)
    _show_training(state.metrics, out, is_saved, as_json)
    if not as_json:
        typer.echo(f"--resume searches on, from {store.path.name}.")


@app.command()
@with_groups
def predict(
    folder: flags.ModelFolder,
    joining: Given,
    out: flags.OutFile,
    machine: Given,
    pairs: flags.Pairs = None,
    top: flags.TopLinks = None,
    overwrite: flags.OverwriteFile = False,
    as_json: flags.Json = False,
) -> None:
    """Score what the model stores, or new nodes, graphs, clips or links."""
    asked = joining | {"pairs": pairs, "top": top}
    _write_results("predictions", "predict", folder, asked, out, machine, overwrite, as_json)


@app.command()
@with_groups
def embed(
    folder: flags.ModelFolder,
    joining: Given,
    out: flags.OutFile,
    machine: Given,
    overwrite: flags.OverwriteFile = False,
    as_json: flags.Json = False,
) -> None:
    """Write the last hidden layer's vector of each stored node, graph or clip, or of new ones."""
    _write_results("embeddings", "embed", folder, joining, out, machine, overwrite, as_json)


@app.command()
@with_groups
def evaluate(
    *,
    folder: flags.ModelFolder,
    joining: Given,
    label: flags.Label = None,
    pairs: flags.Pairs = None,
    machine: Given,
    as_json: flags.Json = False,
) -> None:
    """Score the model on its test rows, or on the labelled rows of NODES or --pairs."""
    with reporting(), _loaded(folder, machine) as model:
        found = model.evaluate(label=label, pairs=pairs, **expand_wildcards(joining))
    typer.echo(json.dumps(found) if as_json else evaluation_text(found))


@app.command()
@with_groups
def explain(
    *,
    folder: flags.ModelFolder,
    node: Annotated[str, typer.Argument(metavar="ID", help="A stored node, graph or clip.")],
    top: flags.Top = 10,
    machine: Given,
    as_json: flags.Json = False,
) -> None:
    """List the nodes and columns that drove one prediction."""
    with reporting(), _loaded(folder, machine) as model:
        found = model.explain(node, top)
    typer.echo(json.dumps(found) if as_json else explanation_text(found))


@app.command()
@with_groups
def inspect(reading: Given, seed: flags.Seed = 0, as_json: flags.Json = False) -> None:
    """Show how the data would be read, and what is suspect in it, without training."""
    with reporting() as warnings:
        from gcnkit.data import inspection
        from gcnkit.model.experiment import as_dataset

        check_number("seed", seed, 0, 2**62)
        with inspection.listing_questions():
            found = inspection.inspect(as_dataset(_read(reading)), seed)
    facts = asdict(found)
    facts = facts["summary"].pop("members") | facts.pop("summary") | facts | {"warnings": warnings}
    typer.echo(json.dumps(facts) if as_json else inspection_text(found, len(warnings)))


@app.command()
@with_groups
def show(
    reading: Given,
    out: flags.OutPicture,
    node: flags.Node = None,
    normalization: flags.Normalization = None,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Draw one graph convolution step by step, as heatmaps beside the graph."""
    with reporting():
        kind: Any = normalization or "symmetric"
        gcnkit.show(_read(reading), out, node=node, normalization=kind, seed=seed)
    typer.echo(json.dumps({"out": str(out)}) if as_json else f"Wrote {out}.")


def _check_device(machine: Given) -> None:
    """Fail before the data is read."""
    from gcnkit.runtime.devices import choose_device

    choose_device(machine["device"])


def _read(reading: Given) -> "gcnkit.Graph":
    return gcnkit.read(**expand_wildcards(reading))


def _show_training(metrics: Given, out: Path, is_saved: bool, as_json: bool) -> None:
    if as_json:
        typer.echo(json.dumps(metrics))
    elif is_saved:
        typer.echo(training_text(metrics, out))
    if metrics["training"]["interrupted"]:
        kept = "" if is_saved else f" The finished model in {out} stays as it was."
        tell(f"Interrupted.{kept} The same command with --resume goes on.")
        raise typer.Exit(1)


@contextmanager
def _loaded(folder: Path, machine: Given) -> Iterator["gcnkit.Model"]:
    from gcnkit.runtime.threads import thread_limit

    with thread_limit(machine["threads"]):
        yield gcnkit.load(folder, machine["device"])


def _write_results(
    kind: str,
    method: str,
    folder: Path,
    joining: Given,
    out: Path,
    machine: Given,
    overwrite: bool,
    as_json: bool,
) -> None:
    with reporting():
        from gcnkit.atomic import expand_home
        from gcnkit.model.output import check_output, write_table
        from gcnkit.model.storage.folder import NEEDED, PREDICTIONS

        out, joining = expand_home(out), expand_wildcards(joining)
        inputs = [*(joining["nodes"] or []), *(joining["edges"] or [])]
        inputs += filter(None, [joining.get("pairs"), joining["features"]])
        own = (*NEEDED, PREDICTIONS) if inputs or method != "predict" or joining["top"] else NEEDED
        for path in (*inputs, *(folder / name for name in own)):
            if os.path.realpath(expand_home(path)) == os.path.realpath(out):
                raise InputError(
                    f"{out} is an input or part of the model, and would be lost."
                    "\nChoose another --out."
                )
        check_output(out, overwrite)
        with _loaded(folder, machine) as model:
            table = getattr(model, method)(**joining)
        check_output(out, overwrite)  # Another command may have written it meanwhile.
        write_table(table, out)
    text = f"Wrote {counted(len(table), 'row')} of {kind} to {out}."
    typer.echo(json.dumps({"rows": len(table), "out": str(out)}) if as_json else text)
