"""Predictions and embeddings as data frames."""

import numpy as np
import pandas as pd

from gcnkit.data.assembly.join import Joined
from gcnkit.data.splits.parts import NO_PART, PARTS
from gcnkit.model.state import State


def prediction_frame(state: State, joined: Joined) -> pd.DataFrame:
    graph, rows, labels, split = (
        joined.graph,
        joined.rows,
        state.objective.labels,
        state.graph.split,
    )
    assert split is not None
    predictions = state.answers_for(joined)
    kept = split[:0] if graph.members and graph is not state.graph else split
    split = np.pad(kept, (0, len(graph.ids) - len(kept)), constant_values=NO_PART)[rows]
    leading = {
        "id": graph.ids.take(rows).to_pandas(),
        "prediction": labels.spelled(predictions.chosen),
        "confidence": predictions.confidence,
        "split": part_names(split),
    }
    if (margin := state.predictor.calibration.margin) is not None:
        return pd.DataFrame(
            leading | {"low": predictions.chosen - margin, "high": predictions.chosen + margin}
        )
    shares = pd.DataFrame(
        predictions.values, columns=[f"p_{name}" for name in labels.names], copy=True
    )
    return pd.concat([pd.DataFrame(leading), shares], axis=1)


def part_names(split: np.ndarray) -> np.ndarray:
    return np.array([*PARTS, ""], object)[split]


def embedding_frame(state: State, joined: Joined) -> pd.DataFrame:
    vectors = state.embeddings(joined.graph, joined.rows)
    frame = pd.DataFrame(vectors, columns=[f"dim_{k}" for k in range(vectors.shape[1])])
    frame.insert(0, "id", joined.graph.ids.take(joined.rows).to_pandas())
    return frame
