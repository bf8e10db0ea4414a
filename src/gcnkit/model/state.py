"""What a fitted model consists of, and its passes over a data set."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from gcnkit.data.assembly.join import Joined
from gcnkit.data.datasets import Dataset
from gcnkit.data.features.encoder import Encoder
from gcnkit.data.splits.parts import sample
from gcnkit.errors import InputError, quote
from gcnkit.inference import Inference, inference_for
from gcnkit.inference.explaining.importance import MOST_ROWS, measure_importance
from gcnkit.inference.predictor import Predictor
from gcnkit.metrics.scores import Predictions
from gcnkit.objectives import Objective
from gcnkit.runtime.devices import running_on
from gcnkit.training.recipe import Recipe


@dataclass(frozen=True, eq=False)
class State:
    """``dataset`` is encoded and split. The methods take it, or one that is joined to it."""

    predictor: Predictor
    recipe: Recipe  # How it was trained. Predicting doesn't look at this.
    seed: int
    dataset: Dataset
    objective: Objective
    encoder: Encoder
    device: torch.device  # Where to predict.
    metrics: dict[str, Any] = field(default_factory=dict)
    findings: dict[str, Any] = field(default_factory=dict)  # What else the report shows.

    @property
    def is_interrupted(self) -> bool:
        return self.metrics["training"]["interrupted"]

    @property
    def holds_data(self) -> bool:
        """An exported model doesn't."""
        return len(self.dataset.examples) > 0

    @cached_property
    def stored_predictions(self) -> Predictions:
        return self.predict(self.dataset, np.arange(len(self.dataset.examples)))

    @cached_property
    def scored_predictions(self) -> Predictions:
        """With all that the scores need."""
        with self.predicting():
            return self.inference_on(self.dataset).add_ranks(
                self.predictor, self.stored_predictions
            )

    def measure_importance(self, is_brief: bool) -> list[dict[str, Any]]:
        """On the validation rows."""
        rows = sample(self.objective.rows["valid"], MOST_ROWS)
        inference, truth = self.inference_on(self.dataset), self.objective.labels.take(rows)
        with self.predicting():
            return measure_importance(
                inference, self.predictor, self.encoder, rows, truth, is_brief
            )

    def inference_on(self, dataset: Dataset) -> Inference:
        return inference_for(dataset, self.objective, self.device)

    @contextmanager
    def predicting(self) -> Iterator[None]:
        with torch.no_grad(), running_on(self.device):
            yield

    def predict_joined(self, joined: Joined) -> Predictions:
        if joined.dataset is self.dataset:
            return self.stored_predictions
        return self.predict(joined.dataset, joined.rows)

    def predict(self, dataset: Dataset, rows: np.ndarray) -> Predictions:
        with self.predicting():
            logits = self.inference_on(dataset).logits(self.predictor, rows)
        return self.calibrate(logits, dataset, dataset.examples.entity[rows])

    def calibrate(self, logits: np.ndarray, dataset: Dataset, entities: np.ndarray) -> Predictions:
        """``entities`` say which of the data set's ids each row is about."""
        _check_finite(logits, dataset, entities)
        return self.objective.predictions(logits, self.predictor.postprocessing.calibration)

    def embed(self, dataset: Dataset, entities: np.ndarray) -> np.ndarray:
        with self.predicting():
            vectors = self.inference_on(dataset).embeddings(self.predictor, entities)
        _check_finite(vectors, dataset, entities)
        return vectors


def _check_finite(values: np.ndarray, dataset: Dataset, entities: np.ndarray) -> None:
    if len(broken := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        entity = int(np.ravel(entities[broken[0]])[0])  # A pair goes by its source.
        raise InputError(
            f"The scores of {quote(dataset.ids[entity])} overflow.\n"
            "Look for a huge feature or edge weight there, or at its neighbours."
        )
