"""A collection in one array: clips as (N, C, T, V) or (N, C, T, V, M), or signals as (N, V, C)."""

from dataclasses import replace
from typing import Any

import numpy as np

from gcnkit.data import limits
from gcnkit.data.assembly.arrays import Arrays, labels_and_split, validate_edges, validate_features
from gcnkit.data.assembly.collection.axes import SHAPES, check_clip_axes, check_node_axis
from gcnkit.data.assembly.collection.clips import blank_unseen_joints, motion_of
from gcnkit.data.assembly.collection.coordinates import count_coordinates
from gcnkit.data.assembly.collection.shared import Shared, skeleton_name
from gcnkit.data.assembly.edge_table import read_edge_list
from gcnkit.data.cells.ids import number_ids
from gcnkit.data.cells.numbers import LARGEST
from gcnkit.data.datasets import (
    ClipDataset,
    Collection,
)
from gcnkit.data.io.gather import gather
from gcnkit.data.options import Options
from gcnkit.data.records.columns import Columns, Rows
from gcnkit.data.records.examples import Examples
from gcnkit.data.schema.edge_columns import edge_columns
from gcnkit.errors import InputError
from gcnkit.runtime import resources


def read_stacked_collection(
    arrays: Arrays, links: list[Any], options: Options, like: Collection | None
) -> Collection:
    """``like`` is a model's collection, whose graph and channels this one must have."""
    name = arrays.name
    x = np.asarray(arrays.x)
    if not 3 <= x.ndim <= 5 or not x.size or x.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {x.dtype} values of shape {x.shape}.\nGive {SHAPES}.")
    of_any_array = "split", "source", "target", "weight"
    allowed = (*of_any_array, "center") if x.ndim > 3 else of_any_array
    options.refuse(f"{name} is an array", allowed, features=options.features is not None)
    nodes, channels = x.shape[1:] if x.ndim == 3 else (x.shape[3], x.shape[1])
    shared = _read_shared_graph(arrays, nodes, links, options, like)
    if like:
        kind = like.unit
        expected = (len(shared.nodes), like.feature_matrix.shape[1])
        if (kind == "clip") != (x.ndim > 3) or kind == "graph" or (nodes, channels) != expected:
            raise InputError(
                f"{name} has the shape {x.shape}, but the model takes {kind}s with {expected[0]:,} "
                f"nodes V and {expected[1]:,} channels C.\nGive {SHAPES}."
            )
    elif nodes != len(shared.nodes):
        raise InputError(
            f"{name} has the shape {x.shape}, but the skeleton has {len(shared.nodes)} joints V.\n"
            f"Give {SHAPES}."
        )
    collection: Collection
    if x.ndim == 3:
        values = validate_features(name, x.reshape(-1, channels), arrays.borrowed)
        collection = shared.with_signals(name, number_ids(0, len(x)), Rows(matrix=values))
    else:
        collection = _clips(name, x, shared, options.center, like)
    labels, split = labels_and_split(arrays, len(x), options)
    return replace(collection, examples=Examples.of_each(len(x), label=labels, split=split))


def _read_shared_graph(
    arrays: Arrays, count: int, links: list[Any], options: Options, like: Collection | None
) -> Shared:
    if links and (like or arrays.edges is not None):
        holder = "The model" if like else arrays.name
        raise InputError(f"{holder} has the edges already.\nLeave out --edges.")
    if like:
        return Shared.of_model(like)
    if skeleton := skeleton_name(links):
        return Shared.of_skeleton(skeleton)
    nodes = number_ids(0, count)
    shape = np.asarray(arrays.x).shape
    if arrays.edges is not None:
        if arrays.edges.size and arrays.edges.dtype.kind in "iu":
            check_node_axis(arrays.name, shape, int(arrays.edges.max()) + 1)
        edges, _ = validate_edges(arrays.name, arrays.edges, arrays.weight, count)
        return Shared(nodes, replace(edges, directed=bool(options.directed)))
    if not links:
        raise InputError(
            f'{arrays.name} comes without edges.\nAdd an array "edges", or pass --edges with a '
            "table or a skeleton: openpose, ntu or coco."
        )
    found = gather([], links, options.given, options.conventions)
    table = found.edge_table(nodes, options.given, qualify=False)
    columns = edge_columns(table, nodes, options.given, Columns(), find_weight=True)
    place = f"{arrays.name}, whose nodes are 0 to {count - 1:,}"
    listed = read_edge_list(table, columns, options.directed)
    ends = listed.positions(number_ids(0, max(shape[1:])))
    if len(ends) and ends.min() >= 0:
        check_node_axis(arrays.name, shape, int(ends.max()) + 1)
    edges, _ = listed.among(nodes, place, "error")
    return Shared(nodes, edges)


def _clips(
    name: str, x: np.ndarray, shared: Shared, center: str | None, like: Collection | None
) -> ClipDataset:
    is_skeleton = bool(shared.skeleton) or center is not None
    if not like:
        check_clip_axes(name, x, is_skeleton)
    x = x if x.ndim == 5 else x[..., None]
    channels, people = x.shape[1], x.shape[4]
    limits.check_count(name, people, limits.PEOPLE, "people in one clip")
    resources.check_memory(name, 8 * x.size)
    if np.fmax.reduce(np.abs(x), axis=None) > LARGEST:
        raise InputError(f"{name} has infinite values.\nWrite NaN for a joint that wasn't seen.")
    # Shorter clips are padded at the end, with zeros or NaN.
    filled = (np.nan_to_num(x) != 0).any(axis=(1, 3, 4))
    sizes = np.maximum((filled * np.arange(1, x.shape[2] + 1)).max(axis=1), 1)
    clips, frames = np.nonzero(np.arange(x.shape[2]) < sizes[:, None])
    values = x.transpose(0, 2, 4, 3, 1)[clips, frames].astype(np.float32).reshape(-1, channels)
    if isinstance(like, ClipDataset):
        motion = replace(like.motion, people=people)
    else:
        coordinates = count_coordinates(values, shared, is_skeleton)
        names = [*"xyz"[:coordinates], *(f"channel {k}" for k in range(coordinates, channels))]
        motion = motion_of(shared, names, coordinates, center, people)
    found = shared.with_clips(
        name, number_ids(0, len(x)), values, motion, sizes, frames.astype(float)
    )
    blank_unseen_joints(found)
    return found
