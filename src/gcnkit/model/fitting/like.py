"""Training on new data as an earlier model was trained."""

import logging
import os
from dataclasses import replace
from typing import Any

import torch

from gcnkit.atomic import expand_home
from gcnkit.data.arguments import ReadArguments
from gcnkit.data.datasets import ClipDataset, DatabaseDataset, Dataset
from gcnkit.data.features.choice import Column
from gcnkit.data.features.quantities import Number
from gcnkit.data.features.terms import Tokens
from gcnkit.data.records.columns import Rows
from gcnkit.data.schema.names import TOKENS
from gcnkit.errors import InputError, quote_all
from gcnkit.model.model import Model, state_of
from gcnkit.model.roles import ROLES, record_roles
from gcnkit.model.state import State
from gcnkit.model.storage.folder import read_folder

log = logging.getLogger(__name__)


def open_like(like: Any) -> State:
    """From a `Model`, its folder or its state."""
    if isinstance(like, str | os.PathLike):
        return read_folder(expand_home(like), torch.device("cpu"))
    if not isinstance(like, Model | State):
        raise InputError(f"--like is a {type(like).__name__}.\nGive a model, or its folder.")
    return like if isinstance(like, State) else state_of(like)


def fill_in_roles(arguments: ReadArguments, state: State) -> ReadArguments:
    """Each argument that is not given is as it was for the model."""
    dataset = state.dataset
    roles = {name: value for name, value in record_roles(state).items() if name in ROLES}
    roles["task"] = {"multilabel": None}.get(task := dataset.labels.task, task)
    if isinstance(dataset, DatabaseDataset):
        roles |= {"table": dataset.table, "schema": _describe_schema(dataset)}
        roles["task"] = None if dataset.future else roles["task"]
    elif dataset.unit != "pair":  # `keep_columns` leaves out the nodes' other columns.
        roles["ignore"] = [name for name in roles.get("ignore", ()) if name.lower() == "weight"]
    if isinstance(dataset, ClipDataset):
        roles["edges"] = dataset.motion.skeleton
    if arguments.split is not None:
        roles.pop("split_by", None)
    if arguments.split_by is not None:
        roles.pop("split", None)
    unset = None, (), "error"
    is_unset = {
        name: value is None or (isinstance(value, tuple | str) and value in unset)
        for name, value in vars(arguments).items()
    } | {"transductive": not arguments.transductive}
    return replace(arguments, **{k: v for k, v in roles.items() if is_unset[k] and v is not None})


def keep_columns(dataset: Dataset, state: State) -> Dataset:
    """With just the model's columns, each of the kind that it was."""
    if dataset.unit != state.dataset.unit:
        raise InputError(
            f"The model of --like is of {state.dataset.unit}s, but {dataset.name} is read as "
            f"{dataset.unit}s.\nGive data of the same kind, or leave out --like."
        )
    encoder = state.encoder
    rows = _keep(dataset.features, encoder.columns)
    if dataset.asks_for_edge_features and not encoder.edge_columns:
        return dataset.with_changes(features=rows)
    if not encoder.edge_columns or dataset.edge_features.table is None:
        return dataset.with_changes(features=rows).with_edge_features(Rows())
    of_edges = _keep(dataset.edge_features, encoder.edge_columns)
    return dataset.with_changes(features=rows, edge_features=of_edges, asks_for_edge_features=True)


def _keep(rows: Rows, columns: list[Column]) -> Rows:
    if (table := rows.table) is None:
        return rows
    names = {table.require(each.name, "which the model of --like uses"): each for each in columns}
    if others := [name for name in table.columns if name not in names]:
        log.info(f"Left out, as the model of --like doesn't use them: {quote_all(others)}.")
    kinds = {name: _name_kind(column) for name, column in names.items() if name != TOKENS}
    table = table.without(others).with_conventions(table.conventions.with_kinds(kinds))
    return replace(rows, table=table)


def _name_kind(column: Column) -> Any:
    """As ``--column`` has it."""
    return (
        "list"
        if isinstance(column, Tokens)
        else "number"
        if isinstance(column, Number)
        else column.kind
    )


def _describe_schema(dataset: DatabaseDataset) -> dict[str, Any]:
    assert dataset.encoder is not None
    sections: dict[str, Any] = {}
    for name, schema in dataset.needed_schemas.items():
        encoder = dataset.encoder.tables.get(name)
        columns = [block.column for block in encoder.blocks if block.column] if encoder else []
        sections[name] = {
            "key": schema.key or False,
            "time": schema.time or False,
            "references": dict(schema.references),
            "ignore": list(schema.ignore),
            "columns": {each.name: _name_kind(each) for each in columns if each.name != schema.key},
        }
    return sections
