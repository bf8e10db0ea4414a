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
    "recall_at_10": "recall at 10",
    "mrr": "MRR",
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
HITS, TOP = 20, 10
# A link counts for each end that it is ranked from, by its share of that node's held-out links. Its
# fields are those shares' sum, and the sum of each times a hit in the top ten, and times 1 / rank.
RANKS = np.dtype([("weight", float), ("recall_at_10", float), ("mrr", float)])


@dataclass(frozen=True, eq=False)
class Predictions:
    """For each row, a column of ``values`` for each of the labels' names, and what is predicted.

    Values are probabilities, or the quantity. ``chosen`` is a class's number, flags, or that.
    """

    values: np.ndarray
    chosen: np.ndarray
    confidence: np.ndarray
    positive: int = 1  # The class or flag that is sought.
    ranks: np.ndarray | None = None  # Of links among all candidates, in the form of `RANKS`.

    def take(self, rows: np.ndarray) -> Predictions:
        ranks = None if self.ranks is None else self.ranks[rows]
        own = self.values[rows], self.chosen[rows], self.confidence[rows]
        return Predictions(*own, self.positive, ranks)

    @staticmethod
    def concatenate(parts: list[Predictions]) -> Predictions:
        ranks = [part.ranks for part in parts if part.ranks is not None]
        return Predictions(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.chosen for part in parts]),
            np.concatenate([part.confidence for part in parts]),
            parts[0].positive,
            np.concatenate(ranks) if len(ranks) == len(parts) else None,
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
        found = _rank_scores(predictions.ranks) | found
    else:
        found = {"accuracy": np.nanmean(rightness(truth, predictions.chosen))}
        found["macro_f1"] = macro_f1(truth, predictions.chosen)
        if only in (None, "roc_auc", "average_precision"):
            found |= _order_scores(truth, predictions)
    return {k: float(v) for k, v in found.items() if np.isfinite(v) and only in (None, k)}


def hits_rank(non_edges: int) -> int:
    """The K of Hits@K: the share of links that score above the K-th best non-edge."""
    return min(HITS, -(-non_edges // 10))


def _link_scores(links: np.ndarray, others: np.ndarray) -> dict[str, Any]:
    """From the sorted scores of the pairs with an edge, and of those without."""
    if not len(links) or not len(others):
        return {}
    return {
        "roc_auc": _area(links, others),
        "average_precision": _average_precision(links, others),
        "hits_at_k": np.mean(links > others[-hits_rank(len(others))]),
    }


def _rank_scores(ranks: np.ndarray | None) -> dict[str, Any]:
    if ranks is None or not (total := ranks["weight"].sum()):
        return {}
    return {key: ranks[key].sum() / total for key in ("recall_at_10", "mrr")}


def _order_scores(truth: Classes | Flags, predictions: Predictions) -> dict[str, Any]:
    """Means over the classes or flags; of two classes, those of the one that is sought."""
    columns = zip(predictions.values.T.copy(), truth.matrix().T.copy(), strict=True)
    is_binary = isinstance(truth, Classes) and len(truth.names) == 2
    areas, precisions = [], []
    for column, (values, held) in enumerate(columns):
        if 1 in held and 0 in held and (column == predictions.positive or not is_binary):
            sides = np.sort(values[held == 1]), np.sort(values[held == 0])
            areas.append(_area(*sides))
            precisions.append(_average_precision(*sides))
    return {"roc_auc": np.mean(areas), "average_precision": np.mean(precisions)} if areas else {}


def _average_precision(positives: np.ndarray, negatives: np.ndarray) -> float:
    """From sorted scores."""
    found, false = (len(some) - some.searchsorted(positives) for some in (positives, negatives))
    return float(np.mean(found / (found + false)))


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
        areas = [
            _area(np.sort(r[t == 1]), np.sort(r[t == 0])) for r, t in rows if 1 in t and 0 in t
        ]
        return ranks.new_tensor(np.mean(areas) if areas else np.nan, dtype=torch.float64)
    negatives = ranks.masked_fill(truth != 0, torch.inf).sort().values
    positive = truth == 1
    below = sum(torch.searchsorted(negatives, ranks, right=ties) for ties in (False, True))
    pairs = positive.sum(1) * (truth == 0).sum(1)
    return (torch.where(positive, below, 0).sum(1).double() / (2 * pairs)).nanmean()


def _area(positives: np.ndarray, negatives: np.ndarray) -> float:
    """From sorted scores."""
    below = negatives.searchsorted(positives, "left") + negatives.searchsorted(positives, "right")
    return below.mean() / (2 * len(negatives))


def squared_errors(truth: Labels, predictions: Predictions) -> np.ndarray:
    """Of each row. For probabilities this is Brier's score, which is less noisy than accuracy."""
    return np.nansum((predictions.values - truth.matrix()).astype(np.float64) ** 2, axis=1)
