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
        tamed = values if self.unit is None else np.arcsinh((values - self.origin) / self.unit)
        z = np.nan_to_num((tamed - self.centre) / self.spread)
        far = np.abs(z) > FAR
        z[far] = np.sign(z[far]) * (FAR + np.log1p(np.abs(z[far]) - FAR))
        return z.astype(np.float32)


def fit_scale(values: np.ndarray, train: np.ndarray) -> Scale:
    """From the training rows, unless those are all alike."""
    filled, sample = (v[~np.isnan(v)] for v in (values, values[train]))
    if ((filled == 0) | (filled == 1)).all():
        return Scale()
    sample = sample if len(sample) and np.ptp(sample) else filled
    sparse = 2 * np.count_nonzero(sample) < len(sample)
    sample = sample[sample != 0] if sparse else sample
    origin, unit = 0.0, None
    if _kurtosis(sample) > HEAVY_TAILS:
        # About 0, this is a logarithm, which suits amounts. About the median, it suits outliers.
        median = float(np.median(sample))
        choices = [(0.0, _size(sample, 0.1)), (median, _size(sample - median, 0.5))][: 2 - sparse]
        origin, unit = min(choices, key=lambda c: _kurtosis(np.arcsinh((sample - c[0]) / c[1])))
        sample = np.arcsinh((sample - origin) / unit)
    centre = 0.0 if sparse else float(sample.mean())  # Zeros stay zeros, to stay sparse.
    return Scale(centre, float(np.sqrt(np.mean((sample - centre) ** 2))) or 1.0, origin, unit)


def _size(values: np.ndarray, quantile: float) -> float:
    return max(float(np.quantile(np.abs(values[values != 0]), quantile)), 1e-100)


def _kurtosis(values: np.ndarray) -> float:
    deviations = values - values.mean()
    squares = (deviations / (np.abs(deviations).max() or 1)) ** 2
    return float(np.mean(squares**2) / np.mean(squares) ** 2) if squares.any() else 0.0
