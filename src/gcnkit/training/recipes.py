"""Recipes: every setting of a network and of its training."""

import threading
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import torch

from gcnkit.errors import InputError, check_number, quoted
from gcnkit.graph.normalization import NORMALIZATIONS, Normalization
from gcnkit.nn.stack import Stack

Preset = Literal["auto", "kipf", "arxiv"]

MAX_LAYERS, MAX_HIDDEN = 1024, 65_536
FEW_LABELS = 2000  # With fewer training rows than this, word counts overfit a deeper network.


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
    patience: int | None = None  # Stop after this many epochs without a better validation score.

    def __post_init__(self) -> None:
        check_number("layers", self.layers, 1, MAX_LAYERS)
        check_number("hidden", self.hidden, 1, MAX_HIDDEN)
        check_number("epochs", self.epochs, 1, 10**9)
        check_number("dropout", self.dropout, 0.0, 0.99)
        check_number("lr", self.lr, 0.0, 1e30)
        check_number("weight-decay", self.weight_decay, 0.0, 1e30)
        if self.normalization not in NORMALIZATIONS:
            raise InputError(
                f"--normalization is {quoted(self.normalization)}. Use symmetric, mean or sum."
            )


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


def choose_recipe(
    preset: Preset,
    overrides: dict[str, Any],
    train_rows: int,
    counts: bool,
    featureless: bool,
    directed: bool,
) -> Recipe:
    """The preset's recipe, with each override that isn't None.

    ``counts`` says that the features are sparse and never negative, as counts of words are.
    """
    if preset == "auto":
        recipe = _auto(train_rows, counts, featureless)
    elif preset in ("kipf", "arxiv"):
        recipe = KIPF if preset == "kipf" else ARXIV
    else:
        raise InputError(f"--preset is {quoted(preset)}. Use auto, kipf or arxiv.")
    if directed:
        recipe = replace(recipe, directed=True, normalization="mean")
    given = {name: value for name, value in overrides.items() if value is not None}
    given |= {name: value.item() for name, value in given.items() if isinstance(value, np.generic)}
    if "epochs" in given:
        given["patience"] = None
    return replace(recipe, **given)


def _auto(train_rows: int, counts: bool, featureless: bool) -> Recipe:
    if featureless:
        return Recipe(layers=2, hidden=64, epochs=300, drop_input=True, patience=50)
    if counts and train_rows < FEW_LABELS:
        return replace(KIPF, hidden=64, epochs=400, patience=100)
    deep = Recipe(layers=3, hidden=64, epochs=400, batch_norm=True, skip=True, patience=50)
    return replace(deep, drop_input=True, weight_decay=5e-4) if counts else deep


_seeding = threading.Lock()


def build_network(recipe: Recipe, features: int, classes: int, seed: int) -> Stack:
    """The recipe's network, with seeded weights. PyTorch's own generator is left as it was."""
    widths = [features, *[recipe.hidden] * (recipe.layers - 1), classes]
    input_dropout = recipe.dropout if recipe.drop_input else 0.0
    with _seeding, torch.random.fork_rng(devices=[]), torch.device("cpu"):
        torch.default_generator.manual_seed(seed)
        parts = recipe.batch_norm, recipe.skip, recipe.directed
        return Stack(widths, recipe.dropout, input_dropout, *parts).float()
