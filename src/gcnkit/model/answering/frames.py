"""Predictions and embeddings as data frames."""

import numpy as np
import pandas as pd
import pyarrow as pa

from gcnkit.data.assembly.join import Joined
from gcnkit.data.datasets import Collection
from gcnkit.data.splits.parts import NO_PART, PARTS
from gcnkit.metrics.scores import Predictions
from gcnkit.model.state import State
from gcnkit.objectives.regression import Regression


def prediction_frame(state: State, joined: Joined) -> pd.DataFrame:
    dataset = joined.dataset
    split = np.full(len(dataset.ids), NO_PART)
    if dataset is state.dataset or not isinstance(dataset, Collection):  # New members stand alone.
        split[: len(state.dataset.ids)] = state.dataset.split
    ids = dataset.ids.take(joined.rows)
    return tabulate_predictions(state, ids, state.predict_joined(joined), split[joined.rows])


def embedding_frame(state: State, joined: Joined) -> pd.DataFrame:
    vectors = state.embed(joined.dataset, joined.rows)
    return tabulate_embeddings(joined.dataset.ids.take(joined.rows), vectors)


def tabulate_predictions(
    state: State, ids: pa.ChunkedArray, predictions: Predictions, split: np.ndarray
) -> pd.DataFrame:
    labels = state.objective.labels
    first_columns = {
        "id": ids.to_pandas(),
        "prediction": labels.spell(predictions.chosen),
        "confidence": predictions.confidence,
        "split": part_names(split),
    }
    if isinstance(state.objective, Regression):
        calibration = state.predictor.postprocessing.calibration
        low, high = state.objective.find_interval(predictions.chosen, calibration)
        return pd.DataFrame(first_columns | {"low": low, "high": high})
    names = [f"p_{name}" for name in labels.names]
    probabilities = pd.DataFrame(predictions.values, columns=names, copy=True)
    return pd.concat([pd.DataFrame(first_columns), probabilities], axis=1)


def take_top(state: State, predictions: pd.DataFrame, top: int) -> pd.DataFrame:
    """The likeliest of the positive class, or the largest quantities, the best first."""
    objective = state.objective
    column = f"p_{objective.labels.names[objective.positive]}"
    order = np.argsort(
        -predictions.get(column, predictions["prediction"]).to_numpy(), kind="stable"
    )
    return predictions.take(order[:top]).reset_index(drop=True)


def tabulate_embeddings(ids: pa.ChunkedArray, vectors: np.ndarray) -> pd.DataFrame:
    frame = pd.DataFrame(vectors, columns=[f"dim_{k}" for k in range(vectors.shape[1])])
    frame.insert(0, "id", ids.to_pandas())
    return frame


def part_names(split: np.ndarray) -> np.ndarray:
    return np.array([*PARTS, ""], object)[split]
