"""A model's predictions, and how well they match the labels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnkit.data.records.labels import Classes, Flags, Labels, Links, Quantities

Scores = dict[str, float]

NAMES = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "hits_at_k": "Hits@K",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
}
ERRORS = "rmse", "mae"  # Of these, less is better.
HITS = 20


@dataclass(frozen=True, eq=False)
class Predictions:
    """For each row, a column of ``values`` for each of the labels' names, and what is predicted.

    Values are probabilities, or the quantity. ``chosen`` is a class's number, flags, or that.
    """

    values: np.ndarray
    chosen: np.ndarray
    confidence: np.ndarray

    def take(self, rows: np.ndarray) -> Predictions:
        return Predictions(self.values[rows], self.chosen[rows], self.confidence[rows])

    @staticmethod
    def concatenate(parts: list[Predictions]) -> Predictions:
        return Predictions(
            *map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True))
        )


def orient_score(key: str, score: float) -> float:
    """So that more is better."""
    return -score if key in ERRORS else score


def scores(truth: Labels, predictions: Predictions, only: str | None = None) -> Scores:
    """All scores or ``only`` one, of labelled rows. One that they leave undefined is left out."""
    if not len(predictions.chosen):
        return {}
    if isinstance(truth, Quantities):
        errors = predictions.chosen - truth.values
        varied = np.ptp(truth.values) > 0
        found = {"rmse": np.sqrt(np.mean(errors**2)), "mae": np.mean(np.abs(errors))}
        found["r2"] = 1 - np.mean(errors**2) / truth.values.var() if varied else np.nan
    elif isinstance(truth, Links):
        found = _link_scores(*(np.sort(predictions.values[truth.values == k]) for k in (1, 0)))
    else:
        found = {"accuracy": np.nanmean(rightness(truth, predictions.chosen))}
        found["macro_f1"] = macro_f1(truth, predictions.chosen)
        if only in (None, "roc_auc"):
            first = 1 if isinstance(truth, Classes) and len(truth.names) == 2 else 0
            columns = (a.T[first:].copy() for a in (predictions.values, truth.matrix()))
            found["roc_auc"] = roc_auc(*map(torch.from_numpy, columns)).item()
    return {k: float(v) for k, v in found.items() if np.isfinite(v) and only in (None, k)}


def hits_rank(non_edges: int) -> int:
    """The K of Hits@K: the share of links that score above the K-th best non-edge."""
    return min(HITS, -(-non_edges // 10))


def _link_scores(links: np.ndarray, others: np.ndarray) -> dict[str, Any]:
    """From the sorted scores of the pairs with an edge, and of those without."""
    if not len(links) or not len(others):
        return {}
    found, false = (len(some) - some.searchsorted(links) for some in (links, others))
    return {
        "roc_auc": _area(links, others),
        "average_precision": np.mean(found / (found + false)),
        "hits_at_k": np.mean(links > others[-hits_rank(len(others))]),
    }


def rightness(truth: Classes | Flags, chosen: np.ndarray) -> np.ndarray:
    """1 where a prediction is right, or else 0. Flags count one by one, and a blank is NaN."""
    if isinstance(truth, Classes):
        return (chosen == truth.codes).astype(float)
    return np.where(truth.values < 0, np.nan, chosen == truth.values)


def tallies(truth: Classes | Flags, chosen: np.ndarray) -> list[np.ndarray]:
    """For each class or flag: its rows, the rows that it is predicted for, and those of both."""
    if isinstance(truth, Classes):
        found = truth.codes, chosen, chosen[chosen == truth.codes]
        return [np.bincount(codes, minlength=len(truth.classes)) for codes in found]
    held = truth.values == 1
    said = chosen & (truth.values >= 0)
    return [flags.sum(axis=0) for flags in (held, said, held & said)]


def macro_f1(truth: Classes | Flags, chosen: np.ndarray) -> float:
    held, said, both = tallies(truth, chosen)
    met = held + said > 0
    return float(np.mean(2 * both[met] / (held + said)[met])) if met.any() else np.nan


def roc_auc(ranks: Tensor, truth: Tensor) -> Tensor:
    """The mean over the rows of two (classes, nodes) matrices, where truth has both 0 and 1."""
    if ranks.is_cpu:  # NumPy sorts several times as fast, and needn't keep to fixed shapes.
        rows = zip(ranks.numpy(), truth.numpy(), strict=True)
        areas = [_area(r[t == 1], r[t == 0]) for r, t in rows if 1 in t and 0 in t]
        return ranks.new_tensor(np.mean(areas) if areas else np.nan, dtype=torch.float64)
    negatives = ranks.masked_fill(truth != 0, torch.inf).sort().values
    positive = truth == 1
    below = sum(torch.searchsorted(negatives, ranks, right=ties) for ties in (False, True))
    pairs = positive.sum(1) * (truth == 0).sum(1)
    return (torch.where(positive, below, 0).sum(1).double() / (2 * pairs)).nanmean()


def _area(positives: np.ndarray, negatives: np.ndarray) -> float:
    positives = np.sort(positives)
    negatives = np.sort(negatives)
    below = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return below.mean() / (2 * len(negatives))


def squared_errors(truth: Labels, predictions: Predictions) -> np.ndarray:
    """Of each row. For probabilities this is Brier's score, which is less noisy than accuracy."""
    return np.nansum((predictions.values - truth.matrix()).astype(np.float64) ** 2, axis=1)
