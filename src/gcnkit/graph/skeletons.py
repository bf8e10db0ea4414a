"""The skeletons that are known by name, and a graph and a centre from any way of giving one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from gcnkit.errors import InputError, quote
from gcnkit.graph.adjacency import Adjacency


@dataclass(frozen=True)
class Skeleton:
    """Joints in the order of their numbers, each with a name and a place to draw it (y is up)."""

    joints: tuple[str, ...]
    rest_pose: tuple[tuple[float, float], ...]
    edges: tuple[tuple[int, int], ...]
    center: int

    @property
    def adjacency(self) -> Adjacency:
        source, target = np.transpose(self.edges)
        return Adjacency.from_edges(source, target, len(self.joints))


# A figure that faces the viewer. Of a pair of joints this is the left, and the right mirrors it.
_PLACES = {
    "head": (0.0, 1.78),
    "nose": (0.0, 1.66),
    "eye": (0.07, 1.76),
    "ear": (0.18, 1.7),
    "neck": (0.0, 1.45),
    "upper_neck": (0.0, 1.6),
    "spine_shoulder": (0.0, 1.45),
    "spine_middle": (0.0, 1.2),
    "spine_base": (0.0, 0.96),
    "shoulder": (0.22, 1.42),
    "elbow": (0.38, 1.17),
    "wrist": (0.5, 0.94),
    "hand": (0.56, 0.83),
    "hand_tip": (0.62, 0.7),
    "thumb": (0.49, 0.69),
    "hip": (0.14, 0.9),
    "knee": (0.17, 0.5),
    "ankle": (0.18, 0.1),
    "foot": (0.3, 0.0),
}


def _skeleton(joints: str, edges: str, center: int) -> Skeleton:
    def place(name: str) -> tuple[float, float]:
        x, y = _PLACES[name.removeprefix("left_").removeprefix("right_")]
        return -x if name.startswith("right_") else x, y

    names = tuple(joints.split())
    pairs = (edge.split("-") for edge in edges.split())
    bones = tuple((int(source), int(target)) for source, target in pairs)
    return Skeleton(names, tuple(map(place, names)), bones, center)


SKELETONS = {
    "openpose": _skeleton(
        "nose neck right_shoulder right_elbow right_wrist left_shoulder left_elbow left_wrist "
        "right_hip right_knee right_ankle left_hip left_knee left_ankle right_eye left_eye "
        "right_ear left_ear",
        "0-1 0-14 0-15 1-2 1-5 2-3 2-8 3-4 5-6 5-11 6-7 8-9 9-10 11-12 12-13 14-16 15-17",
        center=1,
    ),
    "ntu": _skeleton(
        "spine_base spine_middle upper_neck head left_shoulder left_elbow left_wrist left_hand "
        "right_shoulder right_elbow right_wrist right_hand left_hip left_knee left_ankle "
        "left_foot right_hip right_knee right_ankle right_foot spine_shoulder left_hand_tip "
        "left_thumb right_hand_tip right_thumb",
        "0-1 0-12 0-16 1-20 2-3 2-20 4-5 4-20 5-6 6-7 7-22 8-9 8-20 9-10 10-11 11-24 12-13 13-14 "
        "14-15 16-17 17-18 18-19 21-22 23-24",
        center=20,
    ),
    # COCO has no neck, so the shoulders hang from the nose, which is the centre.
    "coco": _skeleton(
        "nose left_eye right_eye left_ear right_ear left_shoulder right_shoulder left_elbow "
        "right_elbow left_wrist right_wrist left_hip right_hip left_knee right_knee left_ankle "
        "right_ankle",
        "0-1 0-2 0-5 0-6 1-3 2-4 5-7 5-11 6-8 6-12 7-9 8-10 11-13 12-14 13-15 14-16",
        center=0,
    ),
}


def skeleton_named(name: str) -> Skeleton:
    if name.lower() not in SKELETONS:
        raise InputError(
            f"{quote(name)} is not a known skeleton. "
            f"Use {', '.join(SKELETONS)}, or a table of edges."
        )
    return SKELETONS[name.lower()]


def graph_and_center(graph: str | Adjacency | ArrayLike | Tensor) -> tuple[Adjacency, int]:
    """The graph of a skeleton's name or of an edge table, and the centre it has by default."""
    if isinstance(graph, str):
        skeleton = skeleton_named(graph)
        return skeleton.adjacency, skeleton.center
    adjacency = graph if isinstance(graph, Adjacency) else _from_table(graph)
    if not adjacency.num_nodes:
        raise InputError("The graph has no joints. Give its edges, or a skeleton's name.")
    return adjacency, central_joint(adjacency)


def joint_hops(graph: Adjacency) -> np.ndarray:
    """The hops between each two joints, whichever way the edges run."""
    pattern = graph.matrix.pattern
    undirected = Adjacency.from_edges(pattern.rows(), pattern.columns, graph.num_nodes)
    return undirected.hop_distances().numpy(force=True)


def central_joint(graph: Adjacency) -> int:
    """The joint that reaches the most others, in the fewest hops in all; of equals, the first."""
    hops = joint_hops(graph)
    reached = np.isfinite(hops)
    return int(np.lexsort((np.where(reached, hops, 0).sum(axis=1), -reached.sum(axis=1)))[0])


def _from_table(table: ArrayLike | Tensor) -> Adjacency:
    """(edges, 2), or (2, edges). A 2 by 2 table is read as two pairs."""
    try:
        ends = table.numpy(force=True) if isinstance(table, Tensor) else np.asarray(table)
    except ValueError:
        ends = np.zeros(0)
    if ends.ndim != 2 or 2 not in ends.shape:
        raise InputError(
            "The graph must be a skeleton's name, an Adjacency, or a table of edges with the "
            "shape (edges, 2) or (2, edges)."
        )
    source, target = ends.T if ends.shape[1] == 2 else ends
    return Adjacency.from_edges(source, target)
