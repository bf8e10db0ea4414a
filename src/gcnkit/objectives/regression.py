"""The objectives of giving each row a quantity, and the choice between them."""

from dataclasses import replace
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from gcnkit.data.splits.parts import PARTS
from gcnkit.errors import InputError, quote
from gcnkit.metrics.calibration import Calibration, fit_margin
from gcnkit.metrics.scores import Predictions
from gcnkit.objectives.base import LabelStatistics, Objective

Loss = Literal["squared", "absolute", "logarithm", "poisson", "tweedie"]

FEWEST = 20  # Training rows, for their shape to say anything.
MANY_ZEROS = 0.3
SKEWED, SKEWED_COUNTS = 1.5, 0.5
DISPERSED = 20  # Counts whose variance is this many times their mean are more like amounts.
HEAPED = 0.01  # An extreme that this share of the rows have is a limit, as five stars is.
HEADROOM = 3  # An exponential can run away, so it stops at this many times the largest label.
MOST_EXPONENT = 30.0


class Regression(Objective):
    """By the squared error, in deviations from the mean. It predicts means.

    Calibrated logits are the quantity itself, or in a subclass a function of it.
    """

    name: ClassVar[str] = "squared"
    meaning: ClassVar[str] = ""  # What a reader must know of its predictions.
    epoch_metrics: tuple[str, ...] = ("rmse",)

    def loss(self, logits: Tensor, part: str, without: Tensor | None = None) -> Tensor:
        rows, targets, weights = self._part_targets(logits.device, part)
        without = None if without is None else without[rows]
        losses = self._compute_losses(logits.index_select(0, rows), targets)
        return self._masked_mean(losses, weights, without)

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits

    def logits(self, probabilities: Tensor) -> Tensor:
        return probabilities

    @property
    def default_calibration(self) -> Calibration:
        return Calibration(self.statistics.spread, self.statistics.centre)

    def fit_calibration(self, logits: np.ndarray, favour_rare: bool) -> Calibration:
        truth = self.truth("valid").values
        least, most = self._find_limits(np.append(self.truth("train").values, truth))
        calibration = replace(self.default_calibration, least=least, most=most)
        said = self.predictions(logits, calibration).chosen
        return fit_margin(calibration, self._stabilise(said), self._stabilise(truth))

    def predictions(self, logits: np.ndarray, calibration: Calibration) -> Predictions:
        values = calibration.limit(self._to_quantity(torch.from_numpy(calibration(logits))).numpy())
        return Predictions(values, values[:, 0], np.full(len(values), np.nan))

    def find_interval(
        self, predicted: np.ndarray, calibration: Calibration
    ) -> tuple[np.ndarray, np.ndarray]:
        middle = self._stabilise(predicted)
        margins = calibration.margins_at(middle)
        low, high = (self._destabilise(middle + sign * margins) for sign in (-1, 1))
        return calibration.limit(low), np.maximum(calibration.limit(high), predicted)

    def evidence(self, logits: Tensor, chosen: Any) -> Tensor:
        return self._to_quantity(logits)[0]

    def _measure_labels(self, training: Any) -> LabelStatistics:
        values = training.values
        return LabelStatistics(centre=float(values.mean()), spread=float(values.std()))

    def _targets(self, labels: Any) -> np.ndarray:
        statistics = self.statistics
        return ((labels.matrix() - statistics.centre) / statistics.spread).astype(np.float32)

    def _compute_losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        return (logits - targets) ** 2

    def _epoch_metrics(self, logits: Tensor) -> list[Tensor]:
        power = 2 if self.primary_metric == "rmse" else 1
        parts = [self._part_targets(logits.device, part) for part in PARTS]
        misses = [self._measure_misses(logits[rows], targets) for rows, targets, _ in parts]
        sums = torch.stack([each.abs().pow(power).sum() for each in misses])
        counts = torch.stack([known.double().sum() for _, _, known in parts])
        return [self._ratios(sums, counts) ** (1 / power)]

    def _measure_misses(self, logits: Tensor, targets: Tensor) -> Tensor:
        """In the label's units."""
        return (self.probabilities(logits) - targets).double() * self.statistics.spread

    def _to_quantity(self, calibrated: Tensor) -> Tensor:
        return calibrated

    def _stabilise(self, values: np.ndarray) -> np.ndarray:
        """To a scale on which errors are about alike for small values and for large ones."""
        return values

    def _destabilise(self, values: np.ndarray) -> np.ndarray:
        return values

    def _find_limits(self, values: np.ndarray) -> tuple[float | None, float | None]:
        """The range that the label can have: its sign, a share's 1, and extremes that recur."""
        low, high = float(values.min()), float(values.max())
        heap = max(HEAPED * len(values), 5)
        least = 0.0 if low >= 0 else None
        most = 0.0 if high <= 0 else 1.0 if low >= 0 and 0.5 < high <= 1 else None
        if np.count_nonzero(values == low) >= heap:
            least = low
        if np.count_nonzero(values == high) >= heap:
            most = high
        return least, most


class MedianRegression(Regression):
    """By the absolute error, which a few huge values don't rule."""

    name = "absolute"
    meaning = "Predictions are medians, so their sum is too low where large values are rare."
    epoch_metrics = ("mae",)

    def errors(self, truth: Any, predictions: Predictions) -> np.ndarray:
        return np.abs(predictions.chosen - truth.values)

    def _compute_losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        return (logits - targets).abs()


