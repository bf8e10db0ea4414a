"""How far to believe a score: intervals, calibration, recall, and the gain over each baseline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gcnkit.data.records.labels import Classes, Labels, Links, Quantities
from gcnkit.metrics.scores import (
    ERRORS,
    Predictions,
    Scores,
    hits_rank,
    orient_score,
    rightness,
    scores,
    tallies,
)

RESAMPLES = 200
RESAMPLED_CELLS = 2**14
Z = 1.96  # Intervals hold 95%.
BINS = 10


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The predictions of the model and of each baseline, for rows that none was trained on."""

    rows: np.ndarray
    predictions: Predictions
    baselines: dict[str, Predictions]

    @staticmethod
    def pool(folds: list[HeldOut]) -> HeldOut:
        names = [name for name in folds[0].baselines if all(name in f.baselines for f in folds)]
        return HeldOut(
            np.concatenate([fold.rows for fold in folds]),
            Predictions.concatenate([fold.predictions for fold in folds]),
            {
                name: Predictions.concatenate([fold.baselines[name] for fold in folds])
                for name in names
            },
        )


def mean_scores(folds: list[Scores]) -> Scores:
    """Each score's mean over the folds that define it."""
    keys = dict.fromkeys(key for fold in folds for key in fold)
    return {key: float(np.mean([fold[key] for fold in folds if key in fold])) for key in keys}


def details(
    truth: Labels, predictions: Predictions, found: Scores, fold_sizes: Sequence[int] = ()
) -> dict[str, Any]:
    """What stands beside the scores ``found``: their intervals, and for classes or flags more.

    With ``fold_sizes`` the rows are those of several folds, and the scores are the folds' means.
    """
    folds = np.split(np.arange(len(predictions.chosen)), np.cumsum(fold_sizes[:-1], dtype=int))
    errors = _resampling_errors(truth, predictions)
    intervals = {}
    for key, score in found.items():
        low, high = score + _middle(errors.get(key, np.zeros(1)))
        intervals[key] = [
            low if key == "r2" else max(low, 0),
            high if key in ERRORS else min(high, 1),
        ]
    if isinstance(truth, Classes):
        intervals["accuracy"] = _wilson(found["accuracy"], len(truth.codes))
    if "hits_at_k" in found:
        linked = truth.matrix()[:, 0] == 1
        rng = np.random.default_rng(0)
        scored = [rows for rows in folds if np.ptp(linked[rows].astype(int))]
        draws = [_resample_hits(linked[rows], predictions.values[rows, 0], rng) for rows in scored]
        intervals["hits_at_k"] = _middle(np.mean(draws, axis=0)).tolist()
    intervals = {
        key: [float(min(low, found[key])), float(max(high, found[key]))]
        for key, (low, high) in intervals.items()
    }
    if isinstance(truth, Quantities):
        return {"interval": intervals}
    if isinstance(truth, Links):
        share = float(np.mean(truth.values == 1))
        return {
            "interval": intervals,
            "link_share": share,
            "k": hits_rank(int((truth.values == 0).sum()) // len(folds)),
        }
    held, taken, both = tallies(truth, predictions.chosen)
    counts, said, right = calibration_bins(truth, predictions)
    return {
        "interval": intervals,
        "recall": {truth.names[k]: float(both[k] / held[k]) for k in np.flatnonzero(held)},
        "calibration_error": float(counts @ np.abs(said - right) / counts.sum()),
        "positive": _describe_positive(truth, predictions.positive, held, taken, both),
    }


def _describe_positive(
    truth: Labels, positive: int, held: np.ndarray, taken: np.ndarray, both: np.ndarray
) -> dict[str, Any]:
    counts = {"precision": int(taken[positive]), "recall": int(held[positive])}
    shares = {key: float(both[positive] / count) for key, count in counts.items() if count}
    intervals = {key: list(map(float, _wilson(s, counts[key]))) for key, s in shares.items()}
    return {"class": truth.names[positive], **shares, "interval": intervals}


def gain_intervals(
    truth: Labels, predictions: Predictions, baselines: dict[str, Predictions], key: str
) -> dict[str, list[float]]:
    """Of how much better the predictions score than each baseline's, on the same rows."""

    def resample_score(some: Predictions) -> np.ndarray:
        return _resampling_errors(truth, some, key)[key] + scores(truth, some, key)[key]

    mine = resample_score(predictions)
    return {
        name: _middle(orient_score(key, 1) * (mine - resample_score(baseline))).tolist()
        for name, baseline in baselines.items()
        if scores(truth, baseline, key)
    }


def calibration_bins(
    truth: Any, predictions: Predictions
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each tenth of confidence that occurs: its predictions, their confidence and accuracy."""
    right = rightness(truth, predictions.chosen)
    said = predictions.confidence
    if right.ndim == 2:
        said = np.where(predictions.chosen, predictions.values, 1 - predictions.values)
    said = said[~np.isnan(right)]
    right = right[~np.isnan(right)]
    bins = np.minimum(said * BINS, BINS - 1).astype(int)
    counts, *sums = (np.bincount(bins, weights) for weights in (None, said, right))
    met = counts > 0
    return counts[met], sums[0][met] / counts[met], sums[1][met] / counts[met]


def _resampling_errors(
    truth: Labels, predictions: Predictions, only: str | None = None
) -> dict[str, np.ndarray]:
    """How far each score moves in the bootstrap. The draws depend on the sizes alone, so they pair.

    Of many rows, fewer are drawn, and the moves about their mean are scaled down to match.
    """
    count = len(predictions.chosen)
    rng = np.random.default_rng(0)
    size = min(count, max(RESAMPLED_CELLS // len(truth.names), 1000))
    draws = (rng.integers(count, size=size) for _ in range(RESAMPLES))
    found = [scores(truth.take(rows), predictions.take(rows), only) for rows in draws]
    return {
        key: (np.array([one.get(key, np.nan) for one in found]) - mean) * np.sqrt(size / count)
        for key, mean in mean_scores(found).items()
    }


def _resample_hits(linked: np.ndarray, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Hits@K hangs on one non-edge. Among resampled ones, its rank here is a gamma variable."""
    links = np.sort(values[linked])
    others = np.sort(values[~linked])
    ranks = np.ceil(rng.gamma(hits_rank(len(others)), size=10 * RESAMPLES)).clip(1, len(others))
    hit_rates = 1 - links.searchsorted(others[-ranks.astype(int)], "right") / len(links)
    return rng.binomial(len(links), hit_rates) / len(links)


def _middle(values: np.ndarray) -> np.ndarray:
    values = values[~np.isnan(values)]
    return np.quantile(values, [0.025, 0.975]) if len(values) else np.zeros(2)


def _wilson(share: float, count: int) -> list[float]:
    """Unlike the bootstrap's, this interval doesn't vanish when every prediction is right."""
    pull = Z**2 / count
    half = np.sqrt(pull * (share * (1 - share) + pull / 4))
    return [
        min((share + pull / 2 - half) / (1 + pull), share),
        max((share + pull / 2 + half) / (1 + pull), share),
    ]
