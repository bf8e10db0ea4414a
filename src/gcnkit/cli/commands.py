"""The commands. ``gcnkit``'s names load on first use, so that the help appears at once."""

import json
import os
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import gcnkit
from gcnkit.cli import flags
from gcnkit.cli.grouping import with_groups
from gcnkit.cli.groups import Decision, Machine, NewData, Reading, Settings
from gcnkit.cli.messages import reporting, tell
from gcnkit.cli.wildcards import expand_to_file, expand_to_files
from gcnkit.errors import pluralise

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"gcnkit {gcnkit.__version__}")
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Show the version.", metavar=flags.NO_VALUE, callback=_show_version
        ),
    ] = False,
) -> None:
    """Train a graph convolutional network on nodes, graphs, movements, links or a database."""


@app.command()
def example(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to write them.")],
    kind: Annotated[
        Literal["citations", "shop"],
        typer.Option(help="A graph in nodes.csv and edges.csv, or a database of four tables."),
    ] = "citations",
    as_json: flags.Json = False,
) -> None:
    """Write small generated tables to train on."""
    with reporting():
        paths = {path.stem: str(path) for path in gcnkit.example(folder, kind)}
    *others, last = paths.values()
    question = " --table customers --future any:orders --horizon 30d" if kind == "shop" else ""
    command = f"gcnkit train {folder}{question} --out model"
    text = f"Wrote {', '.join(others)} and {last}. Next: {command}"
    typer.echo(json.dumps(paths) if as_json else text)


