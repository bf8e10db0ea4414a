"""The commands. Each imports what it needs when it runs, so that the help appears at once."""

import json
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
from gcnkit.cli.messages import reporting
from gcnkit.cli.results import evaluation_text, explanation_text, inspection_text, training_text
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
        from gcnkit.atomic import new_file
        from gcnkit.data.example import example_tables

        files = {
            folder / name: table.to_csv(index=False, lineterminator="\n").encode()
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
    with reporting(), leading(machine) as control:
        from gcnkit.model.fit import finished_metrics, fitted
        from gcnkit.model.manifest import is_model
        from gcnkit.training import checkpoints

        control.folder = saved = _beside(out, "checkpoint")
        given: Given = settings | machine | {"preset": preset, "folds": folds, "progress": True}
        _check_early(out, overwrite or resume, machine)
        graph, is_unfinished = gcnkit.read(**reading), checkpoints.exists(saved)
        if resume and not overwrite and not is_unfinished and is_model(out.expanduser()):
            metrics = finished_metrics(out.expanduser(), graph, given)
        else:
            if overwrite and not resume:
                checkpoints.discard(saved)
            with interruptible(control):
                model = fitted(graph, given, control)
                model.save(out, overwrite or resume)
            if not (metrics := model.metrics)["training"]["interrupted"]:
                checkpoints.discard(saved)
    typer.echo(json.dumps(metrics) if as_json else training_text(metrics, out))
    if metrics["training"]["interrupted"]:
        typer.echo("Interrupted. The same command with --resume goes on.", err=True)
        raise typer.Exit(1)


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
    with reporting(), leading(machine) as control:
        from gcnkit.model.manifest import is_model
        from gcnkit.model.tune import tuned

        study = _beside(out, "study")
        if is_model(out.expanduser()) and not overwrite and resume != study.exists():
            remedy = "--overwrite to start afresh" + ", or --resume to go on" * study.exists()
            raise InputError(f"{out} holds a model already.\nPass {remedy}.")
        _check_early(out, overwrite or resume, machine)
        given = {"minutes": minutes, "study": study, "overwrite": overwrite and not resume}
        graph, given = gcnkit.read(**reading), settings | machine | given | {"progress": True}
        with interruptible(control):
            model = tuned(graph, given, started, control)
            model.save(out, overwrite or resume)
    text = f"{training_text(model.metrics, out)}\n--resume searches on, from {study.name}."
    typer.echo(json.dumps(model.metrics) if as_json else text)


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
        found = model.evaluate(label=label, pairs=pairs, **joining)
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

        check_number("seed", seed, 0, 2**62)
        with inspection.listing_questions():
            found = inspection.inspect(gcnkit.read(**reading), seed)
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
        gcnkit.show(gcnkit.read(**reading), out, node=node, normalization=kind, seed=seed)
    typer.echo(json.dumps({"out": str(out)}) if as_json else f"Wrote {out}.")


def _beside(out: Path, suffix: str) -> Path:
    folder = out.expanduser().resolve()
    return folder.parent / f"{folder.name}.{suffix}"


def _check_early(out: Path, overwrite: bool, machine: Given) -> None:
    """Fail before the data is read."""
    from gcnkit.model.devices import choose_device
    from gcnkit.model.folder import check_destination

    choose_device(machine["device"])
    check_destination(out.expanduser(), overwrite)


@contextmanager
def _loaded(folder: Path, machine: Given) -> Iterator["gcnkit.Model"]:
    from gcnkit.model.threads import thread_limit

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
        from gcnkit.model.folder import NEEDED, PREDICTIONS
        from gcnkit.model.output import check_output, write_table

        out, inputs = out.expanduser(), [*(joining["nodes"] or []), *(joining["edges"] or [])]
        inputs += filter(None, [joining.get("pairs"), joining["features"]])
        check_output(out, overwrite, kind)
        own = (*NEEDED, PREDICTIONS) if inputs or method != "predict" or joining["top"] else NEEDED
        for path in (*inputs, *(folder / name for name in own)):
            if path.expanduser().resolve() == out.resolve():
                raise InputError(
                    f"{out} is an input or part of the model, and would be lost."
                    "\nChoose another --out."
                )
        with _loaded(folder, machine) as model:
            table = getattr(model, method)(**joining)
        write_table(table, out)
    text = f"Wrote {counted(len(table), 'row')} of {kind} to {out}."
    typer.echo(json.dumps({"rows": len(table), "out": str(out)}) if as_json else text)
