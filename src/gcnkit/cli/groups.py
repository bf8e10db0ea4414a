"""Flags that several commands share. A command names a group, and gets its values as a dict."""

from collections.abc import Callable
from enum import Enum
from functools import wraps
from inspect import Parameter, signature
from typing import Any

import typer

from gcnkit.cli import flags


def _group(**members: tuple[Any, Any]) -> list[Parameter]:
    kind = Parameter.KEYWORD_ONLY
    return [Parameter(n, kind, default=d, annotation=a) for n, (a, d) in members.items()]


_TABLES = _group(
    edges=(flags.EdgeTables, None),
    features=(flags.Features, None),
    id=(flags.Id, None),
    source=(flags.Source, None),
    target=(flags.Target, None),
    weight=(flags.Weight, None),
    graph=(flags.GraphColumn, None),
    time=(flags.Time, None),
    unknown_nodes=(flags.Unknown, flags.UnknownName.error),
)
GROUPS = {
    # The arguments of `gcnkit.read`.
    "reading": [
        *_group(
            data=(flags.Data, None),
            label=(flags.Label, None),
            task=(flags.Task, None),
            split=(flags.Split, None),
            split_by=(flags.SplitBy, None),
            ignore=(flags.Ignore, None),
        ),
        *_TABLES,
        *_group(
            center=(flags.Center, None),
            directed=(flags.Directed, None),
            columns=(flags.ColumnKinds, None),
            na_values=(flags.NaValues, None),
            classes=(flags.RealClasses, None),
            decimal=(flags.Decimal, None),
            date_order=(flags.DateOrder, None),
            bipartite=(flags.Bipartite, None),
            transductive=(flags.Transductive, False),
        ),
    ],
    # Those of `Model.predict`.
    "joining": [*_group(nodes=(flags.Nodes, None)), *_TABLES],
    # Those that `gcnkit.fit` and `gcnkit.tune` share.
    "settings": _group(
        layer=(flags.Layer, None),
        layers=(flags.Layers, None),
        hidden=(flags.Hidden, None),
        dropout=(flags.Dropout, None),
        lr=(flags.LearningRate, None),
        weight_decay=(flags.WeightDecay, None),
        epochs=(flags.Epochs, None),
        normalization=(flags.Normalization, None),
        batch_size=(flags.BatchSize, None),
        precision=(flags.Precision, None),
        seed=(flags.Seed, 0),
    ),
    "machine": _group(threads=(flags.Threads, None), device=(flags.Device, "auto")),
}


def _name_and_kind(text: str) -> tuple[str, str]:
    name, equals, kind = text.rpartition("=")
    if not equals:
        raise typer.BadParameter("Write NAME=KIND, as in zip=category.", param_hint="--column")
    return name, kind.strip().lower()


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer a group's flags in the place of the parameter that has the group's name."""
    own = signature(command).parameters

    @wraps(command)
    def call(**given: Any) -> None:
        given = {name: v.value if isinstance(v, Enum) else v for name, v in given.items()}
        if given.get("columns"):
            given["columns"] = dict(map(_name_and_kind, given["columns"]))
        groups = {g: {p.name: given.pop(p.name) for p in GROUPS[g]} for g in own if g in GROUPS}
        command(**groups, **given)

    shown = [
        member.replace(kind=Parameter.KEYWORD_ONLY)
        for name, parameter in own.items()
        for member in GROUPS.get(name, [parameter])
    ]
    call.__signature__ = signature(command).replace(parameters=shown)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return call
