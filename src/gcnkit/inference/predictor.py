"""A trained network, with what follows it."""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import nn

from gcnkit.inference.smoothing import Smoothing
from gcnkit.inference.trees.blend import Blend
from gcnkit.metrics.calibration import Calibration
from gcnkit.nn.models.architecture import Architecture
from gcnkit.nn.models.ranker import Ranker


@dataclass(frozen=True)
class Postprocessing:
    """What is done to the network's output. It is chosen after training, on validation."""

    smoothing: Smoothing | None = None
    blend: Blend | None = None
    ranker: Ranker | None = None  # For links.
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
        hops += smoothing.steps if smoothing else 0
        blend = self.postprocessing.blend
        return max(hops, blend.view.hops) if blend else hops

    @property
    def uses_edges(self) -> bool:
        blend = self.postprocessing.blend
        return self.architecture.edges or bool(blend and blend.view.hops)

    def describe_steps(self) -> list[str]:
        """What follows the network, each as it would end "Predictions are"."""
        after = self.postprocessing
        ranked = after.ranker and "ranked with the paths between the nodes too"
        return [str(step) for step in (after.smoothing, after.blend, ranked) if step]

    def with_postprocessing(self, **changes: Any) -> "Predictor":
        return replace(self, postprocessing=replace(self.postprocessing, **changes))

    def frozen_network(self, device: torch.device) -> Any:
        """A copy on ``device`` that only evaluates."""
        return deepcopy(self.network).to(device).eval().requires_grad_(False)
