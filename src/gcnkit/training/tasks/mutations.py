"""The changes that `auto` tries on a recipe. One that changes nothing is passed over."""

from gcnkit.training.recipe import Recipe, Settings
from gcnkit.training.strategies.consistency import labels_are_scarce
from gcnkit.training.tasks.base import Mutation


def _raise_plain_dropout(recipe: Recipe) -> Settings:
    architecture = recipe.architecture
    return {} if architecture.skip else {"dropout": architecture.dropout + 0.3}


def _add_consistency(recipe: Recipe) -> Settings:
    return {} if recipe.optimization.batch_size else {"consistency": 1.0}


def _add_label_features(recipe: Recipe) -> Settings:
    return {} if recipe.optimization.batch_size else {"label_features": True}


def _swap_normalization(recipe: Recipe) -> Settings:
    return {"normalization": "symmetric" if recipe.architecture.normalization == "mean" else "mean"}


def _use_two_layers(recipe: Recipe) -> Settings:
    architecture = recipe.architecture
    return {"layers": 2} if architecture.skip and not architecture.drop_input else {}


def _deepen(recipe: Recipe) -> Settings:
    layers = recipe.architecture.layers
    return {"layers": min(2 * layers, 16) if recipe.architecture.skip else min(layers + 1, 4)}


def _widen(recipe: Recipe) -> Settings:
    return {"hidden": min(2 * recipe.architecture.hidden, 256)}


def _swap_dropout(recipe: Recipe) -> Settings:
    return {"dropout": 0.5 if recipe.architecture.dropout < 0.5 else 0.2}


def _swap_weight_decay(recipe: Recipe) -> Settings:
    return {"weight_decay": recipe.optimization.weight_decay / 10 or 5e-4}


NODE_MUTATIONS = (
    Mutation(_raise_plain_dropout),
    Mutation(_add_consistency, suits=labels_are_scarce),
    Mutation(_add_label_features),
    Mutation(lambda recipe: _swap_normalization(recipe) if recipe.architecture.skip else {}),
    Mutation(_use_two_layers),
    Mutation(_deepen, larger=True),
    Mutation(_widen, larger=True),
    Mutation(lambda recipe: _swap_dropout(recipe) if recipe.architecture.dropout < 0.8 else {}),
    Mutation(lambda recipe: {} if recipe.architecture.skip else _swap_normalization(recipe)),
    Mutation(_swap_weight_decay),
    Mutation(lambda recipe: {"normalization": "sum"} if recipe.architecture.batch_norm else {}),
)
LINK_MUTATIONS = (
    Mutation(lambda recipe: {"layers": 1}),
    Mutation(_swap_dropout),
    Mutation(_widen, larger=True),
    Mutation(lambda recipe: {"layers": min(recipe.architecture.layers + 1, 4)}, larger=True),
)
