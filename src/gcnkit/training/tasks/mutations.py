"""The changes that `auto` tries on a recipe. One that changes nothing is passed over."""

from gcnkit.nn.conv.registry import find_convolution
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


def _make_linear(recipe: Recipe) -> Settings:
    """Many columns can say more with weight decay alone, than with dropout and a hidden layer."""
    if not recipe.architecture.drop_input:
        return {}
    shape = {"layers": 1, "skip": True, "self_loops": False, "normalization": "symmetric"}
    return shape | {"dropout": 0.0, "drop_input": False, "lr": 0.05, "weight_decay": 1e-4}


def _deepen(recipe: Recipe) -> Settings:
    layers = recipe.architecture.layers
    return {"layers": min(2 * layers, 16) if recipe.architecture.skip else min(layers + 1, 4)}


def _widen(recipe: Recipe) -> Settings:
    return {"hidden": min(2 * recipe.architecture.hidden, 256)}


def _swap_dropout(recipe: Recipe) -> Settings:
    return {"dropout": 0.5 if recipe.architecture.dropout < 0.5 else 0.2}


def _swap_weight_decay(recipe: Recipe) -> Settings:
    return {"weight_decay": recipe.optimization.weight_decay / 10 or 5e-4}


def _swap_layer(name: str) -> Mutation:
    def change(recipe: Recipe) -> Settings:
        if recipe.architecture.layer == name:
            return {}
        return {"layer": name, **find_convolution(name).recipe_settings}

    return Mutation(change, larger=True)


_ADD_EDGE_FEATURES = Mutation(
    lambda recipe: {"edge_features": True}, larger=True, suits=lambda task: task.has_edge_features
)

GRAPH_MUTATIONS = (_ADD_EDGE_FEATURES, _swap_layer("gin"), _swap_layer("gat"))
# With skips, a mean and no self loops, GCN's layer is GraphSAGE's, so that is tried already.
NODE_MUTATIONS = (
    _ADD_EDGE_FEATURES,
    Mutation(_raise_plain_dropout),
    Mutation(_add_consistency, suits=lambda task: labels_are_scarce(task.objective)),
    Mutation(_add_label_features),
    Mutation(
        _make_linear, suits=lambda task: not (task.featureless or labels_are_scarce(task.objective))
    ),
    Mutation(lambda recipe: _swap_normalization(recipe) if recipe.architecture.skip else {}),
    Mutation(_use_two_layers),
    Mutation(_deepen, larger=True),
    Mutation(lambda recipe: _widen(recipe) if recipe.architecture.layers > 1 else {}, larger=True),
    Mutation(lambda recipe: _swap_dropout(recipe) if 0 < recipe.architecture.dropout < 0.8 else {}),
    Mutation(lambda recipe: {} if recipe.architecture.skip else _swap_normalization(recipe)),
    Mutation(_swap_weight_decay),
    Mutation(lambda recipe: {"normalization": "sum"} if recipe.architecture.batch_norm else {}),
    _swap_layer("gat"),
    _swap_layer("gin"),
)
LINK_MUTATIONS = (
    Mutation(lambda recipe: {"layers": 1}),
    Mutation(_swap_dropout),
    Mutation(_widen, larger=True),
    Mutation(lambda recipe: {"layers": min(recipe.architecture.layers + 1, 4)}, larger=True),
)
