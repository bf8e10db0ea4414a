"""Which of a model's columns have drifted since training."""

from typing import Any

import numpy as np

from gcnkit.data.datasets import ClipDataset, Collection, DatabaseDataset, Dataset
from gcnkit.data.features.drift import Profile, find_drift, profile_columns
from gcnkit.data.features.quantities import Date
from gcnkit.data.matrices import Matrix
from gcnkit.inference.explaining.importance import WIDE
from gcnkit.model.state import State


def profile_training(state: State) -> Profile:
    if not state.holds_data:
        return state.findings["profile"]
    dataset = state.dataset
    # A link's rows are pairs, and all of its nodes were trained on.
    rows = np.arange(dataset.num_nodes) if dataset.unit == "pair" else state.objective.rows["train"]
    return profile_columns(_take_features(dataset, rows), _name_features(state))


def list_drift(state: State, dataset: Dataset, rows: np.ndarray) -> list[dict[str, Any]]:
    """Of these nodes, members or examples."""
    return find_drift(profile_training(state), _take_features(dataset, rows)) if len(rows) else []


def _take_features(dataset: Dataset, rows: np.ndarray) -> Matrix:
    if isinstance(dataset, Collection):
        rows = dataset.segments.rows_of(rows)
    return dataset.feature_matrix[rows]


def _name_features(state: State) -> list[str | None]:
    """Time itself always moves on, so what only tells the date has no name here."""
    dataset, encoder = state.dataset, state.encoder
    if isinstance(dataset, DatabaseDataset):
        assert dataset.encoder is not None
        meanings = dataset.encoder.list_meanings(dataset.database.has_dates)
        is_timely = ("(season)", "(age)", "(anniversary)", "(label)").__contains__
        return [None if is_timely(each.column) else each.column_name for each in meanings]
    if isinstance(dataset, ClipDataset):
        return [*dataset.motion.channels]
    names = [
        None if isinstance(column, Date) else column.name
        for column in encoder.columns
        for _ in column.feature_names
    ]
    width = encoder.matrix_width
    return names + [f"x{k}" if width <= WIDE else f"(a matrix of {width:,})" for k in range(width)]
