"""A database model's answers: for its own examples, for given ones, or for everyone at a moment."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gcnkit.data.assembly.database import read_own_rows, read_targets
from gcnkit.data.cells.ids import position_of, positions
from gcnkit.data.cells.table import Table, as_text
from gcnkit.data.database.moments import format_moments, parse_moment
from gcnkit.data.database.opening import open_database
from gcnkit.data.datasets import DatabaseDataset
from gcnkit.data.datasets.database import find_latest
from gcnkit.data.io.tables.sources import read_table
from gcnkit.data.questions import asking_together
from gcnkit.data.records.examples import Examples
from gcnkit.data.records.labels import Labels
from gcnkit.data.records.times import Times
from gcnkit.data.relational.future import label_examples, make_examples, parse_future
from gcnkit.data.schema.label_columns import labels_like
from gcnkit.data.splits.causality import fitted_mask
from gcnkit.data.splits.parts import NO_PART, sample
from gcnkit.errors import InputError, quote, warn
from gcnkit.inference.explaining.occlusion import explain_example
from gcnkit.inference.kinds.database import DatabaseInference
from gcnkit.model.answering.drift import list_drift
from gcnkit.model.answering.evaluation import evaluate_stored_rows, score_unfitted
from gcnkit.model.answering.frames import tabulate_embeddings, tabulate_predictions
from gcnkit.model.answering.requests import Request
from gcnkit.model.state import State

QUIET_SHARE = 0.25  # Of the horizon.


def predict_examples(state: State, request: Request) -> pd.DataFrame:
    """The stored examples lie in the past and recur, so ``top`` ranks the entities as of now."""
    is_past = _as_database(state).examples.time is not None and not request.adds_data
    if request.top is not None and is_past:
        _check_request(request)
        return predict_latest(state)
    return _predict(state, _find_examples(state, request)[0])


def predict_latest(state: State) -> pd.DataFrame:
    """As `predict_examples` does for a copy of the stored tables."""
    stored = _as_database(state)
    return _predict(state, _list_examples(stored, stored, None)[0])


def _predict(state: State, dataset: DatabaseDataset) -> pd.DataFrame:
    rows = np.arange(len(dataset.examples))
    if dataset is state.dataset:
        predictions, split = state.stored_predictions, dataset.split
    else:
        predictions, split = state.predict(dataset, rows), np.full(len(rows), NO_PART)
    return _with_times(
        tabulate_predictions(state, dataset.ids_of(rows), predictions, split), dataset
    )


def embed_examples(state: State, request: Request) -> pd.DataFrame:
    dataset, _ = _find_examples(state, request)
    rows = np.arange(len(dataset.examples))
    return _with_times(
        tabulate_embeddings(dataset.ids_of(rows), state.embed(dataset, rows)), dataset
    )


def evaluate_examples(state: State, request: Request, trained: State) -> dict[str, Any]:
    stored = _as_database(trained)
    if not request.adds_data:
        _check_request(request)
        if request.given.label:
            raise InputError(
                "--label names a column of --targets, or of a newer copy.\nName that too."
            )
        return evaluate_stored_rows(state, state.stored_predictions)
    dataset, cells = _find_examples(state, request, is_labelled=True)
    labels = _read_labels(state, dataset, cells, list(request.given.label))
    is_fitted = _find_fitted(stored, dataset)
    if request.replace and not _has_same_past(stored, dataset, np.flatnonzero(is_fitted)):
        is_fitted[:] = False
    predictions = state.predict(dataset, np.arange(len(dataset.examples)))
    name = dataset.name if cells is None else cells.name
    found = score_unfitted(state, name, labels, predictions, is_fitted)
    return found | {"drift": list_drift(trained, dataset, np.flatnonzero(~is_fitted))}


def explain_entity(state: State, request: Request, id: str | int, top: int) -> dict[str, Any]:
    """As of ``at``; by default of the entity's last stored example, or else of the data's end."""
    _check_request(request)
    trained, at = _as_database(state), request.at
    with asking_together():
        stored = _open_newer_copy(trained, request.nodes[0]) if request.nodes else trained
    entity = position_of(id, stored.ids, stored.name if request.nodes else "the model")
    own = stored.moments[stored.examples.entity == entity]
    moment = own.max() if len(own) else find_latest(stored.database)
    if at is not None:
        moment = _read_moment(at, stored)
    dataset = stored.with_changes(examples=_at_moment(trained, np.array([entity]), moment, at))
    inference = DatabaseInference(dataset, state.objective, state.device)
    about: dict[str, Any] = {"id": stored.ids[entity].as_py()}
    if dataset.examples.time is not None:
        about["time"] = str(format_moments(np.array([moment]), stored.database)[0])
    with state.predicting():
        found = explain_example(inference, state.predictor, top)
    cells = stored.database.tables[str(stored.table)].feature_cells
    own_columns = {f"{stored.table}.{name}": name for name in cells.columns}
    for column in found["columns"]:
        name = own_columns.get(column["name"])
        if name and not pa.types.is_nested(cells[name].type):
            column["value"] = as_text(cells[name].slice(entity, 1))[0].as_py()
    return about | found


def _as_database(state: State) -> DatabaseDataset:
    assert isinstance(state.dataset, DatabaseDataset)
    return state.dataset


def _check_request(request: Request) -> None:
    given = request.given
    is_about_graph = request.edges or request.features is not None or request.pairs
    if is_about_graph or given.source or given.target or given.weight or given.graph:
        raise InputError(
            "The model is of a database, whose tables hold the links.\n"
            "Give a newer copy of it, and say whom to score with --at or --targets."
        )
    if len(request.nodes) > 1:
        raise InputError("A database is one folder, file or URL.\nName only that.")
    if request.targets is not None and request.at is not None:
        raise InputError("--at and --targets would each choose the examples.\nPass one of them.")
    if request.targets is None and (given.id or given.time):
        raise InputError("--id and --time name columns of --targets.\nName that table too.")


def _find_examples(
    state: State, request: Request, is_labelled: bool = False
) -> tuple[DatabaseDataset, Table | None]:
    """The data set to run on, and the table that lists its examples, if one does."""
    _check_request(request)
    stored = _as_database(state)
    if not request.nodes and request.targets is None and request.at is None:
        return stored, None
    with asking_together():
        dataset = _open_newer_copy(stored, request.nodes[0]) if request.nodes else stored
        database, table = dataset.database, str(dataset.table)
        if request.targets is not None:
            cells = read_table(request.targets, "node").with_conventions(stored.conventions)
            id_column = request.given.id or cells.find(stored.columns.id or "id")
            time_column = request.given.time or cells.find(stored.columns.time or "time")
            labels = request.given.label or stored.columns.label
            targets = read_targets(cells, database, table, id_column, time_column, labels)
            return dataset.with_changes(examples=targets.examples), cells
    if is_labelled and request.at is None and stored.future and stored.horizon:
        future = parse_future(stored.future, dataset.links, table)
        entities, moments, _ = make_examples(dataset.links, table, future, stored.horizon)
        times = Times("time", moments, database.has_dates)
        return dataset.with_changes(examples=Examples(entities, times)), None
    return _list_examples(stored, dataset, request.at)


def _list_examples(
    stored: DatabaseDataset, dataset: DatabaseDataset, at: Any
) -> tuple[DatabaseDataset, Table | None]:
    """One for each entity that exists at that time; or else at the latest, or as of its own row."""
    database, table = dataset.database, str(dataset.table)
    if at is None and stored.origin == "rows":
        targets = read_own_rows(database, table)
        return dataset.with_changes(examples=targets.examples), targets.cells
    moment = find_latest(database) if at is None else _read_moment(at, dataset)
    everyone = np.arange(len(dataset.ids), dtype=np.int32)
    present = everyone[dataset.links.exist_at(table, everyone, np.full(len(everyone), moment))]
    if not len(present):
        raise InputError(f"No row of {quote(table)} is as early as that.\nPass a later --at.")
    return dataset.with_changes(examples=_at_moment(stored, present, moment, at)), None


def _read_moment(at: Any, dataset: DatabaseDataset) -> float:
    """A quiet spell can't be told from a copy that is out of date, so a long one is pointed out."""
    database, encoder = dataset.database, dataset.encoder
    moment, latest = parse_moment(at, database), find_latest(database)
    if encoder and database.has_times and moment - latest > QUIET_SHARE * encoder.step:
        end = format_moments(np.array([latest]), database)[0]
        warn(
            f"The data ends at {end}, and the time from then to --at counts as one in which "
            "nothing happened. If rows are missing, give a newer copy or leave out --at."
        )
    return moment


