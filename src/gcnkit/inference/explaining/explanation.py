"""What drove one prediction."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from gcnkit.data.features.encoder import Encoder
from gcnkit.data.splits.parts import sample
from gcnkit.errors import InputError
from gcnkit.inference.base import Inference
from gcnkit.inference.explaining.gradients import integrate_gradients
from gcnkit.inference.inputs import network_input
from gcnkit.inference.kinds.collection import CollectionInference
from gcnkit.inference.kinds.nodes import NodeInference
from gcnkit.inference.passes import KHopPass, Region
from gcnkit.inference.predictor import Predictor
from gcnkit.inference.trees.blend import Blend, View
from gcnkit.inference.trees.neighbourhood import share_among_senders
from gcnkit.kernels.csr import Csr

AVERAGED_ROWS = 10_000


def explain_prediction(
    inference: Inference, predictor: Predictor, encoder: Encoder, row: int, top: int
) -> dict[str, Any]:
    name = {"id": inference.dataset.ids[row].as_py()}
    if isinstance(inference, NodeInference):
        return name | _explain_node(inference, predictor, encoder, row, top)
    if isinstance(inference, CollectionInference):
        return name | _explain_member(inference, predictor, encoder, row, top)
    raise InputError(
        "A link model predicts nothing of one node.\n"
        "For its likeliest links, use predict --top. For what matters overall, leave out the id."
    )


def _explain_member(
    inference: CollectionInference, predictor: Predictor, encoder: Encoder, row: int, top: int
) -> dict[str, Any]:
    """The inputs start from zero, which for a clip is a skeleton drawn into its centre."""
    network = predictor.frozen_network(inference.device)
    x, *rest = inference.loader(predictor.architecture).collate(np.array([row]), None)
    calibration = predictor.postprocessing.calibration
    with inference.setting():
        prediction, (effects,) = integrate_gradients(
            inference.objective, calibration, lambda x: network(x, *rest), x, 0.0
        )
    effects = inference.by_node(effects)
    node_ids = inference.dataset.node_ids_of(row)
    names, places = inference.name_inputs(encoder)
    by_node = effects.sum(axis=1)
    by_column = np.bincount(places, effects.sum(axis=0))
    return prediction | {
        "nodes": [
            {"id": node_ids[int(k)].as_py(), "effect": float(by_node[k])}
            for k in _strongest(by_node, top)
        ],
        "columns": [
            {"name": names[k], "effect": float(by_column[k])} for k in _strongest(by_column, top)
        ],
    }


def _explain_node(
    inference: NodeInference, predictor: Predictor, encoder: Encoder, row: int, top: int
) -> dict[str, Any]:
    objective = inference.objective
    calibration = predictor.postprocessing.calibration
    run = inference.k_hop_pass(predictor, np.array([row]))
    origin = 0.0 if isinstance(run.x, Csr) else _mean_row(inference, predictor)
    labels_shown = [] if run.label_features is None else [run.label_features]
    logits = run.logits
    of_trees: list[Tensor] = []
    if blend := predictor.postprocessing.blend:
        logits, of_trees = _add_trees(inference, blend, run, row)
    prediction, effects = integrate_gradients(
        objective, calibration, logits, run.x, origin, *labels_shown, *of_trees
    )
    of_features, of_degree = sp.csr_array(effects[0]), 0.0
    of_labels = effects[1].sum(axis=1) if labels_shown else np.zeros(of_features.shape[0])
    if blend:
        shared, of_degree = _share_out(inference, blend.view, run.region, effects[-1].sum(axis=1))
        shared.resize(of_features.shape)
        of_features = of_features + shared

    by_node = of_features.sum(axis=1) + of_labels
    ranked = 1 + _strongest(by_node[1:], top)
    others = run.region.nodes[ranked]
    is_stored = others < len(objective.split)
    spelled = np.full(len(others), None, object)
    labels = objective.labels.take(others[is_stored])
    spelled[is_stored] = np.where(labels.known, labels.spell().astype(object), np.array(None))
    columns = {
        "id": inference.dataset.ids.take(others).to_pylist(),
        "effect": by_node[ranked].tolist(),
        "hops": np.array(run.region.sizes).searchsorted(ranked, side="right").tolist(),
        "label": spelled.tolist(),
    }
    meanings = inference.name_inputs(encoder)
    neighbours = zip(*columns.values(), strict=True)
    return prediction | {
        "own_features": float(of_features[[0]].sum()) + of_degree,
        "neighbours_features": float(of_features[1:].sum()),
        "training_labels": float(of_labels.sum()),
        "neighbours": [dict(zip(columns, values, strict=True)) for values in neighbours],
        "columns": [] if encoder.identities else _rank_columns(*meanings, of_features, top),
    }


def _add_trees(
    inference: NodeInference, blend: Blend, run: KHopPass, row: int
) -> tuple[Any, list[Tensor]]:
    """The blend's logits as a function, whose last input is what each of the trees' inputs adds."""
    parts = blend.forest.attribute(inference.tree_inputs(blend.view, np.array([row]))[0])
    usual, additions = (torch.from_numpy(part).float().to(inference.device) for part in parts)

    def logits(*inputs: Any) -> Tensor:
        of_trees = usual + inputs[-1].sum(0)
        return blend.network_weight * run.logits(*inputs[:-1]) + blend.trees_weight * of_trees

    return logits, [additions]


def _share_out(
    inference: NodeInference, view: View, region: Region, effects: np.ndarray
) -> tuple[sp.csr_array, float]:
    """The effects of the trees' inputs, as those of the region's features and of the degree."""
    shared, of_degree = effects[None], 0.0
    if view.hops:
        usual = inference.tree_inputs(View(view.columns), _sample_usual_rows(inference)).mean(
            axis=0
        )
        x = inference.region_columns(region, view)
        shared, of_degree = share_among_senders(region.adjacency, x, usual, view.hops, effects)
    nodes, columns = shared.nonzero()
    return sp.csr_array(
        (shared[nodes, columns], (nodes, view.columns[columns])),
        (len(shared), view.columns[-1] + 1),
    ), of_degree


def _sample_usual_rows(inference: NodeInference) -> np.ndarray:
    """The training rows; or, in a graph that has none, any."""
    rows = inference.objective.rows["train"]
    return sample(rows if len(rows) else np.arange(inference.dataset.num_nodes), AVERAGED_ROWS)


def _mean_row(inference: NodeInference, predictor: Predictor) -> Any:
    features = inference.inputs(predictor.architecture)[_sample_usual_rows(inference)]
    x: Any = network_input(features, predictor.architecture, inference.device)
    return x.mean(0)


def _rank_columns(
    names: list[str], places: np.ndarray, effects: sp.csr_array, top: int
) -> list[dict[str, Any]]:
    total = np.bincount(places, effects.sum(axis=0))
    own = np.bincount(places, effects[[0]].sum(axis=0))
    return [
        {"name": names[k], "effect": float(total[k]), "own": float(own[k])}
        for k in _strongest(total, top)
    ]


def _strongest(effects: np.ndarray, top: int) -> np.ndarray:
    ranked = np.argsort(-np.abs(effects), kind="stable")[:top]
    return ranked[effects[ranked] != 0]