@app.command()
@with_groups
def train(
    *,
    reading: Reading,
    preset: flags.Preset = "auto",
    out: flags.OutFolder = Path("model"),
    settings: Settings,
    decision: Decision,
    like: flags.Like = None,
    folds: flags.Folds = None,
    machine: Machine,
    resume: flags.Resume = False,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Train a model, keep its best epoch on validation, predict every row, and write a report."""
    with reporting():
        model = gcnkit.fit(
            partial(reading.read, like),
            preset,
            settings.seed,
            layer=settings.layer,
            layers=settings.layers,
            hidden=settings.hidden,
            dropout=settings.dropout,
            lr=settings.lr,
            weight_decay=settings.weight_decay,
            epochs=settings.epochs,
            normalization=settings.normalization,
            batch_size=settings.batch_size,
            precision=settings.precision,
            loss=settings.loss,
            positive=decision.positive,
            threshold=decision.threshold,
            min_precision=decision.min_precision,
            min_recall=decision.min_recall,
            like=like,
            folds=folds,
            out=out,
            overwrite=overwrite,
            resume=resume,
            threads=machine.threads,
            device=machine.device,
            progress=True,
        )
    _print_training(model, out, as_json)


@app.command()
@with_groups
def tune(
    *,
    reading: Reading,
    minutes: flags.Minutes,
    out: flags.OutFolder = Path("model"),
    settings: Settings,
    decision: Decision,
    machine: Machine,
    resume: flags.Resume = False,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Search settings on validation for some minutes, and then write a model as train does."""
    started = time.monotonic()  # Importing the library takes some of the minutes.
    with reporting():
        model = gcnkit.tune(
            reading.read,
            minutes,
            settings.seed,
            layer=settings.layer,
            layers=settings.layers,
            hidden=settings.hidden,
            dropout=settings.dropout,
            lr=settings.lr,
            weight_decay=settings.weight_decay,
            epochs=settings.epochs,
            normalization=settings.normalization,
            batch_size=settings.batch_size,
            precision=settings.precision,
            loss=settings.loss,
            positive=decision.positive,
            threshold=decision.threshold,
            min_precision=decision.min_precision,
            min_recall=decision.min_recall,
            started=started,
            out=out,
            overwrite=overwrite,
            resume=resume,
            threads=machine.threads,
            device=machine.device,
            progress=True,
        )
    _print_training(model, out, as_json)
    if model.study and not as_json:
        typer.echo(f"--resume searches on, from {model.study.name}.")


@app.command()
@with_groups
def predict(
    folder: flags.ModelFolder,
    new: NewData,
    out: flags.OutFile,
    machine: Machine,
    decision: Decision,
    pairs: flags.Pairs = None,
    top: flags.TopRows = None,
    overwrite: flags.OverwriteFile = False,
    as_json: flags.Json = False,
) -> None:
    """Score what the model stores, or new nodes, graphs, clips or links."""
    with reporting():
        table = new.predict(machine.load(folder), pairs, top, decision, out, overwrite)
    _print_written(len(table), "predictions", out, as_json)


@app.command()
@with_groups
def embed(
    folder: flags.ModelFolder,
    new: NewData,
    out: flags.OutFile,
    machine: Machine,
    overwrite: flags.OverwriteFile = False,
    as_json: flags.Json = False,
) -> None:
    """Write the last hidden layer's vector of each stored node, graph or clip, or of new ones."""
    with reporting():
        table = new.embed(machine.load(folder), out, overwrite)
    _print_written(len(table), "embeddings", out, as_json)


@app.command()
@with_groups
def evaluate(
    *,
    folder: flags.ModelFolder,
    new: NewData,
    label: flags.Label = None,
    pairs: flags.Pairs = None,
    machine: Machine,
    as_json: flags.Json = False,
) -> None:
    """Score the model on its test rows, or on the labelled rows of DATA or --pairs."""
    with reporting():
        results = new.evaluate(machine.load(folder), label, pairs)
    _print_results(results, as_json)


@app.command()
@with_groups
def explain(
    *,
    folder: flags.ModelFolder,
    node: Annotated[
        str | None,
        typer.Argument(metavar="ID", help="A node, graph or clip, or a database row's key."),
    ] = None,
    nodes: flags.Nodes = None,
    top: flags.Top = 10,
    at: flags.At = None,
    edges: flags.EdgeTables = None,
    features: flags.Features = None,
    replace: flags.Replace = False,
    machine: Machine,
    as_json: flags.Json = False,
) -> None:
    """List the nodes and columns that drove one prediction; with no id, what matters overall."""
    with reporting():
        if node and nodes and Path(node).exists() and not Path(nodes[-1]).exists():
            node, nodes = nodes[-1], [node, *nodes[:-1]]  # The id was put last.
        results = machine.load(folder).explain(
            node,
            top,
            at=at,
            nodes=expand_to_files(nodes),
            edges=expand_to_files(edges),
            features=expand_to_file(features),
            replace=replace,
        )
    _print_results(results, as_json)


@app.command()
def export(
    folder: flags.ModelFolder,
    out: flags.OutFolder,
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Copy a model without its ids, rows, edges and labels, for use with --replace."""
    with reporting():
        results = gcnkit.load(folder, "cpu").export(out, overwrite)
    if not as_json:
        typer.echo(f"Exported the model to {out}.")
    _print_results(results, as_json)


@app.command()
@with_groups
def serve(
    *,
    folder: flags.ModelFolder,
    port: flags.Port = 8000,
    host: flags.Host = "127.0.0.1",
    token: flags.Token = None,
    machine: Machine,
) -> None:
    """Answer requests for predictions over HTTP, until Ctrl-C."""
    with reporting(), suppress(KeyboardInterrupt):
        gcnkit.serve(
            folder, port, host=host, token=token, threads=machine.threads, device=machine.device
        )


@app.command()
@with_groups
def inspect(
    reading: Reading,
    seed: flags.Seed = 0,
    write_schema: flags.WriteSchema = None,
    overwrite: flags.OverwriteFile = False,
    as_json: flags.Json = False,
) -> None:
    """Show how the data would be read, and what is suspect in it, without training."""
    with reporting():
        results = gcnkit.inspect(reading.read, seed, write_schema=write_schema, overwrite=overwrite)
    if not as_json:
        typer.echo()  # It parts the results from the notes above them.
    _print_results(results, as_json)


@app.command()
@with_groups
def show(
    reading: Reading,
    out: flags.OutPicture,
    node: flags.Node = None,
    normalization: flags.Normalization = None,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Draw one graph convolution step by step, as heatmaps beside the graph."""
    with reporting():
        kind = normalization or "symmetric"
        gcnkit.show(reading.read(), out, node=node, normalization=kind, seed=seed)
    typer.echo(json.dumps({"out": str(out)}) if as_json else f"Wrote {out}.")


def _print_results(results: dict[str, Any], as_json: bool) -> None:
    typer.echo(json.dumps(results) if as_json else gcnkit.summarize(results))


def _print_training(model: "gcnkit.Model", out: Path, as_json: bool) -> None:
    if as_json:
        _print_results(model.metrics, as_json)
    elif model.folder:
        files = [out / "report.html", out / "predictions.csv"]
        written = " and ".join(str(file) for file in files if file.exists())
        see = f" See {written}." if written else ""
        typer.echo(f"{gcnkit.summarize(model.metrics)}\n\nSaved the model to {out}.{see}")
    if model.metrics["training"]["interrupted"]:
        kept = "" if model.folder else f" The finished model in {out} stays as it was."
        tell(f"Interrupted.{kept} The same command with --resume goes on.")
        raise typer.Exit(1)


def _print_written(rows: int, kind: str, out: Path, as_json: bool) -> None:
    out = Path(os.path.expanduser(out))  # noqa: PTH111
    text = f"Wrote {pluralise(rows, 'row')} of {kind} to {out}."
    typer.echo(json.dumps({"rows": rows, "out": str(out)}) if as_json else text)
