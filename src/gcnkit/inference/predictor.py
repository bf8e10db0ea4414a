"""A trained network, with what follows it."""

from dataclasses import dataclass, field

from torch import nn

from gcnkit.inference.smoothing import Smoothing
from gcnkit.metrics.calibration import Calibration
from gcnkit.training.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Predictor:
    network: nn.Module  # On the CPU, between passes.
    recipe: Recipe
    smoothing: Smoothing | None = None
    calibration: Calibration = field(default_factory=Calibration)

    @property
    def reach(self) -> int:
        """How many hops away a node can bear on an answer."""
        return self.recipe.layers * self.recipe.edges + self.steps

    @property
    def steps(self) -> int:
        return self.smoothing.steps if self.smoothing else 0

    def __str__(self) -> str:
        return f"{self.recipe}, {self.smoothing}" if self.smoothing else str(self.recipe)