def _at_moment(stored: DatabaseDataset, entities: np.ndarray, moment: float, at: Any) -> Examples:
    if stored.examples.time is None and at is None:
        return Examples(entities)
    moments = np.full(len(entities), moment)
    return Examples(entities, Times("time", moments, stored.database.has_dates))


def _open_newer_copy(stored: DatabaseDataset, source: Any) -> DatabaseDataset:
    database = open_database(
        source, None, replace(stored.conventions, kinds={}), stored.needed_schemas
    )
    if database.has_dates != stored.database.has_dates:
        was = "dates" if stored.database.has_dates else "plain numbers"
        raise InputError(
            f"The model's times were {was}, but not those of {database.name}.\nWrite them so."
        )
    newer = DatabaseDataset.of(database, stored.table, Examples.of_each(0))
    known = stored.known_labels
    if known is not None:
        rows = positions(stored.ids.take(known.entities), newer.ids)
        if database.tables[str(stored.table)].keys is None:  # Without a key, no row is known again.
            rows = np.full(len(rows), -1)
        known = replace(known, entities=rows)
    return replace(newer, encoder=stored.encoder, known_labels=known)


def _read_labels(
    state: State, dataset: DatabaseDataset, cells: Table | None, given: list[str]
) -> Labels:
    stored = _as_database(state)
    names = given or list(stored.columns.label)
    if (
        stored.future
        and stored.horizon
        and not (cells and all(map(cells.find, names)))
        and not given
    ):
        future = parse_future(stored.future, dataset.links, str(dataset.table))
        latest = dataset.links.timeline(future.path).times.max(initial=-np.inf)
        if (dataset.moments + stored.horizon > latest).any():
            raise InputError(
                "Some examples' horizons end after the data does, so their labels aren't known.\n"
                "Give earlier examples, or a newer copy of the database."
            )
        entities = dataset.examples.entity
        return label_examples(dataset.links, future, stored.horizon, entities, dataset.moments)
    if cells is None and stored.origin == "rows":
        raise InputError("The model's labels are those of a row's own time.\nLeave out --at.")
    if cells is None:
        raise InputError("The model's labels came from --targets.\nPass newer ones the same way.")
    return labels_like(state.objective.labels, cells, names)


