"""The commands. Each imports what it needs when it runs, so that the help appears at once."""

import json
from dataclasses import asdict
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

import typer

import gcnkit
from gcnkit.cli import flags
from gcnkit.cli.messages import inspection_text, reporting, score_table
from gcnkit.errors import InputError, check_number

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
    """Train a graph convolutional network on nodes and edges, and score nodes with it."""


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
def train(
    data: flags.Data = None,
    edges: flags.EdgeTables = None,
    features: flags.Features = None,
    label: flags.Label = None,
    id: flags.Id = None,
    split: flags.Split = None,
    ignore: flags.Ignore = None,
    source: flags.Source = None,
    target: flags.Target = None,
    weight: flags.Weight = None,
    directed: flags.Directed = False,
    unknown_nodes: flags.Unknown = flags.UnknownName.error,
    preset: flags.Preset = flags.PresetName.auto,
    layers: flags.Layers = None,
    hidden: flags.Hidden = None,
    dropout: flags.Dropout = None,
    lr: flags.LearningRate = None,
    weight_decay: flags.WeightDecay = None,
    epochs: flags.Epochs = None,
    normalization: flags.Normalization = None,
    out: flags.OutFolder = Path("model"),
    seed: flags.Seed = 0,
    threads: flags.Threads = None,
    device: flags.Device = "auto",
    overwrite: flags.Overwrite = False,
    as_json: flags.Json = False,
) -> None:
    """Train a model, keep its best epoch on validation, and predict every node."""
    with reporting():
        from gcnkit.model.devices import choose_device
        from gcnkit.model.folder import PREDICTIONS, check_destination

        choose_device(device)  # Fail before the data is read.
        check_destination(out.expanduser(), overwrite)
        graph = _read(locals())
        model = gcnkit.fit(
            graph,
            preset.value,
            seed,
            layers=layers,
            hidden=hidden,
            dropout=dropout,
            lr=lr,
            weight_decay=weight_decay,
            epochs=epochs,
            normalization=None if normalization is None else normalization.value,
            threads=threads,
            device=device,
            progress=True,
        )
        model.save(out, overwrite)
    text = f"{score_table(model.metrics)}\nSaved the model to {out}. See {out / PREDICTIONS}."
    typer.echo(json.dumps(model.metrics) if as_json else text)


@app.command()
def predict(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The model folder.")],
    out: flags.OutFile,
    nodes: Annotated[
        list[Path] | None,
        typer.Argument(metavar="NODES", help="A table of new nodes.", show_default=False),
    ] = None,
    edges: flags.EdgeTables = None,
    features: flags.Features = None,
    id: flags.Id = None,
    source: flags.Source = None,
    target: flags.Target = None,
    weight: flags.Weight = None,
    unknown_nodes: flags.Unknown = flags.UnknownName.error,
    threads: flags.Threads = None,
    device: flags.Device = "auto",
    overwrite: flags.OverwriteFile = False,
    as_json: flags.Json = False,
) -> None:
    """Score the stored nodes, or new nodes joined to the stored graph."""
    with reporting():
        from gcnkit.model.folder import NEEDED, PREDICTIONS
        from gcnkit.model.output import check_output, write_table
        from gcnkit.model.threads import thread_limit

        out = out.expanduser()
        check_output(out, overwrite)
        own = (*NEEDED, PREDICTIONS) if nodes or edges else NEEDED
        for path in (*(nodes or []), *(edges or []), *(folder / name for name in own)):
            if path.expanduser().resolve() == out.resolve():
                raise InputError(
                    f"{out} is an input or part of the model, and would be lost."
                    "\nChoose another --out."
                )
        with thread_limit(threads):
            scored = gcnkit.load(folder, device).predict(
                nodes,
                edges,
                features=features,
                id=id,
                source=source,
                target=target,
                weight=weight,
                unknown_nodes=unknown_nodes.value,
            )
        write_table(scored, out)
    text = f"Wrote predictions for {len(scored):,} nodes to {out}."
    typer.echo(json.dumps({"nodes": len(scored), "out": str(out)}) if as_json else text)


@app.command()
def inspect(
    data: flags.Data = None,
    edges: flags.EdgeTables = None,
    features: flags.Features = None,
    label: flags.Label = None,
    id: flags.Id = None,
    split: flags.Split = None,
    ignore: flags.Ignore = None,
    source: flags.Source = None,
    target: flags.Target = None,
    weight: flags.Weight = None,
    directed: flags.Directed = False,
    unknown_nodes: flags.Unknown = flags.UnknownName.error,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Show how the data would be read, and what is suspect in it, without training."""
    with reporting() as warnings:
        from gcnkit.data import inspection

        check_number("seed", seed, 0, 2**62)
        found = inspection.inspect(_read(locals()), seed)
    facts = asdict(found)
    facts = facts.pop("summary") | facts | {"warnings": warnings}
    typer.echo(json.dumps(facts) if as_json else inspection_text(found, len(warnings)))


@app.command()
def show(
    out: flags.OutPicture,
    data: flags.Data = None,
    edges: flags.EdgeTables = None,
    features: flags.Features = None,
    label: flags.Label = None,
    id: flags.Id = None,
    split: flags.Split = None,
    ignore: flags.Ignore = None,
    source: flags.Source = None,
    target: flags.Target = None,
    weight: flags.Weight = None,
    directed: flags.Directed = False,
    unknown_nodes: flags.Unknown = flags.UnknownName.error,
    node: flags.Node = None,
    normalization: flags.Normalization = None,
    seed: flags.Seed = 0,
    as_json: flags.Json = False,
) -> None:
    """Draw one graph convolution step by step, as heatmaps beside the graph."""
    with reporting():
        graph = _read(locals())
        kind: Any = "symmetric" if normalization is None else normalization.value
        gcnkit.show(graph, out, node=node, normalization=kind, seed=seed)
    typer.echo(json.dumps({"out": str(out)}) if as_json else f"Wrote {out}.")


def _read(arguments: dict[str, Any]) -> "gcnkit.Graph":
    """Call `gcnkit.read` with those of a command's arguments that it takes: the names agree."""
    return gcnkit.read(**{name: arguments[name] for name in signature(gcnkit.read).parameters})
