"""What drove one prediction."""

from copy import deepcopy
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch

from gcnkit.data.split import sample
from gcnkit.errors import InputError
from gcnkit.kernels.csr import Csr
from gcnkit.model.devices import running_on
from gcnkit.model.gradients import integrated
from gcnkit.model.state import State
from gcnkit.training.inputs import network_input
from gcnkit.training.jobs.members import MemberProblem
from gcnkit.training.jobs.nodes import NodeProblem


def explanation(state: State, row: int, top: int) -> dict[str, Any]:
    problem, name = state.problem(state.graph), {"id": state.graph.ids[row].as_py()}
    with torch.inference_mode(False), running_on(state.device):
        if isinstance(problem, NodeProblem):
            return name | _of_node(state, problem, row, top)
        if isinstance(problem, MemberProblem):
            return name | _of_member(state, problem, row, top)
    raise InputError(
        "A link model predicts nothing of one node.\nFor its likeliest links, use predict --top."
    )


def _of_member(state: State, problem: MemberProblem, row: int, top: int) -> dict[str, Any]:
    """The inputs start from zero, which for a clip is a skeleton drawn into its centre."""
    network = deepcopy(state.predictor.network).to(state.device).eval().requires_grad_(False)
    x, *rest = problem.feed(state.predictor.recipe).inputs(np.array([row]), None)
    with problem.setting():
        prediction, (effects,) = integrated(state, lambda x: network(x, *rest), x, 0.0)
    effects, members = problem.by_node(effects), problem.members
    first = members.starts[row] if members.kind == "graph" else 0
    by_node, (names, places) = effects.sum(axis=1), problem.input_names(state.encoder)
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


def _of_node(state: State, problem: NodeProblem, row: int, top: int) -> dict[str, Any]:
    graph, task = state.graph, state.task
    run = problem.around(state.predictor, np.array([row]))
    region = run.region
    origin = 0.0 if isinstance(run.x, Csr) else _mean_row(state)
    given = [] if run.hints is None else [run.hints]
    prediction, effects = integrated(state, run.logits, run.x, origin, *given)
    features = sp.csr_array(effects[0])
    hints = effects[1].sum(axis=1) if given else np.zeros(features.shape[0])

    by_node = features.sum(axis=1) + hints
    ranked = 1 + _strongest(by_node[1:], top)
    others, labels = region.nodes[ranked], task.labels.take(region.nodes[ranked])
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
    rows = state.graph._matrix[sample(state.task.rows["train"], 10_000)]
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
