"""`show`: one graph convolution, step by step, as a picture."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from matplotlib.figure import Figure
from torch import Tensor

from gcnkit.atomic import expand_home, new_file
from gcnkit.data.assembly.arrays import validate_features
from gcnkit.data.cells.ids import number_ids
from gcnkit.data.datasets import Collection, DatabaseDataset, Dataset, Graph
from gcnkit.data.features.encoder import fit_encoder
from gcnkit.data.matrices import Matrix
from gcnkit.errors import InputError, check_number
from gcnkit.graph import Adjacency
from gcnkit.graph.normalization import Normalization
from gcnkit.nn import GCNConv
from gcnkit.report.convolution.figure import draw_steps
from gcnkit.report.convolution.steps import convolution_steps, random_weight


def show(
    graph: Graph | Adjacency,
    out: str | os.PathLike[str] | None = None,
    *,
    x: Tensor | np.ndarray | None = None,
    layer: GCNConv | None = None,
    node: str | int | None = None,
    normalization: Normalization = "symmetric",
    seed: int = 0,
) -> Figure:
    """Draw a graph beside heatmaps of each step of a convolution on it.

    Args:
        graph: From `read`, or an `Adjacency` that is not normalised.
        out: A ``.png`` or ``.svg`` file to write.
        x: The features. By default those of ``graph``, or else one for each node.
        layer: Gives W and b. By default W is random, by ``seed``, and b is 0.
        node: Show this id's neighbourhood. On a graph of over ten nodes, one is chosen anyway.
        normalization: The matrix that aggregates the features.
        seed: Decides W, where no ``layer`` is given.

    Returns:
        The Matplotlib figure.
    """
    path = None if out is None else expand_home(out)
    if path is not None and (path.suffix.lower() not in (".png", ".svg") or path.is_dir()):
        raise InputError(f"{path} is not the name of a picture.\nEnd it with .png or .svg.")
    if not isinstance(graph, Graph | Adjacency):
        raise InputError(f"show takes a Graph or an Adjacency, not a {type(graph).__name__}.")
    if isinstance(graph, DatabaseDataset):
        raise InputError(f"{graph.name} is a database.\nFor its schema, use inspect.")
    if isinstance(graph, Collection):
        raise InputError(f"{graph.name} holds many {graph.unit}s.\nGive show one graph.")
    if not graph.num_nodes:
        raise InputError("The graph has no nodes.\nGive it at least one edge.")
    check_number("seed", seed, 0, 2**62)
    adjacency = graph.adjacency if isinstance(graph, Graph) else graph
    ids = graph.ids if isinstance(graph, Dataset) else number_ids(0, graph.num_nodes)
    features, names = _choose_features(graph, x)
    scaled = x is None and isinstance(graph, Dataset) and bool(graph.features.table and names)
    names = [str(name) for name in ids.to_pylist()] if names is None else names

    weight, bias = _choose_parameters(layer, len(names), int(seed))
    steps = convolution_steps(adjacency, ids, features, names, weight, bias, normalization, node)
    figure = draw_steps(replace(steps, scaled=scaled))
    if path is not None:
        with new_file(path) as staged:
            figure.savefig(staged, format=path.suffix.lower()[1:])
    return figure


def _choose_features(graph: Graph | Adjacency, x: Any) -> tuple[Matrix, list[str] | None]:
    """The matrix and its columns' names, which are None where each column is a node."""
    if x is not None:
        x = x.to_dense().double().numpy(force=True) if isinstance(x, Tensor) else np.asarray(x)
        features = validate_features("x", x[:, None] if x.ndim == 1 else x)
        if features.shape[0] != graph.num_nodes:
            raise InputError(f"x has {len(x):,} rows, but there are {graph.num_nodes:,} nodes.")
    elif isinstance(graph, Dataset):
        encoded = fit_encoder(graph, np.arange(graph.num_nodes))
        return encoded.matrix, encoded.encoder.feature_names or None
    else:
        return sp.eye_array(graph.num_nodes, dtype=np.float32, format="csr"), None
    return features, [f"x{k}" for k in range(features.shape[1])]


def _choose_parameters(
    layer: GCNConv | None, width: int, seed: int
) -> tuple[Tensor, Tensor | None]:
    if layer is None:
        return random_weight(width, seed), None
    if not isinstance(layer, GCNConv) or torch.nn.parameter.is_lazy(layer.lin.weight):
        raise InputError("The layer must be a gcnkit.nn.GCNConv that has its weights.")
    if layer.lin.weight.shape[1] != width:
        raise InputError(f"The layer takes {layer.lin.weight.shape[1]} features, not {width:,}.")
    return layer.lin.weight, layer.bias