class _Exponential(Regression):
    """Its logits are about logarithms. A few large rows would rule a score in the label's units."""

    goes_by_loss = True

    def _find_limits(self, values: np.ndarray) -> tuple[float | None, float | None]:
        least, most = super()._find_limits(values)
        reach = HEADROOM * float(np.abs(values).max())
        return -reach if least is None else least, reach if most is None else most


class LogRegression(_Exponential):
    """By the squared error of ``asinh(y / offset)``: a logarithm that takes 0 and less too."""

    name = "logarithm"
    meaning = (
        "The label is skewed, so its logarithm is learned. Predictions are typical values, and "
        "their sum is too low for a total; for that, pass --loss tweedie."
    )
    epoch_metrics = ("mae",)

    def errors(self, truth: Any, predictions: Predictions) -> np.ndarray:
        return (self._stabilise(predictions.chosen) - self._stabilise(truth.values)) ** 2

    def _measure_labels(self, training: Any) -> LabelStatistics:
        offset = _choose_offset(training.values)
        logs = np.arcsinh(training.values / offset)
        return LabelStatistics(centre=float(logs.mean()), spread=float(logs.std()), offset=offset)

    def _targets(self, labels: Any) -> np.ndarray:
        return super()._targets(replace(labels, values=self._stabilise(labels.values)))

    def _measure_misses(self, logits: Tensor, targets: Tensor) -> Tensor:
        spread, centre = self.statistics.spread, self.statistics.centre
        said, true = (self._to_quantity(z.double() * spread + centre) for z in (logits, targets))
        return said - true

    def _to_quantity(self, calibrated: Tensor) -> Tensor:
        reach = self.statistics.centre + MOST_EXPONENT
        return calibrated.clamp(-abs(reach), abs(reach)).sinh() * self.statistics.offset

    def _stabilise(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh(values / self.statistics.offset)

    def _destabilise(self, values: np.ndarray) -> np.ndarray:
        return self._to_quantity(torch.from_numpy(values)).numpy()


class PoissonRegression(_Exponential):
    """By the deviance, where the variance grows as the mean does. The logit is a mean's log."""

    name = "poisson"
    meaning = "The label is learned as a count. Predictions are means, and can be added up."

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.clamp(-MOST_EXPONENT, MOST_EXPONENT).exp()

    def logits(self, probabilities: Tensor) -> Tensor:
        return probabilities.clamp(min=1e-3).log()

    @property
    def default_calibration(self) -> Calibration:
        return Calibration(1.0, float(np.log(self.statistics.spread)))

    def errors(self, truth: Any, predictions: Predictions) -> np.ndarray:
        pair = predictions.chosen, truth.values
        said, true = (torch.from_numpy(each / self.statistics.spread) for each in pair)
        return self._compute_losses(said.clamp(min=1e-9).log(), true).numpy()

    def _measure_labels(self, training: Any) -> LabelStatistics:
        if training.values.min() < 0:
            raise InputError(
                f"--loss {self.name} is for a label that is never negative, but "
                f"{quote(training.names[0])} has {training.values.min():g}.\nLeave out --loss."
            )
        return LabelStatistics(spread=float(training.values.mean()))

    def _compute_losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        return self.probabilities(logits) - targets * (1 + logits) + targets.xlogy(targets)

    def _to_quantity(self, calibrated: Tensor) -> Tensor:
        unit = self.statistics.spread
        return self.probabilities(calibrated - np.log(unit)) * unit

    def _stabilise(self, values: np.ndarray) -> np.ndarray:
        return np.sqrt(values.clip(0))

    def _destabilise(self, values: np.ndarray) -> np.ndarray:
        return values.clip(0) ** 2


class TweedieRegression(PoissonRegression):
    """Where the variance grows as the mean to the power 1.5: amounts that are often 0."""

    name = "tweedie"
    meaning = "The label is learned by Tweedie's loss. Predictions are means, and can be added up."

    def _compute_losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        root = self.probabilities(logits / 2)
        return 2 * (root - targets.sqrt()) ** 2 / root


LOSSES: dict[str, type[Regression]] = {
    kind.name: kind
    for kind in (Regression, MedianRegression, LogRegression, PoissonRegression, TweedieRegression)
}


def choose_loss(values: np.ndarray, prefers_medians: bool) -> Loss:
    """From the training rows' values."""
    commonest = np.unique(values, return_counts=True)[1].max() / len(values)
    if prefers_medians and commonest < 0.5:  # Where most are 0, so would most medians be.
        return "absolute"
    if len(values) < FEWEST:
        return "squared"
    skewness = _measure_skewness(values)
    is_whole = bool((values == values.round()).all())
    are_counts = is_whole and 0 <= values.min() <= 1 and values.var() <= DISPERSED * values.mean()
    if values.min() == 0 and np.mean(values == 0) >= MANY_ZEROS and skewness > SKEWED_COUNTS:
        return "poisson" if are_counts else "tweedie"
    if are_counts and skewness > SKEWED_COUNTS:
        return "poisson"
    if abs(skewness) < SKEWED:
        return "squared"
    logs = np.arcsinh(values / _choose_offset(values))
    return "logarithm" if abs(_measure_skewness(logs)) < abs(skewness) / 2 else "squared"


def _choose_offset(values: np.ndarray) -> float:
    """Below it, the logarithm turns into a straight line, which must join 0 to the rest."""
    sizes = np.abs(values[values != 0])
    has_one_sign = values.min() > 0 or values.max() < 0
    return float(np.quantile(sizes, 0.01) / 4 if has_one_sign else np.quantile(sizes, 0.1))


def _measure_skewness(values: np.ndarray) -> float:
    return float((((values - values.mean()) / values.std()) ** 3).mean())
