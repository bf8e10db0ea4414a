"""The task of giving each node one class: its loss and its scores."""

import numpy as np
from torch import Tensor

from gcnkit import ops
from gcnkit.data.split import PARTS

Scores = dict[str, float]


class Classification:
    """Nodes without a label, or outside the split, are in no loss and no score."""

    name = "classify"

    def __init__(self, labels: np.ndarray, split: np.ndarray) -> None:
        self.labels, self.split = labels.astype(np.int64), split
        self.rows = {p: np.flatnonzero((split == k) & (labels >= 0)) for k, p in enumerate(PARTS)}
        self._targets = {part: self.labels[rows] for part, rows in self.rows.items()}
        self._masked = {p: np.where(split == k, self.labels, -1) for k, p in enumerate(PARTS[:2])}

    def reordered(self, order: np.ndarray) -> "Classification":
        return Classification(self.labels[order], self.split[order])

    def loss(self, logits: Tensor, part: str = "train") -> Tensor:
        return ops.cross_entropy(logits, self._masked[part])

    def quick_scores(self, logits: Tensor) -> dict[str, Scores]:
        """Each part's accuracy, which is cheap enough for every epoch."""
        right = logits.numpy().argmax(axis=1) == self.labels
        return {
            part: {"accuracy": float(right[rows].mean())} if len(rows) else {}
            for part, rows in self.rows.items()
        }

    def merit(self, logits: Tensor, scores: dict[str, Scores]) -> tuple[float, float]:
        """Higher is better: validation accuracy, and between equals the lower validation loss."""
        return scores["valid"]["accuracy"], -self.loss(logits, "valid").item()

    def full_scores(self, probabilities: np.ndarray) -> dict[str, Scores]:
        return {p: _scores(self._targets[p], probabilities[rows]) for p, rows in self.rows.items()}

    def baselines(self) -> dict[str, Scores]:
        """Test scores to beat: always answering with the commonest training class."""
        counts = np.bincount(self._targets["train"], minlength=self.labels.max() + 1)
        test = self._targets["test"]
        return {"majority": _scores(test, np.broadcast_to(counts, (len(test), len(counts))))}


def _scores(truth: np.ndarray, probabilities: np.ndarray) -> Scores:
    # Imported late: scikit-learn takes a second and 100 MiB, and only training ends with scores.
    from sklearn.metrics import f1_score, roc_auc_score

    if not len(truth):
        return {}
    predicted = probabilities.argmax(axis=1)
    scores = {
        "accuracy": float(np.mean(predicted == truth)),
        "macro_f1": float(f1_score(truth, predicted, average="macro", zero_division=0)),
    }
    if probabilities.shape[1] == 2 and np.ptp(truth):
        scores["roc_auc"] = float(roc_auc_score(truth, probabilities[:, 1]))
    return scores
