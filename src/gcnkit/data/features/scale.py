"""Bringing a quantity to a size that a network can learn from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

HEAVY_TAILS = 10  # A kurtosis. That of normal values is 3, and that of exponential ones 9.
FAR = 5  # Past this many deviations, a value counts only by its logarithm.


@dataclass(frozen=True)
class Scale:
    """``(v - centre) / spread``, where v is the value or else ``asinh((value - origin) / unit)``.

    A blank becomes 0. That is the mean, or in a sparse column the usual value.
    """

    centre: float = 0.0
    spread: float = 1.0
    origin: float = 0.0
    unit: float | None = None

    def __call__(self, values: np.ndarray) -> np.ndarray:
        tamed = values if self.unit is None else _tame(values, self.origin, self.unit)
        z = np.nan_to_num((tamed - self.centre) / self.spread)
        far = np.abs(z) > FAR
        z[far] = np.sign(z[far]) * (FAR + np.log1p(np.abs(z[far]) - FAR))
        return z.astype(np.float32)


def fit_scale(values: np.ndarray, train: np.ndarray) -> Scale:
    """From the training rows, unless those are all alike."""
    filled = _drop_blanks(values)
    if ((filled == 0) | (filled == 1)).all():
        return Scale()
    sample = _drop_blanks(values[train])
    if not len(sample) or not np.ptp(sample):
        sample = filled
    is_sparse = 2 * int(np.count_nonzero(sample)) < len(sample)
    if is_sparse:
        sample = sample[sample != 0]
    origin, unit = 0.0, None
    if _measure_kurtosis(sample) > HEAVY_TAILS:
        origin, unit = _choose_taming(sample, is_sparse)
        sample = _tame(sample, origin, unit)
    centre = 0.0 if is_sparse else float(sample.mean())  # Zeros stay zeros, to stay sparse.
    spread = float(np.sqrt(np.mean((sample - centre) ** 2)))
    return Scale(centre, spread or 1.0, origin, unit)


def _drop_blanks(values: np.ndarray) -> np.ndarray:
    return values[~np.isnan(values)]


def _tame(values: np.ndarray, origin: float, unit: float) -> np.ndarray:
    return np.arcsinh((values - origin) / unit)


def _choose_taming(sample: np.ndarray, is_sparse: bool) -> tuple[float, float]:
    """The origin and the unit that leave the lightest tails.

    About 0, taming is a logarithm, which suits amounts. About the median, it suits outliers.
    """
    choices = [(0.0, _measure_size(sample, 0.1))]
    if not is_sparse:
        median = float(np.median(sample))
        choices.append((median, _measure_size(sample - median, 0.5)))
    return min(choices, key=lambda choice: _measure_kurtosis(_tame(sample, *choice)))


def _measure_size(values: np.ndarray, quantile: float) -> float:
    return max(float(np.quantile(np.abs(values[values != 0]), quantile)), 1e-100)


def _measure_kurtosis(values: np.ndarray) -> float:
    deviations = values - values.mean()
    squares = (deviations / (np.abs(deviations).max() or 1)) ** 2
    return float(np.mean(squares**2) / np.mean(squares) ** 2) if squares.any() else 0.0
