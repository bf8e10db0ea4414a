"""What drove one prediction, by integrated gradients (Sundararajan, Taly and Yan 2017).

The inputs move in a line from "nothing is known" to their values. An input's effect is its
distance times the mean gradient on the way, so the effects add up to the change in the evidence.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnkit.data.split import sample
from gcnkit.kernels.csr import Csr
from gcnkit.model.devices import running_on
from gcnkit.model.state import State
from gcnkit.training.inputs import network_input
from gcnkit.training.predictor import Pass

POINTS = 32


def explanation(state: State, row: int, top: int) -> dict[str, Any]:
    graph, task, centre = state.graph, state.task, np.array([row])
    region = state.surroundings(graph, centre)
    with torch.inference_mode(False), running_on(state.device):
        run = Pass(state.predictor, task, region, state.device)
        answers = task.answers(run.logits().cpu().numpy(), state.predictor.readout)
        (start, end), features, hints = _integrated(state, run, answers.chosen[0])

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
    return {
        "id": graph.ids[row].as_py(),
        "prediction": task.labels.spelled(answers.chosen).tolist()[0],
        "confidence": None if np.isnan(answers.confidence[0]) else float(answers.confidence[0]),
        "evidence": end,
        "baseline": start,
        "own_features": float(features[[0]].sum()),
        "neighbours_features": float(features[1:].sum()),
        "training_labels": float(hints.sum()),
        "neighbours": [
            dict(zip(("id", "effect", "hops", "label"), n, strict=True)) for n in neighbours
        ],
        "columns": [] if state.encoder.identities else _columns(state, features, top),
    }


def _integrated(
    state: State, run: Pass, chosen: Any
) -> tuple[list[float], sp.csr_array, np.ndarray]:
    """The evidence at both ends, the effect of each node's features, and that of its hints."""
    x, readout = run.x, state.predictor.readout
    values, origin = (x.values, 0.0) if isinstance(x, Csr) else (x, _mean_row(state))
    ways = [values - origin] + ([] if run.hints is None else [run.hints])

    def evidence(moved: Tensor, hints: Tensor | None = None) -> Tensor:
        inputs = Csr(x.pattern, origin + moved) if isinstance(x, Csr) else origin + moved
        logits = run.logits(inputs, hints)[0].double()
        shift = torch.tensor(readout.shift, dtype=logits.dtype, device=logits.device)
        return state.task.evidence(logits * readout.scale + shift, chosen)

    effects = [torch.zeros_like(way) for way in ways]
    for point, weight in zip(*np.polynomial.legendre.leggauss(POINTS), strict=True):
        inputs = [(way * float(point + 1) / 2).requires_grad_() for way in ways]
        gradients = torch.autograd.grad(evidence(*inputs), inputs)
        for effect, way, gradient in zip(effects, ways, gradients, strict=True):
            effect.addcmul_(way, gradient, value=weight / 2)
    ends = [evidence(*(way * share for way in ways)).item() for share in (0, 1)]

    features, *hints = (effect.cpu().double().numpy() for effect in effects)
    if isinstance(x, Csr):
        features = sp.csr_array((features, x.pattern.columns, x.pattern.starts), x.shape)
    return ends, sp.csr_array(features), hints[0].sum(axis=1) if hints else np.zeros(x.shape[0])


def _mean_row(state: State) -> Any:
    rows = state.graph._matrix[sample(state.task.rows["train"], 10_000)]
    x: Any = network_input(rows, state.predictor.recipe, state.device)
    return x.mean(0)


def _columns(state: State, features: sp.csr_array, top: int) -> list[dict[str, Any]]:
    names, places = state.encoder.meanings()
    places = np.append(places, len(names) + np.arange(state.encoder.matrix_width))
    total, own = (np.bincount(places, part.sum(axis=0)) for part in (features, features[[0]]))
    return [
        {
            "name": names[k] if k < len(names) else f"x{k - len(names)}",
            "effect": float(total[k]),
            "own": float(own[k]),
        }
        for k in _strongest(total, top)
    ]


def _strongest(effects: np.ndarray, top: int) -> np.ndarray:
    ranked = np.argsort(-np.abs(effects), kind="stable")[:top]
    return ranked[effects[ranked] != 0]