def _find_fitted(stored: DatabaseDataset, dataset: DatabaseDataset) -> np.ndarray:
    """The examples of an entity that the model was fitted to, at that time or a later one."""
    fitted = np.flatnonzero(fitted_mask(stored.labels, stored.split))
    until = np.full(len(stored.ids) + 1, -np.inf)
    moments = np.inf if stored.examples.time is None else stored.moments[fitted]
    np.maximum.at(until, stored.examples.entity[fitted], moments)
    rows = positions(dataset.ids_of(np.arange(len(dataset.examples))), stored.ids)
    if stored.future and stored.horizon:  # Labels whose horizons overlap share their events.
        return dataset.moments < until[rows] + stored.horizon
    return dataset.moments <= until[rows]


def _has_same_past(stored: DatabaseDataset, dataset: DatabaseDataset, rows: np.ndarray) -> bool:
    """Whether these examples' entities are the stored ones, and not others with the same keys."""
    examples = dataset.examples.take(sample(rows, 1000))
    entities = positions(dataset.ids.take(examples.entity), stored.ids)
    before = stored.with_changes(examples=replace(examples, entity=entities)).sizes
    return not len(rows) or np.mean(before == dataset.with_changes(examples=examples).sizes) > 0.9


def _with_times(frame: pd.DataFrame, dataset: DatabaseDataset) -> pd.DataFrame:
    if dataset.examples.time is not None:
        frame.insert(1, "time", format_moments(dataset.moments, dataset.database))
    return frame
