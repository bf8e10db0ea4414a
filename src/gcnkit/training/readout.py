"""What turns a network's logits into answers. It is fitted on the validation rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

SCALES = 0.02, 50.0  # The least and the most that logits are multiplied by.
COVERAGE = 0.9


@dataclass(frozen=True)
class Readout:
    """``logits * scale + shift`` are calibrated logits, or the quantity."""

    scale: float = 1.0
    shift: list[float] | float = 0.0
    # A class is chosen by its probability over its share of the training rows to this power.
    rare_boost: float = 0.0
    margin: float | None = None  # A quantity is within this of the prediction, by `COVERAGE`.

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        return logits * np.float64(self.scale) + np.asarray(self.shift)


def calibrated(
    logits: np.ndarray, truth: np.ndarray, shares: Callable[[Tensor], Tensor], shifted: bool
) -> Readout:
    """The scale, and perhaps shifts, with the least cross-entropy. ``truth`` may have NaN.

    That loss is convex, so the scale is where its slope changes sign.
    """
    z, known = torch.from_numpy(logits).double(), torch.from_numpy(~np.isnan(truth))
    # As in Platt's scaling, one row's worth of doubt keeps a flawless validation from certainty.
    doubt = 1 / (len(z) + 1)
    wanted = torch.from_numpy(np.nan_to_num(truth)).double() * (1 - doubt) + doubt * shares(0 * z)
    shift = torch.zeros_like(z[0])

    def slope(scale: float) -> float:
        for _ in range(12 if shifted else 0):  # Newton's steps, with a weak pull towards 0.
            found = shares(z * scale + shift)
            gradient = ((found - wanted) * known).sum(0) + 0.1 * shift
            curvature = (found * (1 - found) * known).sum(0) + 0.1
            shift.sub_((0.5 * gradient / curvature).clamp(-1, 1))
        return float(((shares(z * scale + shift) - wanted) * known * z).sum())

    low, high = np.log(SCALES)
    for _ in range(10):
        middle = (low + high) / 2
        low, high = (low, middle) if slope(np.exp(middle)) > 0 else (middle, high)
    return Readout(float(np.exp(middle)), shift.tolist() if shifted else 0.0)


def conformal_margin(errors: np.ndarray) -> float:
    share = min(np.ceil(COVERAGE * (len(errors) + 1)) / len(errors), 1)
    return float(np.quantile(np.abs(errors), share, method="inverted_cdf"))
