"""A copy of a model that can be handed over: no id, row, edge or label of its data is in it."""

import secrets
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gcnkit.data.datasets import Collection, DatabaseDataset
from gcnkit.data.features.choice import Column
from gcnkit.data.features.quantities import Number
from gcnkit.data.features.terms import Category, Text, Tokens, is_left_out, name_left_out
from gcnkit.data.matrices import Matrix
from gcnkit.data.records.labels import Quantities
from gcnkit.data.relational.tables import MOST_NAMED, Block, TableEncoder
from gcnkit.errors import InputError, pluralise, quote, quote_all
from gcnkit.model.answering.drift import profile_training
from gcnkit.model.answering.replacing import without_data
from gcnkit.model.roles import record_roles
from gcnkit.model.state import State
from gcnkit.model.storage.folder import write_folder

LEAST_ROWS = 5  # A word or a category that fewer rows have may point to them.


def export_model(state: State, folder: Path, overwrite: bool) -> dict[str, Any]:
    """Returns what ``remains`` in it, and how many terms were ``left_out``."""
    if not state.holds_data:
        raise InputError("This model is an export already.\nCopy its folder.")
    bare = without_data(state)
    if isinstance(state.dataset, DatabaseDataset):
        bare = replace(
            bare, dataset=bare.dataset.with_changes(encoder=_prune_tables(state.dataset))
        )
    else:
        encoder, dataset = state.encoder, state.dataset
        x, of_edges = dataset.feature_matrix, dataset.edge_features.matrix
        owners = dataset.segments.owners if isinstance(dataset, Collection) else None
        columns = _prune_columns(encoder.columns, _count_holders(x, owners))
        edge_columns = (
            []
            if of_edges is None
            else _prune_columns(encoder.edge_columns, _count_holders(of_edges))
        )
        bare = replace(bare, encoder=replace(encoder, columns=columns, edge_columns=edge_columns))
    named = _name_columns(bare)
    contents = {
        "remains": _list_remains(bare, named),
        "left_out": sum(sum(map(is_left_out, _list_terms(column))) for column in named.values()),
    }
    findings = {key: state.findings[key] for key in ("labels", "recipe")}
    findings |= {"call": record_roles(state), "profile": profile_training(state), **contents}
    write_folder(folder, replace(bare, findings=findings), None, overwrite)
    return contents


def _count_holders(x: Matrix, owners: np.ndarray | None = None) -> np.ndarray:
    """How many rows have each feature; or, with their ``owners``, how many of those."""
    if owners is None:
        return np.ravel((x != 0).sum(axis=0))
    rows, features = x.nonzero()
    pairs = np.unique(owners[rows].astype(np.int64) * x.shape[1] + features)
    return np.bincount(pairs % x.shape[1], minlength=x.shape[1])


def _list_terms(column: Column) -> list[str]:
    """They are its last features."""
    if isinstance(column, Number):
        return column.words or []
    return column.terms if isinstance(column, Category | Tokens | Text) else []


def _prune_columns(columns: list[Column], holders: np.ndarray) -> list[Column]:
    ends = np.cumsum([len(column.feature_names) for column in columns], dtype=int)
    return [
        _prune(column, holders[end - len(_list_terms(column)) : end])
        for column, end in zip(columns, ends, strict=True)
    ]


def _prune(column: Any, holders: np.ndarray) -> Column:
    """A rare term keeps its place among the features, under a name that no cell can match."""
    is_kept = holders >= LEAST_ROWS
    if is_kept.all():
        return column
    terms = [term if is_kept[k] else name_left_out(k) for k, term in enumerate(_list_terms(column))]
    if isinstance(column, Text):
        return replace(column, terms=terms, rarities=(column.rarities * is_kept).tolist())
    return replace(column, **{"words" if isinstance(column, Number) else "terms": terms})


def _prune_tables(dataset: DatabaseDataset) -> Any:
    """A small table is a list of codes that many rows share, so its values stay, but as hashes."""
    assert dataset.encoder is not None
    salt = secrets.token_hex(16)

    def prune(block: Block, name: str) -> Block:
        column, cells = block.column, dataset.database.tables[name].cells
        if column is None or not (terms := _list_terms(column)):
            return block
        if isinstance(column, Category) and (
            len(cells) <= MOST_NAMED or column.name == key_of(name)
        ):
            return replace(block, column=column.with_hashes(salt))
        x = column.encode(column.read(cells, column.name))  # type: ignore[arg-type]
        return replace(block, column=_prune(column, _count_holders(x)[-len(terms) :]))

    def key_of(name: str) -> str | None:
        return dataset.database.tables[name].schema.key

    tables = {
        name: TableEncoder([prune(block, name) for block in encoder.blocks])
        for name, encoder in dataset.encoder.tables.items()
    }
    return replace(dataset.encoder, tables=tables)


def _name_columns(state: State) -> dict[str, Column]:
    dataset, encoder = state.dataset, state.encoder
    named = {column.name: column for column in encoder.columns}
    named |= {f"edges: {column.name}": column for column in encoder.edge_columns}
    if isinstance(dataset, DatabaseDataset) and dataset.encoder:
        for table, own in dataset.encoder.tables.items():
            named |= {f"{table}.{b.column.name}": b.column for b in own.blocks if b.column}
    return named


def _list_remains(state: State, columns: dict[str, Column]) -> list[str]:
    labels, dataset = state.objective.labels, state.dataset
    trees = " and the trees' thresholds" if state.predictor.postprocessing.blend else ""
    remains = [f"The recipe, the scores, and the network's weights{trees}"]
    if isinstance(labels, Quantities):
        remains.append(f"The mean, the spread and the limits of {quote(labels.names[0])}")
    elif dataset.unit != "pair":
        remains.append(f"The names and shares of the classes: {quote_all(labels.names, 20)}")
    if columns:
        remains.append(f"The names, scales and rounded quantiles of {quote_all(list(columns), 20)}")
    for name, column in columns.items():
        terms = [term for term in _list_terms(column) if not is_left_out(term)]
        if isinstance(column, Category) and column.salt:
            remains.append(f"Of {quote(name)}, {pluralise(len(terms), 'value')} as salted hashes")
        elif terms:
            remains.append(f"Of {quote(name)}, {pluralise(len(terms), 'term')}: {quote_all(terms)}")
    if isinstance(dataset, Collection) and len(dataset.node_ids):
        remains.append(f"The graph of {dataset.num_nodes:,} nodes that all {dataset.unit}s share")
    return remains
