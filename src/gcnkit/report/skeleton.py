"""A clip model's skeleton, with its learned edge importance, as plain values."""

from typing import Any

import numpy as np

from gcnkit.graph.skeletons import SKELETONS
from gcnkit.inference.kinds.clips import ClipInference
from gcnkit.nn.stgcn import STGCN
from gcnkit.report.layout import spread_out


def skeleton_facts(inference: ClipInference, network: STGCN) -> dict[str, Any]:
    """``bones`` lists two joints and an importance, the mean of both directions, largest first."""
    learned = network.edge_importance().numpy()
    edges = inference.dataset.adjacency.to_dense().numpy() != 0
    bones = [
        [int(a), int(b), float((learned[a, b] + learned[b, a]) / (int(edges[a, b]) + edges[b, a]))]
        for a, b in zip(*np.nonzero(np.triu(edges | edges.T, 1)), strict=True)
    ]
    names = [str(name) for name in inference.dataset.node_ids.to_pylist()]
    # The picture holds no text of the user's, so other ids than short numbers get a number there.
    plain = all(name.isascii() and name.isdecimal() and len(name) < 4 for name in names)
    return {
        "names": names if plain else [f"{k} {name}" for k, name in enumerate(names)],
        "marks": [int(name) for name in names] if plain else list(range(len(names))),
        "points": _points(inference, edges).tolist(),
        "bones": sorted(bones, key=lambda bone: -bone[2]),
    }


def _points(inference: ClipInference, edges: np.ndarray) -> np.ndarray:
    motion = inference.dataset.motion
    if motion.skeleton:
        return np.array(SKELETONS[motion.skeleton].rest_pose)
    if motion.coordinates:
        pose = inference.usual_pose()
        pose = pose[:, np.argsort(np.ptp(pose, axis=0))[-2:]]  # Its longest axis stands upright.
        pose = pose - pose[motion.center]
        pose[:, 1] *= -1 if pose[:, 1].max() > -pose[:, 1].min() else 1  # Legs reach farthest.
        gaps = np.linalg.norm(pose[:, None] - pose, axis=2) + np.diag(np.full(len(pose), np.inf))
        if np.median(gaps.min(axis=1)) > np.ptp(pose) / 40:
            return pose
    return spread_out(edges)
