"""What turns a network's logits into predictions. It is fitted on the validation rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

POWERS = 0.0, -2.0, -4.0, 2.0, 4.0  # Of two: the scales from which the search starts.
COVERAGE = 0.9
FEW = 200
CLEAR_GROWTH = 2.5  # Standard errors.
LEAST_MARGIN = 0.1  # As a share of the usual one.


@dataclass(frozen=True)
class Calibration:
    """``logits * scale + shift`` are calibrated logits."""

    scale: float = 1.0
    shift: list[float] | float = 0.0
    # A class is chosen by its probability over its share of the training rows to this power.
    rare_boost: float = 0.0
    threshold: float | None = None  # The probability from which the positive class is chosen.
    # A quantity is within the margin of a prediction at the pivot, by `COVERAGE`. For each unit
    # beyond the pivot, the margin grows by a share of itself.
    margin: float | None = None
    pivot: float = 0.0
    growth: float = 0.0
    # The range that a quantity can have.
    least: float | None = None
    most: float | None = None

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        return logits * np.float64(self.scale) + np.asarray(self.shift)

    def margins_at(self, predicted: np.ndarray) -> np.ndarray:
        assert self.margin is not None
        return self.margin * (1 + self.growth * (predicted - self.pivot)).clip(LEAST_MARGIN)

    def limit(self, values: np.ndarray) -> np.ndarray:
        """What has overflowed stays so, to be noticed."""
        least = -np.inf if self.least is None else self.least
        most = np.inf if self.most is None else self.most
        return np.where(np.isfinite(values), values.clip(least, most), values)


def fit_scale_and_shift(
    logits: np.ndarray, truth: np.ndarray, probabilities: Callable[[Tensor], Tensor], shifted: bool
) -> Calibration:
    """The scale with the least squared error, and perhaps shifts. ``truth`` may have NaN.

    Cross-entropy would let a few wrong labels make every prediction too modest.
    """
    z = torch.from_numpy(logits).double()
    known = torch.from_numpy(~np.isnan(truth))
    # As in Platt's scaling, one row's worth of doubt keeps a flawless validation from certainty.
    doubt = 1 / (len(z) + 1)
    uniform = probabilities(torch.zeros_like(z))
    wanted = torch.from_numpy(np.nan_to_num(truth)).double() * (1 - doubt) + doubt * uniform
    shift = torch.zeros_like(z[0])
    tried: dict[float, tuple[float, Calibration]] = {}
    newton_steps = 10 if shifted else 0  # Damped ones, towards each class's true share.

    def error(power: float) -> float:
        if power not in tried:
            scaled = z * 2**power
            for _ in range(newton_steps):
                found = probabilities(scaled + shift)
                gradient = ((found - wanted) * known).sum(0) + 0.1 * shift
                curvature = (found * (1 - found) * known).sum(0) + 0.1
                shift.sub_((0.5 * gradient / curvature).clamp(-1, 1))
            squares = ((probabilities(scaled + shift) - wanted) * known).square().sum().item()
            tried[power] = squares, Calibration(2.0**power, shift.tolist() if shifted else 0.0)
        return tried[power][0]

    best = min(POWERS, key=error)
    for step in 0.5 ** np.arange(6):
        best = min(best, best - float(step), best + float(step), key=error)
    if best > 0 and len(z) < FEW and ((probabilities(z) > 0.5) == (wanted > 0.5))[known].all():
        best = 0.0  # A few rows without a mistake are no reason to be surer than the network is.
    return tried[best][1]


def fit_margin(calibration: Calibration, said: np.ndarray, truth: np.ndarray) -> Calibration:
    """A conformal one, which follows the prediction where the errors clearly do."""
    errors, count = np.abs(said - truth), len(said)
    calibration = replace(calibration, margin=1.0, pivot=float(said.mean()))
    away = said - calibration.pivot
    terms = away * (errors - errors.mean())
    if count >= 30 and abs(terms.mean()) > CLEAR_GROWTH * terms.std() / np.sqrt(count) > 0:
        calibration = replace(calibration, growth=float(terms.mean() / away.var() / errors.mean()))
    share = min(np.ceil(COVERAGE * (count + 1)) / count, 1)
    margin = np.quantile(errors / calibration.margins_at(said), share, method="inverted_cdf")
    return replace(calibration, margin=float(margin))
