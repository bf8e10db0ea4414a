"""The objective of giving each row a quantity. It is learned in deviations from the mean."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnkit.data.splits.parts import PARTS
from gcnkit.metrics.calibration import Calibration, conformal_margin
from gcnkit.metrics.scores import Predictions
from gcnkit.objectives.base import Objective


class Regression(Objective):
    epoch_metrics: tuple[str, ...] = ("rmse",)

    @cached_property
    def _unit(self) -> tuple[float, float]:
        values = self._training.values
        return float(values.std()), float(values.mean())

    def _targets(self, labels: Any) -> np.ndarray:
        spread, centre = self._unit
        return ((labels.matrix() - centre) / spread).astype(np.float32)

    def loss(self, logits: Tensor, part: str, without: Tensor | None = None) -> Tensor:
        rows, targets, weights = self._part_targets(logits.device, part)
        without = None if without is None else without[rows]
        return self._masked_mean((logits.index_select(0, rows) - targets) ** 2, weights, without)

    def _epoch_metrics(self, logits: Tensor) -> list[Tensor]:
        parts = [self._part_targets(logits.device, part) for part in PARTS]
        squares = [(logits[rows] - targets).double().square().sum() for rows, targets, _ in parts]
        counts = [known.double().sum() for _, _, known in parts]
        return [self._ratios(torch.stack(squares), torch.stack(counts)).sqrt() * self._unit[0]]

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits

    def logits(self, probabilities: Tensor) -> Tensor:
        return probabilities

    @property
    def default_calibration(self) -> Calibration:
        return Calibration(*self._unit)

    def fit_calibration(self, logits: np.ndarray, favour_rare: bool) -> Calibration:
        errors = self.default_calibration(logits)[:, 0] - self.truth("valid").values
        return replace(self.default_calibration, margin=conformal_margin(errors))

    def predictions(self, logits: np.ndarray, calibration: Calibration) -> Predictions:
        values = calibration(logits)
        return Predictions(values, values[:, 0], np.full(len(values), np.nan))

    def evidence(self, logits: Tensor, chosen: Any) -> Tensor:
        return logits[0]


class MedianRegression(Regression):
    """By the absolute error, which a few huge values don't rule. It predicts medians."""

    epoch_metrics = ("mae",)

    def loss(self, logits: Tensor, part: str, without: Tensor | None = None) -> Tensor:
        rows, targets, weights = self._part_targets(logits.device, part)
        without = None if without is None else without[rows]
        return self._masked_mean((logits.index_select(0, rows) - targets).abs(), weights, without)

    def errors(self, truth: Any, predictions: Predictions) -> np.ndarray:
        return np.abs(predictions.chosen - truth.values)

    def _epoch_metrics(self, logits: Tensor) -> list[Tensor]:
        parts = [self._part_targets(logits.device, part) for part in PARTS]
        sums = [(logits[rows] - targets).double().abs().sum() for rows, targets, _ in parts]
        counts = [known.double().sum() for _, _, known in parts]
        return [self._ratios(torch.stack(sums), torch.stack(counts)) * self._unit[0]]
