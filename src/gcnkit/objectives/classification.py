"""The objectives of giving each row one class or any number of flags, and of telling links."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import expit
from torch import Tensor

from gcnkit import ops
from gcnkit.data.splits.parts import PARTS, sample
from gcnkit.kernels.resident import resident
from gcnkit.metrics.calibration import Calibration, fit_scale_and_shift
from gcnkit.metrics.scores import Predictions, macro_f1, roc_auc
from gcnkit.objectives.base import Objective
from gcnkit.runtime.process_group import SINGLE_PROCESS

LOPSIDED = 2 / 3  # Where one class has this share of the rows, accuracy says little.
RARE = 0.2  # A class is rare if the commonest has five times its rows.
BOOSTS = 0.25, 0.5, 0.75, 1.0
CLEAR_GAIN = 0.02  # In macro F1.
SAMPLED = 2**17  # Calibration, and an epoch's ROC AUC, use a sample of a part with more cells.
TINY = 1e-7


class _Probabilities(Objective):
    """What the two have in common: calibration, rare classes, and ROC AUC."""

    @property
    @abstractmethod
    def _is_lopsided(self) -> bool: ...

    @property
    @abstractmethod
    def _rarities(self) -> np.ndarray:
        """The log ratio of the commonest class to each class, or of a flag's absence to it."""

    @abstractmethod
    def _choose(self, logits: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def _confidence(self, values: np.ndarray, chosen: np.ndarray) -> np.ndarray: ...

    @cached_property
    def epoch_metrics(self) -> tuple[str, ...]:
        truth = self._sample_for_ranking(torch.device("cpu"), "valid")[1]
        ranked = self._is_lopsided and ((truth == 0).any(1) & (truth == 1).any(1)).any()
        return ("accuracy", "roc_auc") if ranked else ("accuracy",)

    def fit_calibration(self, logits: np.ndarray, favour_rare: bool) -> Calibration:
        truth = self.truth("valid")
        # ROC AUC is blind to a shift, so an epoch that it picked may need one.
        some = self._sample(np.arange(len(logits)))
        targets = self.targets(self.rows["valid"][some])
        calibration = fit_scale_and_shift(
            logits[some], targets, self.probabilities, self._is_lopsided
        )
        if not favour_rare or self._rarities.max() < -np.log(RARE):
            return calibration
        plain, *boosted = (
            macro_f1(truth, self._choose(calibration(logits) + boost * self._rarities))
            for boost in (0, *BOOSTS)
        )
        # Few rows decide this, so of the boosts that are about as good, the largest is taken.
        least = max(plain + CLEAR_GAIN, max(boosted) - CLEAR_GAIN)
        good = [boost for boost, f1 in zip(BOOSTS, boosted, strict=True) if f1 >= least]
        return replace(calibration, rare_boost=max(good, default=0.0))

    def find_threshold(self, calibration: Calibration) -> float | None:
        is_binary = self.labels.task == "classify" and len(self.labels.names) == self.width == 2
        if calibration.threshold is not None or not (is_binary and calibration.rare_boost):
            return calibration.threshold
        lead = self._rarities[self.positive] - self._rarities[1 - self.positive]
        return float(expit(-calibration.rare_boost * lead))

    def predictions(self, logits: np.ndarray, calibration: Calibration) -> Predictions:
        # Classes that the network has no output for come last, with a probability of 0.
        values = np.zeros((len(logits), len(self.labels.names)), np.float32)
        chosen = []
        for rows in self._blocks(np.arange(len(logits))):
            block = calibration(logits[rows])
            values[rows, : self.width] = self.probabilities(torch.from_numpy(block)).numpy()
            block += calibration.rare_boost * self._rarities
            if calibration.threshold is not None:
                reaches = values[rows, self.positive].astype(np.float64) >= calibration.threshold
                block[:, self.positive] = np.where(reaches, np.inf, -np.inf)
            chosen.append(self._choose(block))
        choices = np.concatenate(chosen)
        return Predictions(values, choices, self._confidence(values, choices), self.positive)

    def _roc_aucs(self, logits: Tensor) -> list[Tensor]:
        if self.primary_metric != "roc_auc":
            return []
        parts = (self._sample_for_ranking(logits.device, part) for part in PARTS)
        pairs = ((self._ranks(logits[rows]), truth.T) for rows, truth in parts)
        found = [
            roc_auc(*(self.processes.gather_rows(t).T.contiguous() for t in pair)) for pair in pairs
        ]
        return [torch.stack(found)]

    def _ranks(self, logits: Tensor) -> Tensor:
        return logits

    def _sample(self, rows: np.ndarray) -> np.ndarray:
        return sample(rows, max(SAMPLED // self.width, 5000))

    @resident
    def _sample_for_ranking(self, device: torch.device, part: str) -> tuple[Tensor, Tensor]:
        rows = self._sample(self.rows[part])
        ranked = self._ranks(torch.zeros(1, self.width, device="cpu")).shape[1]
        truth = self.targets(rows).T[-ranked:]
        return torch.from_numpy(rows.copy()).to(device), torch.from_numpy(truth.copy()).to(device)


class Classification(_Probabilities):
    name = "classify"

    @property
    def _is_lopsided(self) -> bool:
        return bool(self.prior.max() >= LOPSIDED)

    @cached_property
    def _rarities(self) -> np.ndarray:
        return np.log(self.prior.max() / np.where(self.prior > 0, self.prior, self.prior.max()))

    def loss(self, logits: Tensor, part: str, without: Tensor | None = None) -> Tensor:
        codes = self._codes(logits.device)[PARTS.index(part)]
        codes = codes if without is None else codes.masked_fill(without, -1)
        loss = ops.cross_entropy(logits, codes)
        if self.processes is SINGLE_PROCESS:
            return loss
        count = (codes >= 0).sum()
        return loss * (count / self.processes.total(count).clamp(min=1))

    def _epoch_metrics(self, logits: Tensor) -> list[Tensor]:
        codes = self._codes(logits.device)
        right = (ops.best_columns(logits) == codes).sum(1)
        return [self._ratios(right, (codes >= 0).sum(1)), *self._roc_aucs(logits)]

    def _ranks(self, logits: Tensor) -> Tensor:
        return logits[:, 1:] - logits[:, :1] if self.width == 2 else logits.log_softmax(1)

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.softmax(1)

    def logits(self, probabilities: Tensor) -> Tensor:
        return (probabilities.clamp(min=0) + TINY).log()

    def evidence(self, logits: Tensor, chosen: Any) -> Tensor:
        """The log odds of the class."""
        others = torch.arange(self.width, device=logits.device) != int(chosen)
        return logits[int(chosen)] - logits[others].logsumexp(0)

    def _choose(self, logits: np.ndarray) -> np.ndarray:
        return logits.argmax(axis=1)

    def _confidence(self, values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        return values[np.arange(len(values)), chosen]

    @resident
    def _codes(self, device: torch.device) -> Tensor:
        """For each part, the classes with -1 outside it."""
        inside = self.split == np.arange(len(PARTS))[:, None]
        return torch.from_numpy(np.where(inside, self.labels.codes, -1).astype(np.int64)).to(device)


class MultiLabel(_Probabilities):
    name = "multilabel"
    _is_lopsided = True

    @cached_property
    def _rarities(self) -> np.ndarray:
        prior = np.where((self.prior > 0) & (self.prior < 1), self.prior, 0.5)
        return np.log((1 - prior) / prior)

    def loss(self, logits: Tensor, part: str, without: Tensor | None = None) -> Tensor:
        rows, targets, weights = self._part_targets(logits.device, part)
        own = logits.index_select(0, rows)
        losses = F.binary_cross_entropy_with_logits(own, targets, reduction="none")
        return self._masked_mean(losses, weights, None if without is None else without[rows])

    def _epoch_metrics(self, logits: Tensor) -> list[Tensor]:
        parts = [self._part_targets(logits.device, part) for part in PARTS]
        right = [
            torch.where((logits[rows] > 0) == truth, known, 0).double().sum()
            for rows, truth, known in parts
        ]
        counts = [known.double().sum() for _, _, known in parts]
        return [self._ratios(torch.stack(right), torch.stack(counts)), *self._roc_aucs(logits)]

    def probabilities(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    def logits(self, probabilities: Tensor) -> Tensor:
        return probabilities.logit(TINY)

    def evidence(self, logits: Tensor, chosen: Any) -> Tensor:
        """The log odds of the flags that are set, added up; with none, against the likeliest."""
        flags = torch.tensor(chosen, device=logits.device)
        return torch.where(flags, logits, 0).sum() if chosen.any() else -logits.max()

    def _choose(self, logits: np.ndarray) -> np.ndarray:
        return logits > 0

    def _confidence(self, values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        return np.where(chosen, values, 1 - values).prod(axis=1)


class LinkPrediction(MultiLabel):
    """Its rows are pairs, of which half are linked. They are judged by their order alone."""

    name = "link"
    epoch_metrics = ("roc_auc",)

    def _epoch_metrics(self, logits: Tensor) -> list[Tensor]:
        return self._roc_aucs(logits)

    def predictions(self, logits: np.ndarray, calibration: Calibration) -> Predictions:
        values = expit(calibration(logits))  # In float32, the best pairs would tie at 1.
        return Predictions(values, values > 0.5, self._confidence(values, values > 0.5))
