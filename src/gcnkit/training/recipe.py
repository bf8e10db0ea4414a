"""Recipes: every setting of a network and of its training."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
import torch

from gcnkit.errors import InputError, check_number, counted, quoted
from gcnkit.graph.normalization import NORMALIZATIONS, Normalization
from gcnkit.nn.models.network import Network

Preset = Literal["auto", "kipf", "arxiv"]

Precision = Literal["float32", "bfloat16"]
MAX_LAYERS, MAX_HIDDEN = 1024, 65_536
WARM_UP = 0.05  # The share of the epochs.


@dataclass(frozen=True)
class Recipe:
    layers: int
    hidden: int
    epochs: int
    dropout: float = 0.5
    lr: float = 0.01
    weight_decay: float = 0.0
    normalization: Normalization = "symmetric"
    batch_norm: bool = False
    skip: bool = False
    directed: bool = False  # Weights for incoming edges, outgoing edges and the node itself.
    drop_input: bool = False
    unit_rows: bool = False  # Divide each row of features by its sum of absolute values.
    decay_first_only: bool = False
    patience: int | None = None  # The fewest epochs to wait for a better validation score.
    by_loss: bool = False  # Keep the epoch with the lowest validation loss, whatever its score.
    self_loops: bool = True
    hints: bool = False  # Feed the training labels in, beside the features.
    consistency: float = 0.0  # The weight of the `Consistency` loss.
    edges: bool = True  # Without them, each node is scored from its own features.
    batch_size: int | None = None
    cosine: bool = False  # The learning rate rises briefly, and then falls to 0 by the last epoch.
    label_smoothing: float = 0.0
    decoupled: bool = False  # Weight decay is AdamW's, and spares all but the matrices.
    frames: int | None = None  # What each clip is resampled to. Only ST-GCN's recipes have it.
    precision: Precision = "float32"  # Of training's activations. Weights are always float32.
    weight_unit: float = 1.0  # The edge weight that counts as much as a self loop.

    def __post_init__(self) -> None:
        check_number("layers", self.layers, 1, MAX_LAYERS)
        check_number("hidden", self.hidden, 1, MAX_HIDDEN)
        check_number("epochs", self.epochs, 1, 10**9)
        check_number("dropout", self.dropout, 0.0, 0.99)
        check_number("lr", self.lr, 0.0, 1e30)
        check_number("weight-decay", self.weight_decay, 0.0, 1e30)
        if self.batch_size is not None:
            check_number("batch-size", self.batch_size, 1, 10**9)
        if self.precision not in get_args(Precision):
            raise InputError(f"--precision is {quoted(self.precision)}. Use float32 or bfloat16.")
        if self.normalization not in NORMALIZATIONS:
            raise InputError(
                f"--normalization is {quoted(self.normalization)}. Use symmetric, mean or sum."
            )

    def lr_at(self, epoch: int) -> float:
        if not self.cosine:
            return self.lr
        rise = min(epoch / (WARM_UP * self.epochs), 1)
        return self.lr * rise * (1 + math.cos(math.pi * (epoch - 1) / self.epochs)) / 2

    def is_exhausted(self, epoch: int, best_epoch: int) -> bool:
        """A network that has gained for long is waited for longer."""
        return self.patience is not None and epoch - best_epoch >= max(
            self.patience, best_epoch // 2
        )

    def adapted(self, overrides: dict[str, Any], directed: bool) -> "Recipe":
        """For a graph that may be directed, and with the user's own settings."""
        recipe = replace(self, directed=True, normalization="mean") if directed else self
        return replace(recipe, **overrides)

    @property
    def _shape(self) -> str:
        if self.frames:
            blocks = counted(self.layers, "ST-GCN block")
            return f"{blocks} from a width of {self.hidden}, on {self.frames} frames"
        return f"{self.layers} layers of {self.hidden}" if self.layers > 1 else "1 layer"

    def __str__(self) -> str:
        parts = {
            self._shape: True,
            "no edges": not self.edges,
            "BatchNorm": self.batch_norm and self.layers > 1,
            "skips": self.skip,
            "no self loops": not self.self_loops and not self.directed,
            "weights for each direction": self.directed,
            "labels as input": self.hints,
            f"consistency {self.consistency:.2g}": self.consistency,
            "unit rows": self.unit_rows,
            f"{self.normalization} normalization": self.normalization != "symmetric"
            and not self.frames,
            f"dropout {self.dropout:.2g}" + " on the input too" * self.drop_input: self.dropout,
            f"lr {self.lr:.2g}" + " on a cosine" * self.cosine: True,
            f"batches of {self.batch_size}": self.batch_size,
            f"weight decay {self.weight_decay:.2g}": self.weight_decay,
            self.precision: self.precision != "float32",
        }
        return ", ".join(part for part, present in parts.items() if present)


KIPF = Recipe(
    layers=2,
    hidden=16,
    epochs=200,
    weight_decay=5e-4,
    drop_input=True,
    unit_rows=True,
    decay_first_only=True,
)
ARXIV = Recipe(layers=3, hidden=256, epochs=100, batch_norm=True)


PRESETS = {"kipf": KIPF, "arxiv": ARXIV}


def given_settings(arguments: dict[str, Any]) -> dict[str, Any]:
    """Those of a call's arguments that override a recipe, checked."""
    given = {name: arguments[name] for name in vars(KIPF) if arguments.get(name) is not None}
    given |= {name: value.item() for name, value in given.items() if isinstance(value, np.generic)}
    replace(KIPF, **given)
    return given | ({"patience": None} if "epochs" in given else {})


def shapes_network(overrides: dict[str, Any]) -> bool:
    """Whether the user has asked for a certain network, and not only for a way to run it."""
    return bool(overrides.keys() - {"batch_size", "precision"})


_seeding = threading.Lock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For making weights on the CPU. PyTorch's own generator is left as it was."""
    with _seeding, torch.random.fork_rng(devices=[]), torch.device("cpu"):
        torch.default_generator.manual_seed(seed)
        yield


def recipe_stack(recipe: Recipe, features: int, outputs: int) -> Network:
    widths = [features, *[recipe.hidden] * (recipe.layers - 1), outputs]
    input_dropout = recipe.dropout if recipe.drop_input else 0.0
    parts = recipe.batch_norm, recipe.skip, recipe.directed, (outputs + 1) * recipe.hints
    network: Any = Network(widths, recipe.dropout, input_dropout, *parts)
    if recipe.layers == 1 and not recipe.edges:  # Random weights would only be noise to unlearn.
        torch.nn.init.zeros_(network.convs[0].lin.weight)
    # BatchNorm cancels the bias before it. Adam would magnify the rounding noise in its gradient.
    for conv in network.convs[: len(network.bns)]:
        conv.bias.requires_grad_(False)
    return network
