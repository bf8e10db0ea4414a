"""The arguments of public calls, and their record, from which a report says how to repeat one."""

import os
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass, replace
from datetime import timedelta
from inspect import signature
from typing import Any, Literal

import numpy as np

from gcnkit.data.assembly.edge_table import UnknownNodes
from gcnkit.data.cells.conventions import Conventions, DateOrder, Kind
from gcnkit.data.database.moments import format_timedelta
from gcnkit.data.database.sources.urls import without_password
from gcnkit.data.datasets import Dataset, Graph
from gcnkit.data.io.files import as_list
from gcnkit.data.options import Options
from gcnkit.data.records.columns import Columns
from gcnkit.errors import InputError

GraphSource = Graph | Callable[[], Graph]
CallRecord = dict[str, Any]  # JSON, for the report, for comparing runs, and for `--like`.

IN_MEMORY = None  # Stands for a frame, a graph or a matrix.


@dataclass(frozen=True, eq=False, kw_only=True)
class ReadArguments:
    """Those of `read`, as they were given. Its signature has the defaults."""

    data: Any
    edges: Any
    features: Any
    id: str | None
    label: Any
    split: str | int | None
    split_by: str | None
    task: Literal["classify", "regress", "link"] | None
    ignore: str | Sequence[str]
    source: str | None
    target: str | None
    weight: str | None
    directed: bool | None
    unknown_nodes: UnknownNodes
    graph: str | None
    time: str | None
    center: str | int | None
    columns: Mapping[str, Kind] | None
    na_values: str | Sequence[str]
    classes: str | Sequence[str]
    decimal: Literal[".", ","] | None
    date_order: DateOrder | None
    bipartite: bool | None
    transductive: bool
    edge_features: str | Sequence[str]
    table: str | None
    targets: Any
    future: str | None
    horizon: Any
    schema: Any

    def to_options(self, has_label_array: bool) -> Options:
        """What the readers take."""
        columns = Columns(
            id=self.id,
            label=[] if has_label_array else as_names(self.label),
            split=_as_name(self.split),
            split_by=self.split_by,
            source=self.source,
            target=self.target,
            weight=self.weight,
            graph=self.graph,
            time=self.time,
        )
        conventions = Conventions(
            kinds={str(name): kind for name, kind in (self.columns or {}).items()},
            na_values=tuple(as_names(self.na_values)),
            classes=tuple(as_names(self.classes)),
            decimal=self.decimal,
            date_order=self.date_order,
        )
        return Options(
            given=with_text_names(columns),
            ignore=as_names(self.ignore),
            features=self.features,
            directed=self.directed,
            unknown_nodes=self.unknown_nodes,
            task=self.task,
            center=_as_name(self.center),
            conventions=conventions,
            bipartite=self.bipartite,
            edge_features=as_names(self.edge_features),
        )


def as_names(names: Any) -> list[str]:
    return [str(name) for name in as_list(names)]


def _as_name(name: str | int | None) -> str | None:
    return None if name is None else str(name)


def with_text_names(columns: Columns) -> Columns:
    """A frame's columns may be named by numbers, and a table's never are."""
    roles = vars(columns).keys() - {"label"}
    names: dict[str, Any] = {role: _as_name(getattr(columns, role)) for role in roles}
    return replace(columns, **names)


def obtain_dataset(source: GraphSource) -> Dataset:
    # PyG's `Data` can be called too, and must get the error below.
    graph = source() if callable(source) and not isinstance(source, Sized) else source
    if not isinstance(graph, Dataset):
        raise InputError(f"Training takes the result of gcnkit.read, not a {type(graph).__name__}.")
    return graph


def record_call(function: Callable[..., Any], *arguments: object) -> CallRecord:
    """Those fields of the dataclasses ``arguments`` that differ from ``function``'s defaults."""
    values = {name: value for group in arguments for name, value in vars(group).items()}
    record = {}
    for name, parameter in signature(function).parameters.items():
        if values.get(name) is None:
            continue
        plain = _to_json(values[name])
        if plain is IN_MEMORY or plain not in ([], {}, parameter.default):
            record[name] = plain
    return record


def _to_json(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_to_json(item) for item in value]
    if isinstance(value, dict) and all(isinstance(item, str) for item in value.values()):
        return {str(key): item for key, item in value.items()}
    if isinstance(value, str | os.PathLike):
        return without_password(os.fsencode(value).decode(errors="replace"))
    if isinstance(value, timedelta | np.timedelta64):
        return format_timedelta(value)
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int | float) else IN_MEMORY
