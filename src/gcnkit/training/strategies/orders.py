"""What the leader tells another process for a trial, and its form as plain values and arrays."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import scipy.sparse as sp

from gcnkit.data.matrices import Matrix
from gcnkit.data.records.labels import KINDS, Labels
from gcnkit.graph import Adjacency
from gcnkit.graph.tensors import AS_GIVEN, graph_matrix
from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.kernels.listed_edges import ListedEdges
from gcnkit.nn.models.network import Network
from gcnkit.objectives import OBJECTIVES, LabelStatistics, Objective
from gcnkit.training.loop import Epoch, TrainState
from gcnkit.training.recipe import Recipe
from gcnkit.training.strategies.shards import Shard

Parcel = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Order:
    network: Network
    recipe: Recipe
    seed: int
    train_state: TrainState


def pack_order(order: Order, shard: Shard) -> Parcel:
    history = [vars(epoch) for epoch in order.train_state.history]
    return {
        "weights": order.network.state_dict(),
        "recipe": order.recipe.settings,
        "seed": order.seed,
        "train_state": vars(order.train_state) | {"history": history},
        "graphs": [_pack_graph(graph, shard) for graph in shard.graphs],
        "features": _pack_features(shard.features),
        "objective": _pack_objective(shard.objective),
        "examples": shard.examples and [shard.examples[0], _pack_objective(shard.examples[1])],
        "nodes": shard.nodes,
        "cuts": shard.cuts,
    }


def unpack_order(parcel: Parcel) -> tuple[Order, Shard]:
    graphs = [_unpack_graph(graph) for graph in parcel["graphs"]]
    features = _unpack_features(parcel["features"])
    objective = _unpack_objective(parcel["objective"])
    examples = parcel["examples"]
    examples = examples and (examples[0], _unpack_objective(examples[1]))
    shard = Shard(graphs, features, objective, parcel["nodes"], parcel["cuts"], examples)
    recipe = Recipe.of(**parcel["recipe"])
    network = recipe.architecture.build_network(features.shape[1], objective.width).float()
    network.load_state_dict(parcel["weights"])
    return Order(network, recipe, parcel["seed"], _unpack_train_state(parcel["train_state"])), shard


def _unpack_train_state(parcel: Parcel) -> TrainState:
    restored: Parcel = {
        "history": [Epoch(**epoch) for epoch in parcel["history"]],
        "best_merit": tuple(parcel["best_merit"]),
        "moments": {name: tuple(moments) for name, moments in parcel["moments"].items()},
    }
    return TrainState(**parcel | restored)


def _pack_graph(graph: Adjacency, shard: Shard) -> Parcel:
    assert shard.cuts is not None
    matrix = graph_matrix(graph, None, int(shard.cuts[-1]), AS_GIVEN)
    return {
        "starts": matrix.pattern.starts,
        "columns": matrix.pattern.columns,
        "shape": matrix.shape,
        "edges": None if matrix.pattern.edges is None else vars(matrix.pattern.edges),
        "values": matrix.values,
        "symmetric": matrix.symmetric,
        "directed": graph.directed,
        "normalization": graph.normalization,
    }


def _unpack_graph(parcel: Parcel) -> Adjacency:
    """No kernel reads this pattern: others are made from it, and their bounds are checked."""
    edges = None if parcel["edges"] is None else ListedEdges(**parcel["edges"])
    pattern = Pattern(parcel["starts"], parcel["columns"], tuple(parcel["shape"]), edges)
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


def _pack_objective(objective: Objective) -> Parcel:
    return {
        "labels": _pack_labels(objective.labels),
        "split": objective.split,
        "name": objective.name,
        "statistics": vars(objective.statistics),
        "epoch_metrics": objective.epoch_metrics,
    }


def _unpack_objective(parcel: Parcel) -> Objective:
    labels = _unpack_labels(parcel["labels"])
    split = parcel["split"]
    objective = OBJECTIVES[parcel["name"]](labels, split, LabelStatistics(**parcel["statistics"]))
    return objective.with_epoch_metrics(tuple(parcel["epoch_metrics"]))


def _pack_labels(labels: Labels) -> Parcel:
    contents = {field.name: getattr(labels, field.name) for field in fields(labels)}
    return {"kind": labels.task, "contents": contents}


def _unpack_labels(parcel: Parcel) -> Labels:
    return KINDS[parcel["kind"]](**parcel["contents"])
