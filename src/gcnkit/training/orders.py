"""What the leader tells another process for a trial, and its form as plain values and arrays."""

from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnkit.data.labels import KINDS, Labels
from gcnkit.data.matrices import Matrix
from gcnkit.graph import Adjacency
from gcnkit.graph.tensors import AS_GIVEN, graph_matrix
from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.nn.stack import Stack
from gcnkit.training.loop import Course, Epoch
from gcnkit.training.recipes import Recipe, recipe_stack
from gcnkit.training.shares import Share
from gcnkit.training.tasks import Task, task_for

Parcel = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Order:
    network: Stack
    recipe: Recipe
    seed: int
    course: Course


def pack_order(order: Order, share: Share) -> Parcel:
    history = [vars(epoch) for epoch in order.course.history]
    return {
        "weights": order.network.state_dict(),
        "recipe": asdict(order.recipe),
        "seed": order.seed,
        "course": vars(order.course) | {"history": history},
        "graphs": [_pack_graph(graph, share) for graph in share.graphs],
        "features": _pack_features(share.features),
        "task": _pack_task(share),
        "nodes": share.nodes,
        "cuts": share.cuts,
    }


def unpack_order(parcel: Parcel) -> tuple[Order, Share]:
    graphs = [_unpack_graph(graph) for graph in parcel["graphs"]]
    features, task = _unpack_features(parcel["features"]), _unpack_task(parcel["task"])
    share = Share(graphs, features, task, parcel["nodes"], parcel["cuts"])
    recipe = Recipe(**parcel["recipe"])
    network = recipe_stack(recipe, features.shape[1], task.width).float()
    network.load_state_dict(parcel["weights"])
    return Order(network, recipe, parcel["seed"], _unpack_course(parcel["course"])), share


def _unpack_course(parcel: Parcel) -> Course:
    restored: Parcel = {
        "history": [Epoch(**epoch) for epoch in parcel["history"]],
        "best_merit": tuple(parcel["best_merit"]),
        "moments": {name: tuple(moments) for name, moments in parcel["moments"].items()},
    }
    return Course(**parcel | restored)


def _pack_graph(graph: Adjacency, share: Share) -> Parcel:
    assert share.cuts is not None
    matrix = graph_matrix(graph, None, int(share.cuts[-1]), AS_GIVEN)
    return {
        "starts": matrix.pattern.starts,
        "columns": matrix.pattern.columns,
        "shape": matrix.shape,
        "values": matrix.values,
        "symmetric": matrix.symmetric,
        "directed": graph.directed,
        "normalization": graph.normalization,
    }


def _unpack_graph(parcel: Parcel) -> Adjacency:
    """No kernel reads this pattern: `Share.among` makes others from it, and checks their bounds."""
    pattern = Pattern(parcel["starts"], parcel["columns"], tuple(parcel["shape"]))
    matrix = Csr(pattern, parcel["values"], parcel["symmetric"])
    return Adjacency(matrix, parcel["directed"], parcel["normalization"])


def _pack_features(features: Matrix) -> np.ndarray | Parcel:
    if isinstance(features, np.ndarray):
        return features
    return {"arrays": [features.data, features.indices, features.indptr], "shape": features.shape}


def _unpack_features(parcel: np.ndarray | Parcel) -> Matrix:
    if isinstance(parcel, np.ndarray):
        return parcel
    features = sp.csr_array(tuple(parcel["arrays"]), tuple(parcel["shape"]))
    features.check_format()
    return features


def _pack_task(share: Share) -> Parcel:
    assert share.training_labels is not None
    return {
        "labels": _pack_labels(share.task.labels),
        "split": share.task.split,
        "training_labels": _pack_labels(share.training_labels),
        "quick_keys": share.task.quick_keys,
    }


def _unpack_task(parcel: Parcel) -> Task:
    labels, split = _unpack_labels(parcel["labels"]), parcel["split"]
    kind = type(task_for(labels, split))
    task = kind(labels, split, _unpack_labels(parcel["training_labels"]))
    vars(task)["quick_keys"] = tuple(parcel["quick_keys"])  # The leader's rows have decided them.
    return task


def _pack_labels(labels: Labels) -> Parcel:
    contents = {field.name: getattr(labels, field.name) for field in fields(labels)}
    return {"kind": labels.task, "contents": contents}


def _unpack_labels(parcel: Parcel) -> Labels:
    return KINDS[parcel["kind"]](**parcel["contents"])
