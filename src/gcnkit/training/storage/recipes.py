"""A recipe as models, checkpoints and studies store it: one flat object, with keys of its own."""

from typing import Any

from gcnkit.training.recipe import Recipe

# Each stored key, and the setting that it holds. A key never changes, whatever the setting's name.
_SETTINGS = {
    "layers": "layers",
    "hidden": "hidden",
    "layer": "layer",
    "epochs": "epochs",
    "dropout": "dropout",
    "lr": "lr",
    "weight_decay": "weight_decay",
    "normalization": "normalization",
    "batch_norm": "batch_norm",
    "skip": "skip",
    "directed": "directed",
    "drop_input": "drop_input",
    "unit_rows": "unit_rows",
    "decay_first_only": "decay_first_only",
    "patience": "patience",
    "by_loss": "by_loss",
    "self_loops": "self_loops",
    "hints": "label_features",
    "consistency": "consistency",
    "edges": "edges",
    "batch_size": "batch_size",
    "cosine": "cosine",
    "label_smoothing": "label_smoothing",
    "decoupled": "decoupled",
    "frames": "frames",
    "precision": "precision",
    "weight_unit": "weight_unit",
}


def recipe_to_json(recipe: Recipe) -> dict[str, Any]:
    settings = recipe.settings
    return {key: settings[name] for key, name in _SETTINGS.items()}


def recipe_from_json(stored: dict[str, Any]) -> Recipe:
    """A key that is unknown raises the `TypeError` of an unexpected keyword."""
    return Recipe.of(**{_SETTINGS.get(key, key): value for key, value in stored.items()})
