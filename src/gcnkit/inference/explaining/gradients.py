"""Integrated gradients (Sundararajan, Taly and Yan 2017).

The inputs move in a line from "nothing is known" to their values. An input's effect is its
distance times the mean gradient on the way, so the effects add up to the change in the evidence.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnkit.kernels.csr import Csr
from gcnkit.metrics.calibration import Calibration
from gcnkit.objectives import Objective

POINTS = 32, 128  # More are taken where the effects don't add up.
TOLERANCE = 0.003


def integrate_gradients(
    objective: Objective,
    calibration: Calibration,
    logits: Callable[..., Tensor],
    x: Tensor | Csr,
    origin: Any,
    *more: Tensor,
) -> tuple[dict[str, Any], list[Any]]:
    """The prediction from ``logits(x, *more)``, and the effect of each of their numbers.

    x starts from ``origin``, and the others from zero.
    """
    ways = [(x.values if isinstance(x, Csr) else x) - origin, *more]
    predictions = objective.predictions(logits(x, *more).detach().cpu().numpy(), calibration)

    def evidence(moved: Tensor, *others: Tensor) -> Tensor:
        inputs = Csr(x.pattern, origin + moved) if isinstance(x, Csr) else origin + moved
        z = logits(inputs, *others)[0].double()
        shift = torch.tensor(calibration.shift, dtype=z.dtype, device=z.device)
        return objective.evidence(z * calibration.scale + shift, predictions.chosen[0])

    start, end = (evidence(*(way * share for way in ways)).item() for share in (0, 1))
    for points in POINTS:
        effects = _integrate(evidence, ways, points)
        missing = end - start - sum(effect.sum().item() for effect in effects)
        if abs(missing) <= TOLERANCE * abs(end - start):
            break

    found: list[Any] = [effect.cpu().double().numpy() for effect in effects]
    if isinstance(x, Csr):
        found[0] = sp.csr_array((found[0], x.pattern.columns, x.pattern.starts), x.shape)
    confidence = float(predictions.confidence[0])
    prediction = {
        "prediction": objective.labels.spell(predictions.chosen).tolist()[0],
        "confidence": None if np.isnan(confidence) else confidence,
        "evidence": end,
        "baseline": start,
    }
    return prediction, found


def _integrate(evidence: Callable[..., Tensor], ways: list[Tensor], points: int) -> list[Tensor]:
    effects = [torch.zeros_like(way) for way in ways]
    for point, weight in zip(*np.polynomial.legendre.leggauss(points), strict=True):
        inputs = [(way * float(point + 1) / 2).requires_grad_() for way in ways]
        gradients = torch.autograd.grad(evidence(*inputs), inputs)
        for effect, way, gradient in zip(effects, ways, gradients, strict=True):
            effect.addcmul_(way, gradient, value=weight / 2)
    return effects
