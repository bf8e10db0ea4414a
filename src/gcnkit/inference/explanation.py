"""What drove one prediction."""

from copy import deepcopy
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from gcnkit.data.splits.parts import sample
from gcnkit.errors import InputError
from gcnkit.inference.gradients import integrated
from gcnkit.inference.inputs import network_input
from gcnkit.kernels.csr import Csr
from gcnkit.model.state import State
from gcnkit.runtime.devices import running_on
from gcnkit.training.tasks.collection import CollectionTask
from gcnkit.training.tasks.nodes import NodeTask


def explanation(state: State, row: int, top: int) -> dict[str, Any]:
    task, name = state.task(state.graph), {"id": state.graph.ids[row].as_py()}
    with torch.inference_mode(False), running_on(state.device):
        if isinstance(task, NodeTask):
            return name | _of_node(state, task, row, top)
        if isinstance(task, CollectionTask):
            return name | _of_member(state, task, row, top)
    raise InputError(
        "A link model predicts nothing of one node.\nFor its likeliest links, use predict --top."
    )


def _of_member(state: State, task: CollectionTask, row: int, top: int) -> dict[str, Any]:
    """The inputs start from zero, which for a clip is a skeleton drawn into its centre."""
    network = deepcopy(state.predictor.network).to(state.device).eval().requires_grad_(False)
    x, *rest = task.feed(state.predictor.recipe).inputs(np.array([row]), None)
    with task.setting():
        prediction, (effects,) = integrated(state, lambda x: network(x, *rest), x, 0.0)
    effects, members = task.by_node(effects), task.members
    first = members.starts[row] if members.kind == "graph" else 0
    by_node, (names, places) = effects.sum(axis=1), task.input_names(state.encoder)
    by_column = np.bincount(places, effects.sum(axis=0))
    return prediction | {
        "nodes": [
            {"id": members.nodes[int(first + k)].as_py(), "effect": float(by_node[k])}
            for k in _strongest(by_node, top)
        ],
        "columns": [
            {"name": names[k], "effect": float(by_column[k])} for k in _strongest(by_column, top)
        ],
    }


def _of_node(state: State, task: NodeTask, row: int, top: int) -> dict[str, Any]:
    graph, objective = state.graph, state.objective
    run = task.around(state.predictor, np.array([row]))
    region = run.region
    origin = 0.0 if isinstance(run.x, Csr) else _mean_row(state)
    given = [] if run.hints is None else [run.hints]
    prediction, effects = integrated(state, run.logits, run.x, origin, *given)
    features = sp.csr_array(effects[0])
    hints = effects[1].sum(axis=1) if given else np.zeros(features.shape[0])

    by_node = features.sum(axis=1) + hints
    ranked = 1 + _strongest(by_node[1:], top)
    others, labels = region.nodes[ranked], objective.labels.take(region.nodes[ranked])
    neighbours = zip(
        graph.ids.take(others).to_pylist(),
        by_node[ranked].tolist(),
        np.array(region.sizes).searchsorted(ranked, side="right").tolist(),
        np.where(labels.known, labels.spelled().astype(object), np.array(None)).tolist(),
        strict=True,
    )
    return prediction | {
        "own_features": float(features[[0]].sum()),
        "neighbours_features": float(features[1:].sum()),
        "training_labels": float(hints.sum()),
        "neighbours": [
            dict(zip(("id", "effect", "hops", "label"), n, strict=True)) for n in neighbours
        ],
        "columns": [] if state.encoder.identities else _columns(state, features, top),
    }


def _mean_row(state: State) -> Any:
    rows = state.graph.feature_matrix[sample(state.objective.rows["train"], 10_000)]
    x: Any = network_input(rows, state.predictor.recipe, state.device)
    return x.mean(0)


def _columns(state: State, features: sp.csr_array, top: int) -> list[dict[str, Any]]:
    names, places = state.encoder.meanings()
    total, own = (np.bincount(places, part.sum(axis=0)) for part in (features, features[[0]]))
    return [
        {
            "name": names[k],
            "effect": float(total[k]),
            "own": float(own[k]),
        }
        for k in _strongest(total, top)
    ]


def _strongest(effects: np.ndarray, top: int) -> np.ndarray:
    ranked = np.argsort(-np.abs(effects), kind="stable")[:top]
    return ranked[effects[ranked] != 0]
