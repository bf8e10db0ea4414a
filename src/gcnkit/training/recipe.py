"""Recipes: a network's architecture, and how it is optimised.

What follows training is chosen afterwards, and is the predictor's `Postprocessing`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

import numpy as np
from torch import nn

from gcnkit.errors import InputError, check_number, pluralise, quote
from gcnkit.graph.normalization import Normalization
from gcnkit.inference.predictor import Predictor
from gcnkit.nn.conv.registry import find_convolution
from gcnkit.nn.models.architecture import DEFAULT_LAYER, Architecture

Preset = Literal["auto", "kipf", "arxiv"]
Precision = Literal["float32", "bfloat16"]
Settings = dict[str, Any]  # Fields of `Architecture` and of `Optimization`, by name.

WARM_UP = 0.05  # The share of the epochs.


@dataclass(frozen=True)
class Optimization:
    epochs: int
    patience: int | None = None  # The fewest epochs to wait for a better validation score.
    by_loss: bool = False  # Keep the epoch with the lowest validation loss, whatever its score.
    batch_size: int | None = None
    lr: float = 0.01
    cosine: bool = False  # The learning rate rises briefly, and then falls to 0 by the last epoch.
    weight_decay: float = 0.0
    decay_first_only: bool = False
    decoupled: bool = False  # Weight decay is AdamW's, and spares all but the matrices.
    consistency: float = 0.0  # The weight of the `Consistency` loss.
    label_smoothing: float = 0.0
    precision: Precision = "float32"  # Of training's activations. Weights are always float32.

    def __post_init__(self) -> None:
        check_number("epochs", self.epochs, 1, 10**9)
        check_number("lr", self.lr, 0.0, 1e30)
        check_number("weight-decay", self.weight_decay, 0.0, 1e30)
        if self.batch_size is not None:
            check_number("batch-size", self.batch_size, 1, 10**9)
        if self.precision not in get_args(Precision):
            raise InputError(f"--precision is {quote(self.precision)}. Use float32 or bfloat16.")

    def lr_at(self, epoch: int) -> float:
        if not self.cosine:
            return self.lr
        rise = min(epoch / (WARM_UP * self.epochs), 1)
        return self.lr * rise * (1 + math.cos(math.pi * (epoch - 1) / self.epochs)) / 2

    def is_exhausted(self, epoch: int, best_epoch: int) -> bool:
        """A network that has gained for long is waited for longer."""
        if self.patience is None:
            return False
        return epoch - best_epoch >= max(self.patience, best_epoch // 2)


@dataclass(frozen=True)
class Recipe:
    """No two of its settings share a name, so users and searches name them without their part."""

    architecture: Architecture
    optimization: Optimization

    @staticmethod
    def of(**settings: Any) -> Recipe:
        names = {field.name for field in fields(Optimization)}
        optimization = {name: value for name, value in settings.items() if name in names}
        architecture = {name: value for name, value in settings.items() if name not in names}
        return Recipe(Architecture(**architecture), Optimization(**optimization))

    @property
    def settings(self) -> Settings:
        return vars(self.architecture) | vars(self.optimization)

    def replace(self, **changes: Any) -> Recipe:
        return Recipe.of(**self.settings | changes)

    def make_predictor(self, network: nn.Module) -> Predictor:
        """Of a network that was trained by this recipe. Nothing follows it yet."""
        out_of_core = bool(self.optimization.batch_size) and self.architecture.edges
        return Predictor(network, self.architecture, out_of_core=out_of_core)

    def __str__(self) -> str:
        architecture, optimization = self.architecture, self.optimization
        on_input = " on the input too" if architecture.drop_input else ""
        schedule = " on a cosine" if optimization.cosine else ""
        is_usual_normalization = architecture.normalization == "symmetric" or architecture.frames
        parts = {
            _describe_shape(architecture): True,
            "no edges": not architecture.edges,
            "edge features": architecture.edge_features,
            "BatchNorm": architecture.batch_norm and architecture.layers > 1,
            "skips": architecture.skip,
            "no self loops": not architecture.self_loops and not architecture.directed,
            "weights for each direction": architecture.directed,
            "labels as input": architecture.label_features,
            f"consistency {optimization.consistency:.2g}": optimization.consistency,
            "unit rows": architecture.unit_rows,
            f"{architecture.normalization} normalization": not is_usual_normalization,
            f"dropout {architecture.dropout:.2g}{on_input}": architecture.dropout,
            f"lr {optimization.lr:.2g}{schedule}": True,
            f"batches of {optimization.batch_size}": optimization.batch_size,
            f"weight decay {optimization.weight_decay:.2g}": optimization.weight_decay,
            optimization.precision: optimization.precision != "float32",
        }
        return ", ".join(part for part, is_present in parts.items() if is_present)


def _describe_shape(architecture: Architecture) -> str:
    layers, hidden = architecture.layers, architecture.hidden
    if architecture.frames:
        blocks = pluralise(layers, "ST-GCN block")
        return f"{blocks} from a width of {hidden}, on {architecture.frames} frames"
    kind = "layer" if architecture.layer == DEFAULT_LAYER else f"{architecture.layer} layer"
    return f"{layers} {kind}s of {hidden}" if layers > 1 else f"1 {kind}"


KIPF = Recipe(
    Architecture(layers=2, hidden=16, drop_input=True, unit_rows=True),
    Optimization(epochs=200, weight_decay=5e-4, decay_first_only=True),
)
ARXIV = Recipe(Architecture(layers=3, hidden=256, batch_norm=True), Optimization(epochs=100))
PRESETS = {"kipf": KIPF, "arxiv": ARXIV}


@dataclass(frozen=True, kw_only=True)
class Overrides:
    """The settings that a user may fix. None leaves one to the preset or the search."""

    layer: str | None = None
    layers: int | None = None
    hidden: int | None = None
    dropout: float | None = None
    lr: float | None = None
    weight_decay: float | None = None
    epochs: int | None = None
    normalization: Normalization | None = None
    batch_size: int | None = None
    precision: Precision | None = None

    def to_settings(self) -> Settings:
        """Those that are fixed, checked, with what they imply."""
        settings = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in vars(self).items()
            if value is not None
        }
        if self.layer is not None:
            settings = {**find_convolution(self.layer).recipe_settings, **settings}
        if self.epochs is not None:
            settings["patience"] = None
        KIPF.replace(**settings)  # A recipe checks its settings.
        return settings


def shapes_network(overrides: Settings) -> bool:
    """Whether the user has asked for a certain network, and not only for a way to run it."""
    return bool(overrides.keys() - {"batch_size", "precision"})
