"""What every objective offers."""

import math
from abc import ABC, abstractmethod
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from gcnkit.data.records.labels import Classes
from gcnkit.data.splits.parts import NO_PART, PARTS
from gcnkit.kernels.resident import resident
from gcnkit.metrics.calibration import Calibration
from gcnkit.metrics.scores import Predictions, Scores, orient_score, scores, squared_errors
from gcnkit.runtime.process_group import SINGLE_PROCESS, ProcessGroup


@dataclass(frozen=True, kw_only=True)
class LabelStatistics:
    """All that an objective keeps of the training labels."""

    prior: list[float] = field(default_factory=list)  # The mean target.
    positive: int = 0  # The class or flag that is sought.
    # Of a quantity, or of the logarithm that `offset` shapes.
    centre: float = 0.0
    spread: float = 1.0
    offset: float = 1.0


class Objective(ABC):
    """Examples without a label, or outside the split, are in no loss and no score.

    A network's logits become *probabilities*, which can be averaged, and are learned to match
    *targets*. For a quantity, both are the value on a standard scale.
    """

    name: ClassVar[str]  # Stored models hold it.
    goes_by_loss: ClassVar[bool] = False  # The best epoch has the least loss, whatever its score.
    # With several processes, losses and scores are over all their rows.
    processes: ProcessGroup = SINGLE_PROCESS

    def __init__(
        self, labels: Any, split: np.ndarray, statistics: LabelStatistics | None = None
    ) -> None:
        self.labels = labels
        self.split = np.where(labels.known, split, NO_PART)
        self.rows = {part: np.flatnonzero(self.split == k) for k, part in enumerate(PARTS)}
        self.width = (isinstance(labels, Classes) and labels.learned) or len(labels.names)
        self.statistics = statistics or self._measure_labels(self.truth("train"))
        if statistics is None:
            self._add_prior()

    def take(self, rows: np.ndarray) -> Self:
        """The objective on these rows alone, with the same prior and units."""
        return self.on(self.labels.take(rows), self.split[rows])

    def on(self, labels: Any, split: np.ndarray | None) -> Self:
        """Likewise, on other rows."""
        assert split is not None
        return type(self)(labels, split, self.statistics)

    def find_threshold(self, calibration: Calibration) -> float | None:
        """The probability from which the positive class is predicted, if it is not the usual."""
        return calibration.threshold

    def with_positive(self, positive: int) -> Self:
        return type(self)(self.labels, self.split, replace(self.statistics, positive=positive))

    @property
    def positive(self) -> int:
        return self.statistics.positive

    def with_epoch_metrics(self, names: tuple[str, ...]) -> Self:
        """For a shard, which must go by the scores that all the rows have decided on."""
        objective = copy(self)
        vars(objective)["epoch_metrics"] = names
        return objective

    def truth(self, part: str) -> Any:
        return self.labels.take(self.rows[part])

    @property
    def held_part(self) -> str:
        """The part that a model is judged by: the test part, or for want of one validation."""
        return "test" if len(self.rows["test"]) else "valid"

    def part_scores(self, predictions: Predictions) -> dict[str, Scores]:
        """From the predictions for every example."""
        return {p: scores(self.truth(p), predictions.take(rows)) for p, rows in self.rows.items()}

    def errors(self, truth: Any, predictions: Predictions) -> np.ndarray:
        """Of each row. Trials are compared by their mean."""
        return squared_errors(truth, predictions)

    def targets(self, rows: np.ndarray) -> np.ndarray:
        """Of labelled rows, in float32. A blank flag is NaN."""
        return self._targets(self.labels.take(rows))

    def _targets(self, labels: Any) -> np.ndarray:
        return labels.matrix()[:, : self.width]

    @cached_property
    def prior(self) -> np.ndarray:
        """The mean target of the training rows."""
        return np.array(self.statistics.prior, np.float32)

    @property
    def prior_logits(self) -> np.ndarray:
        return self.logits(torch.from_numpy(self.prior)).numpy()

    def _measure_labels(self, training: Any) -> LabelStatistics:
        """What `_targets` needs."""
        return LabelStatistics()

    def _add_prior(self) -> None:
        """The rarest class is the one that is sought; of equals, the last."""
        sums = np.zeros(self.width)
        counts = np.zeros(self.width)
        for rows in self._blocks(self.rows["train"]):
            targets = self.targets(rows)
            sums += np.nansum(targets, axis=0, dtype=np.float64)
            counts += np.count_nonzero(~np.isnan(targets), axis=0)
        prior = (sums / np.maximum(counts, 1)).astype(np.float32)
        rarest = self.width - 1 - int(np.where(prior > 0, prior, np.inf)[::-1].argmin())
        self.statistics = replace(self.statistics, prior=prior.tolist(), positive=rarest)

    def label_features(self, nodes: np.ndarray | None = None) -> np.ndarray:
        """For a training row, its targets less the prior, and a 1. Zeros for any other, or new."""
        nodes = np.arange(len(self.split)) if nodes is None else nodes
        label_features = np.zeros((len(nodes), self.width + 1), np.float32)
        shown = np.isin(nodes, self.rows["train"], kind="table")
        for rows in self._blocks(np.flatnonzero(shown)):
            label_features[rows, :-1] = np.nan_to_num(self.targets(nodes[rows]) - self.prior)
        label_features[shown, -1] = 1
        return label_features

    def epoch_figures(self, logits: Tensor) -> Tensor:
        """All that an epoch's scores need, as one tensor, so that a GPU is waited for once."""
        loss = self.processes.total(self.loss(logits, "valid").double())
        return torch.cat([*self._epoch_metrics(logits), loss[None]])

    def epoch_scores(self, figures: list[float]) -> tuple[dict[str, Scores], tuple[float, float]]:
        """Each part's scores, and the merit: the leading validation score, and then a low loss."""
        found = {
            part: {
                key: figure
                for key, figure in zip(
                    self.epoch_metrics, figures[k : -1 : len(PARTS)], strict=True
                )
                if math.isfinite(figure)
            }
            for k, part in enumerate(PARTS)
        }
        score = found["valid"].get(self.primary_metric, math.nan)
        loss = figures[-1]
        return found, (orient_score(self.primary_metric, score), -loss)

    @property
    def primary_metric(self) -> str:
        """The score that picks the epoch, and that the verdict goes by."""
        return self.epoch_metrics[-1]

    @property
    def default_calibration(self) -> Calibration:
        """One that is fitted to no validation rows."""
        return Calibration()

    @property
    @abstractmethod
    def epoch_metrics(self) -> tuple[str, ...]: ...

    @abstractmethod
    def _epoch_metrics(self, logits: Tensor) -> list[Tensor]:
        """For each of `epoch_metrics`, each part's score in float64; NaN where it has none."""

    @abstractmethod
    def loss(self, logits: Tensor, part: str, without: Tensor | None = None) -> Tensor:
        """The mean over a part's rows, apart from those of the mask ``without``.

        Several processes each get their rows' part of it.
        """

    @abstractmethod
    def probabilities(self, logits: Tensor) -> Tensor: ...

    @abstractmethod
    def logits(self, probabilities: Tensor) -> Tensor: ...

    @abstractmethod
    def fit_calibration(self, logits: np.ndarray, favour_rare: bool) -> Calibration:
        """From the logits of the validation rows."""

    @abstractmethod
    def predictions(self, logits: np.ndarray, calibration: Calibration) -> Predictions: ...

    @abstractmethod
    def evidence(self, logits: Tensor, chosen: Any) -> Tensor:
        """How strongly one node's calibrated logits speak for what was chosen, as one number."""

    def _blocks(self, rows: np.ndarray) -> list[np.ndarray]:
        """So that no temporary matrix grows with the graph."""
        return np.array_split(rows, len(rows) * self.width // 2**20 + 1)

    def _masked_mean(self, losses: Tensor, weights: Tensor, without: Tensor | None) -> Tensor:
        weights = weights if without is None else weights.masked_fill(without[:, None], 0)
        return (losses * weights).sum() / self.processes.total(weights.sum()).clamp(min=1)

    def _ratios(self, sums: Tensor, counts: Tensor) -> Tensor:
        sums, counts = self.processes.total(torch.stack([sums.double(), counts.double()]))
        return sums / counts

    @resident
    def _part_targets(self, device: torch.device, part: str) -> tuple[Tensor, Tensor, Tensor]:
        """A part's rows, their targets with 0 for a blank, and 1 for each that is none."""
        targets = self.targets(self.rows[part])
        arrays = self.rows[part], np.nan_to_num(targets), np.float32(1) - np.isnan(targets)
        rows, values, weights = (torch.from_numpy(array).to(device) for array in arrays)
        return rows, values, weights
