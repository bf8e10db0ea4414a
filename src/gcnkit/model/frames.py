"""Predictions and embeddings as data frames."""

import numpy as np
import pandas as pd

from gcnkit.data.assembly.join import Joined
from gcnkit.data.datasets import Collection
from gcnkit.data.splits.parts import NO_PART, PARTS
from gcnkit.model.state import State


def prediction_frame(state: State, joined: Joined) -> pd.DataFrame:
    dataset = joined.dataset
    rows = joined.rows
    labels = state.objective.labels
    predictions = state.predict_joined(joined)
    split = np.full(len(dataset.ids), NO_PART)
    if dataset is state.dataset or not isinstance(dataset, Collection):  # New members stand alone.
        split[: len(state.dataset.ids)] = state.dataset.split
    first_columns = {
        "id": dataset.ids.take(rows).to_pandas(),
        "prediction": labels.spell(predictions.chosen),
        "confidence": predictions.confidence,
        "split": part_names(split[rows]),
    }
    if (margin := state.predictor.postprocessing.calibration.margin) is not None:
        return pd.DataFrame(
            first_columns
            | {"low": predictions.chosen - margin, "high": predictions.chosen + margin}
        )
    probabilities = pd.DataFrame(
        predictions.values, columns=[f"p_{name}" for name in labels.names], copy=True
    )
    return pd.concat([pd.DataFrame(first_columns), probabilities], axis=1)


def part_names(split: np.ndarray) -> np.ndarray:
    return np.array([*PARTS, ""], object)[split]


def embedding_frame(state: State, joined: Joined) -> pd.DataFrame:
    vectors = state.embed(joined.dataset, joined.rows)
    frame = pd.DataFrame(vectors, columns=[f"dim_{k}" for k in range(vectors.shape[1])])
    frame.insert(0, "id", joined.dataset.ids.take(joined.rows).to_pandas())
    return frame
