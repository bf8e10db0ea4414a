"""Flags that several commands share. A group that makes up a call of the library makes it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

import gcnkit
from gcnkit.cli import flags
from gcnkit.cli.wildcards import expand_to_file, expand_to_files

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class Tables:
    """The files beside the node table, and the columns that give them their shape."""

    edges: flags.EdgeTables = None
    features: flags.Features = None
    id: flags.Id = None
    source: flags.Source = None
    target: flags.Target = None
    weight: flags.Weight = None
    graph: flags.GraphColumn = None
    time: flags.Time = None
    unknown_nodes: flags.Unknown = "error"


@dataclass(frozen=True, kw_only=True)
class Reading:
    data: flags.Data = None
    label: flags.Label = None
    task: flags.Task = None
    split: flags.Split = None
    split_by: flags.SplitBy = None
    ignore: flags.Ignore = None
    tables: Tables
    center: flags.Center = None
    directed: flags.Directed = None
    columns: flags.ColumnKinds = None
    na_values: flags.NaValues = None
    classes: flags.RealClasses = None
    decimal: flags.Decimal = None
    date_order: flags.DateOrder = None
    bipartite: flags.Bipartite = None
    transductive: flags.Transductive = False
    edge_features: flags.EdgeFeatures = None
    table: flags.Table = None
    targets: flags.Targets = None
    future: flags.Future = None
    horizon: flags.Horizon = None
    schema: flags.Schema = None

    def __post_init__(self) -> None:
        if not all("=" in declaration for declaration in self.columns or ()):
            raise typer.BadParameter("Write NAME=KIND, as in zip=category.", param_hint="--column")

    def read(self, like: Path | None = None) -> "gcnkit.Graph":
        tables = self.tables
        decimal: Any = self.decimal  # The library checks it, as it does the kinds.
        return gcnkit.read(
            expand_to_files(self.data),
            edges=expand_to_files(tables.edges),
            features=expand_to_file(tables.features),
            id=tables.id,
            label=self.label,
            split=self.split,
            split_by=self.split_by,
            task=self.task,
            ignore=self.ignore or (),
            source=tables.source,
            target=tables.target,
            weight=tables.weight,
            directed=self.directed,
            unknown_nodes=tables.unknown_nodes,
            graph=tables.graph,
            time=tables.time,
            center=self.center,
            columns=dict(map(_parse_kind, self.columns or ())),
            na_values=self.na_values or (),
            classes=self.classes or (),
            decimal=decimal,
            date_order=self.date_order,
            bipartite=self.bipartite,
            transductive=self.transductive,
            edge_features=self.edge_features or (),
            table=self.table,
            targets=expand_to_file(self.targets),
            future=self.future,
            horizon=self.horizon,
            schema=expand_to_file(self.schema),
            like=like,
        )


def _parse_kind(declaration: str) -> tuple[str, Any]:
    name, _, kind = declaration.rpartition("=")
    return name, kind.strip().lower()


@dataclass(frozen=True, kw_only=True)
class Decision:
    positive: flags.Positive = None
    threshold: flags.Threshold = None
    min_precision: flags.MinPrecision = None
    min_recall: flags.MinRecall = None


@dataclass(frozen=True, kw_only=True)
class NewData:
    nodes: flags.Nodes = None
    tables: Tables
    at: flags.At = None
    replace: flags.Replace = False
    targets: flags.Targets = None

    def predict(
        self,
        model: "gcnkit.Model",
        pairs: Path | None,
        top: int | None,
        decision: Decision,
        out: Path,
        overwrite: bool,
    ) -> "pd.DataFrame":
        return model.predict(
            expand_to_files(self.nodes),
            expand_to_files(self.tables.edges),
            features=expand_to_file(self.tables.features),
            id=self.tables.id,
            source=self.tables.source,
            target=self.tables.target,
            weight=self.tables.weight,
            graph=self.tables.graph,
            time=self.tables.time,
            unknown_nodes=self.tables.unknown_nodes,
            at=self.at,
            replace=self.replace,
            targets=expand_to_file(self.targets),
            pairs=expand_to_file(pairs),
            top=top,
            positive=decision.positive,
            threshold=decision.threshold,
            min_precision=decision.min_precision,
            min_recall=decision.min_recall,
            out=out,
            overwrite=overwrite,
        )

    def embed(self, model: "gcnkit.Model", out: Path, overwrite: bool) -> "pd.DataFrame":
        return model.embed(
            expand_to_files(self.nodes),
            expand_to_files(self.tables.edges),
            features=expand_to_file(self.tables.features),
            id=self.tables.id,
            source=self.tables.source,
            target=self.tables.target,
            weight=self.tables.weight,
            graph=self.tables.graph,
            time=self.tables.time,
            unknown_nodes=self.tables.unknown_nodes,
            at=self.at,
            replace=self.replace,
            targets=expand_to_file(self.targets),
            out=out,
            overwrite=overwrite,
        )

    def evaluate(
        self, model: "gcnkit.Model", label: list[str] | None, pairs: Path | None
    ) -> dict[str, Any]:
        return model.evaluate(
            expand_to_files(self.nodes),
            expand_to_files(self.tables.edges),
            features=expand_to_file(self.tables.features),
            id=self.tables.id,
            source=self.tables.source,
            target=self.tables.target,
            weight=self.tables.weight,
            graph=self.tables.graph,
            time=self.tables.time,
            unknown_nodes=self.tables.unknown_nodes,
            at=self.at,
            replace=self.replace,
            targets=expand_to_file(self.targets),
            label=label,
            pairs=expand_to_file(pairs),
        )


@dataclass(frozen=True, kw_only=True)
class Settings:
    layer: flags.Layer = None
    layers: flags.Layers = None
    hidden: flags.Hidden = None
    dropout: flags.Dropout = None
    lr: flags.LearningRate = None
    weight_decay: flags.WeightDecay = None
    epochs: flags.Epochs = None
    normalization: flags.Normalization = None
    batch_size: flags.BatchSize = None
    precision: flags.Precision = None
    loss: flags.Loss = None
    seed: flags.Seed = 0


@dataclass(frozen=True, kw_only=True)
class Machine:
    threads: flags.Threads = None
    device: flags.Device = "auto"

    def load(self, folder: Path) -> "gcnkit.Model":
        return gcnkit.load(folder, self.device, threads=self.threads)
