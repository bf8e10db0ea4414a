"""The schema that models, checkpoints and studies share: a recipe's."""

from pathlib import Path
from typing import Any

from gcnkit.errors import InputError
from gcnkit.nn.conv.registry import find_convolution
from gcnkit.training.recipe import Recipe, Settings
from gcnkit.training.storage.schema import (
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    Field,
    Json,
    OneOf,
    OrNull,
    Record,
    Unknown,
)


class UnknownConvolution(Unknown):
    def explain(self, path: Path, otherwise: str = "") -> InputError:
        return InputError(
            f"{path} needs the convolution {self}, which is not registered.\n"
            "First import the module that registers it. If it is one of gcnkit's own, upgrade "
            f"gcnkit{otherwise}."
        )


class _ConvolutionName:
    def write(self, value: str) -> str:
        return value

    def read(self, stored: Any, place: str) -> str:
        name = TEXT.read(stored, place)
        try:
            find_convolution(name)
        except InputError:
            raise UnknownConvolution(name) from None
        return name


RECIPE = Record(
    Recipe.of,
    {
        "layers": INTEGER,
        "hidden": INTEGER,
        "layer": _ConvolutionName(),
        "epochs": INTEGER,
        "dropout": NUMBER,
        "lr": NUMBER,
        "weight_decay": NUMBER,
        "normalization": OneOf("symmetric", "mean", "sum"),
        "batch_norm": FLAG,
        "skip": FLAG,
        "directed": FLAG,
        "drop_input": FLAG,
        "unit_rows": FLAG,
        "decay_first_only": FLAG,
        "patience": OrNull(INTEGER),
        "by_loss": FLAG,
        "self_loops": FLAG,
        "hints": Field("label_features", FLAG),
        "consistency": NUMBER,
        "edges": FLAG,
        "batch_size": OrNull(INTEGER),
        "cosine": FLAG,
        "label_smoothing": NUMBER,
        "decoupled": FLAG,
        "frames": OrNull(INTEGER),
        "precision": OneOf("float32", "bfloat16"),
        "weight_unit": NUMBER,
        "edge_features": FLAG,
    },
    get_fields=lambda recipe: recipe.settings,
)


def upgrade_recipe_from_1(recipe: Json) -> Json:
    return {"layer": "gcn", "weight_unit": 1.0, "edge_features": False, **recipe}


def use_stored_keys(settings: Settings) -> Json:
    """Some of a recipe's settings, by their keys. Any other entry keeps its name."""
    keys = {field.name: key for key, field in RECIPE.fields.items()}
    return {keys.get(name, name): value for name, value in settings.items()}
