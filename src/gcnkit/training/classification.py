"""The task of giving each node one class: its loss and its scores."""

import numpy as np
import torch
from torch import Tensor

from gcnkit import ops
from gcnkit.data.split import PARTS
from gcnkit.kernels.resident import resident

Scores = dict[str, float]


class Classification:
    """Nodes without a label, or outside the split, are in no loss and no score."""

    name = "classify"

    def __init__(self, labels: np.ndarray, split: np.ndarray) -> None:
        self.labels, self.split = labels.astype(np.int64), split
        self.rows = {p: np.flatnonzero((split == k) & (labels >= 0)) for k, p in enumerate(PARTS)}
        self._targets = {part: self.labels[rows] for part, rows in self.rows.items()}

    def reordered(self, order: np.ndarray) -> "Classification":
        return Classification(self.labels[order], self.split[order])

    def loss(self, logits: Tensor, part: str = "train") -> Tensor:
        return ops.cross_entropy(logits, self._masked(logits.device)[PARTS.index(part)])

    def figures(self, logits: Tensor) -> Tensor:
        """All that an epoch's scores need, as one tensor, so that a GPU is waited for once."""
        right = (ops.best_columns(logits) == self._masked(logits.device)).sum(1)
        return torch.cat([right.double(), self.loss(logits, "valid").double()[None]])

    def quick_scores(self, figures: list[float]) -> tuple[dict[str, Scores], tuple[float, float]]:
        """Each part's accuracy, and the merit: validation accuracy, and then a low loss."""
        scores = {
            part: {"accuracy": right / len(rows)} if len(rows) else {}
            for (part, rows), right in zip(self.rows.items(), figures, strict=False)
        }
        return scores, (scores["valid"]["accuracy"], -figures[-1])

    @resident
    def _masked(self, device: torch.device) -> Tensor:
        """For each part, the labels with -1 outside it."""
        inside = self.split == np.arange(len(PARTS))[:, None]
        return torch.from_numpy(np.where(inside, self.labels, -1)).to(device)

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
