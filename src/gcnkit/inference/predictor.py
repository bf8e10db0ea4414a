"""A trained network, with what follows it."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import nn

from gcnkit.inference.smoothing import Smoothing
from gcnkit.metrics.calibration import Calibration
from gcnkit.nn.models.architecture import Architecture


@dataclass(frozen=True)
class Postprocessing:
    """What is done to the network's output. It is chosen after training, on validation."""

    smoothing: Smoothing | None = None
    calibration: Calibration = field(default_factory=Calibration)


@dataclass(frozen=True, eq=False)
class Predictor:
    network: nn.Module  # On the CPU, between passes.
    architecture: Architecture
    postprocessing: Postprocessing = field(default_factory=Postprocessing)
    out_of_core: bool = False  # The graph may have outgrown a GPU, and its activations the memory.

    @property
    def reach(self) -> int:
        """How many hops away a node can bear on a prediction."""
        smoothing = self.postprocessing.smoothing
        hops = self.architecture.layers if self.architecture.edges else 0
        return hops + smoothing.steps if smoothing else hops

    def with_postprocessing(
        self, calibration: Calibration, smoothing: Smoothing | None = None
    ) -> "Predictor":
        return replace(self, postprocessing=Postprocessing(smoothing, calibration))

    def frozen_network(self, device: torch.device) -> Any:
        """A copy on ``device`` that only evaluates."""
        return deepcopy(self.network).to(device).eval().requires_grad_(False)
