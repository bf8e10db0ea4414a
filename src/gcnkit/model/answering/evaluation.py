"""Scoring a fitted model on labelled rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any
from zlib import crc32

import numpy as np

from gcnkit.data.assembly.join import Joined
from gcnkit.data.cells.ids import positions
from gcnkit.data.datasets import Collection, Dataset, GraphDataset, NodeDataset
from gcnkit.data.matrices import dense
from gcnkit.data.records.labels import Labels
from gcnkit.data.schema.label_columns import labels_like
from gcnkit.errors import InputError, warn
from gcnkit.metrics.intervals import details
from gcnkit.metrics.scores import Predictions, scores
from gcnkit.model.answering.drift import list_drift
from gcnkit.model.answering.requests import Request
from gcnkit.model.state import State


def evaluate_rows(state: State, joined: Joined, request: Request, trained: State) -> dict[str, Any]:
    """``trained`` is the same model, with the data that ``state`` may have been emptied of."""
    columns = list(request.given.label)
    if request.nodes:
        found = _evaluate_listed_rows(trained, joined, columns, state.predict_joined(joined))
        return found | {"drift": list_drift(trained, joined.dataset, joined.rows)}
    if columns:
        raise InputError("--label names a column of new nodes.\nName their table too.")
    return evaluate_stored_rows(state, state.predict_joined(joined))


def evaluate_stored_rows(state: State, predictions: Predictions) -> dict[str, Any]:
    objective = state.objective
    if (part := objective.held_part) != "test":
        warn(
            "The model has no test rows. It was chosen by the validation rows, so they flatter it."
        )
    held = assess_predictions(
        state, part, objective.truth(part), predictions.take(objective.rows[part])
    )
    return held | objective.part_scores(predictions)


def _evaluate_listed_rows(
    state: State, joined: Joined, columns: list[str], predictions: Predictions
) -> dict[str, Any]:
    objective, table = state.objective, joined.table
    if table is None:
        raise InputError(
            f"The new {state.dataset.unit}s come without labels.\n"
            "Add an array y, with one for each."
        )
    usual = state.dataset.columns.label or (
        ["y"] if objective.labels.task == "classify" else objective.labels.names
    )
    labels = labels_like(
        objective.labels, table.with_conventions(state.encoder.conventions), columns or usual
    )
    return score_unfitted(state, table.name, labels, predictions, _find_fitted_rows(state, joined))


def score_unfitted(
    state: State, name: str, labels: Labels, predictions: Predictions, is_fitted: np.ndarray
) -> dict[str, Any]:
    """The scores of the labelled rows that were for neither training nor validation."""
    if not labels.known.any():
        raise InputError(f"{name} has no labelled row.\nFill in the labels, or use predict.")
    is_fitted = is_fitted & labels.known
    if not len(rows := np.flatnonzero(labels.known & ~is_fitted)):
        raise InputError(
            f"{name}: the model was fitted to all of these rows, so they can't test it.\n"
            "Give other rows, or evaluate without a table."
        )
    predictions = predictions.take(rows)
    unseen = (0, 0), (0, len(labels.names) - len(state.objective.labels.names))
    predictions = replace(predictions, values=np.pad(predictions.values, unseen))
    assessment = assess_predictions(state, "given", labels.take(rows), predictions)
    return assessment | {"left_out": int(is_fitted.sum())}


def _find_fitted_rows(state: State, joined: Joined) -> np.ndarray:
    """Which of the rows that are asked about were for training or validation."""
    fitted = np.append(state.objective.rows["train"], state.objective.rows["valid"])
    if isinstance(joined.dataset, NodeDataset) and joined.dataset.base is None:
        return _find_same_nodes(state.dataset, fitted, joined.dataset)[joined.rows]
    if not (isinstance(state.dataset, Collection) and isinstance(joined.dataset, Collection)):
        return np.isin(joined.rows, fitted)
    # Ids alone would mislead: each array numbers its members from 0.
    seen = set(_fingerprints(state.dataset, fitted))
    return np.array([one in seen for one in _fingerprints(joined.dataset, joined.rows)], bool)


def _find_same_nodes(stored: Dataset, fitted: np.ndarray, other: Dataset) -> np.ndarray:
    """Another graph may use an id again for another node, so the features must agree too."""
    places = positions(other.ids, stored.ids)
    is_same = np.isin(places, fitted)
    rows = np.flatnonzero(is_same)
    gaps = abs(stored.feature_matrix[places[rows]] - other.feature_matrix[rows]).sum(axis=1)
    is_same[rows] = np.ravel(gaps) < 1e-4
    return is_same


def _fingerprints(dataset: Collection, rows: np.ndarray) -> Iterator[tuple[str, int, int]]:
    """Each member's id, size and a checksum of its features and its own edges."""
    starts, pattern = dataset.segments.starts, dataset.adjacency.matrix.pattern
    for row in rows.tolist():
        first, end = starts[row : row + 2].tolist()
        checksum = crc32(dense(dataset.feature_matrix[first:end]).tobytes())
        if isinstance(dataset, GraphDataset):
            own, _ = pattern.blocks(np.arange(first, end))
            checksum = crc32(own.starts.tobytes() + own.columns.tobytes(), checksum)
        yield str(dataset.ids[row]), end - first, checksum


def assess_predictions(
    state: State, part: str, truth: Labels, predictions: Predictions
) -> dict[str, Any]:
    found = scores(truth, predictions)
    size = {"rows": len(predictions.chosen), "unit": state.dataset.unit}
    return {"part": part, **size, **found, **details(truth, predictions, found)}
