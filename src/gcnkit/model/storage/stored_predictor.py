"""A predictor as named arrays: the network's weights, and those of the trees or the ranker."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from gcnkit.inference.predictor import Predictor
from gcnkit.inference.trees.blend import Blend, View
from gcnkit.inference.trees.forest import Forest
from gcnkit.nn.models.ranker import Ranker

TREES, RANKER = "trees:", "ranker:"  # No name of a module has a colon.
_FOREST = "offsets", "roots", "outputs", "features", "thresholds", "children", "values"


@dataclass(frozen=True)
class BlendFacts:
    """What the manifest says of a `Blend`."""

    hops: int
    network_weight: float
    trees_weight: float

    @staticmethod
    def of(blend: Blend) -> "BlendFacts":
        return BlendFacts(blend.view.hops, blend.network_weight, blend.trees_weight)


def list_weights(predictor: Predictor) -> dict[str, np.ndarray]:
    blend, ranker = predictor.postprocessing.blend, predictor.postprocessing.ranker
    weights = predictor.network.state_dict() | (ranker.state_dict(prefix=RANKER) if ranker else {})
    arrays = {name: value.numpy() for name, value in weights.items()}
    if blend:
        arrays |= {TREES + name: getattr(blend.forest, name) for name in _FOREST}
        arrays[TREES + "columns"] = blend.view.columns
    return arrays


def load_weights(module: nn.Module, arrays: dict[str, np.ndarray], prefix: str = "") -> None:
    own = (name for name in arrays if name.startswith(prefix) and ":" not in name[len(prefix) :])
    module.load_state_dict({name[len(prefix) :]: torch.from_numpy(arrays[name]) for name in own})


def restore_blend(facts: BlendFacts, arrays: dict[str, np.ndarray]) -> Blend:
    forest = Forest(**{name: arrays[TREES + name] for name in _FOREST})
    view = View(arrays[TREES + "columns"], facts.hops)
    return Blend(forest, view, facts.network_weight, facts.trees_weight)


def restore_ranker(arrays: dict[str, np.ndarray]) -> Ranker:
    ranker = Ranker().float()
    load_weights(ranker, arrays, RANKER)
    return ranker.eval().requires_grad_(False)
