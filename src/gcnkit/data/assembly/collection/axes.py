"""Whether an array of clips or signals has its axes in the expected order."""

import numpy as np

from gcnkit.errors import InputError

SHAPES = "clips (N, C, T, V) or (N, C, T, V, M), or signals (N, V, C)"
POSE_CHANNELS = 4  # At most x, y, z and a confidence.


def check_node_axis(name: str, shape: tuple[int, ...], ends: int) -> None:
    """``ends`` counts the nodes up to the last that an edge names."""
    count = shape[1] if len(shape) == 3 else shape[3]
    if ends != count and ends in shape[1:] and (ends > count or len(shape) > 3):
        raise InputError(
            f"{name} has the shape {shape}, with {count:,} nodes V, but the edges join {ends:,}, "
            f"as many as axis {shape.index(ends, 1)} has.\nGive {SHAPES}; numpy.transpose reorders "
            "the axes. If the last node has no edges, list one from it to itself."
        )


def check_clip_axes(name: str, x: np.ndarray, is_skeleton: bool) -> None:
    channels, frames = x.shape[1:3]
    if is_skeleton and frames <= POSE_CHANNELS < channels:
        raise InputError(
            f"{name} has the shape {x.shape}, with {channels:,} channels C in {frames} frames "
            f"T. The frames seem to come first.\nGive {SHAPES}; numpy.transpose reorders the axes."
        )
    if x.ndim == 5 and _has_channels_last(x):
        raise InputError(
            f"{name} has the shape {x.shape}, which looks like (N, M, T, V, C), with the people "
            "first. Clips are (N, C, T, V, M).\nSwap the two with x.transpose(0, 4, 2, 3, 1). If "
            "the order is right already, add a last person of zeros."
        )


def _has_channels_last(x: np.ndarray) -> bool:
    """A person may be absent from a clip, but a coordinate never is."""
    first, last = x.shape[1], x.shape[4]
    if not 2 <= last <= POSE_CHANNELS:
        return False
    filled = np.array([(np.nan_to_num(clip) != 0).any(axis=(1, 2)) for clip in x])
    filled = filled[filled.any(axis=(1, 2))]
    if not filled.any(axis=1).all():
        return False
    present = np.asarray(filled.any(axis=2))
    # A third coordinate may be 0 throughout, as in a flat drawing.
    is_ever_absent = not present[:, :2].all() or (present != present[:1]).any()
    return first < last or bool(is_ever_absent) or _ends_in_scores(x)


def _ends_in_scores(x: np.ndarray) -> bool:
    """Whether the last of three or more people would keep within 0 and 1, unlike the first."""
    first, last = np.nan_to_num(x[:100, ..., 0]), np.nan_to_num(x[:100, ..., -1])
    return bool(x.shape[4] > 2 and 0 <= last.min() <= last.max() <= 1 < np.abs(first).max())
