"""Which of a joint's unnamed channels are its position, and which a tracker's confidence."""

import numpy as np

from gcnkit.data.assembly.collection.shared import Shared

SAMPLE = 2000  # Poses.
IN_IMAGES = "openpose", "coco"  # Their trackers write x, y and a confidence.
PERCENT = 100
OTHER_UNIT = 10  # A channel whose range is this many times smaller is in another unit.


def count_coordinates(values: np.ndarray, shared: Shared, is_skeleton: bool) -> int:
    """How many of the first channels are the position. ``values`` has a row for each joint."""
    channels = values.shape[1]
    if channels < 3:
        return 2 if channels == 2 else 0
    seen = (np.nan_to_num(values[:, :2]) != 0).any(axis=1, keepdims=True)
    low = np.fmin.reduce(values, where=seen, initial=np.inf)
    high = np.fmax.reduce(values, where=seen, initial=-np.inf)
    if channels > 3:  # MediaPipe writes two scores.
        most = PERCENT if is_skeleton else 1
        are_scores = channels <= 5 and low[3:].min() >= 0 and high[3:].max() <= most
        if not (are_scores or (channels == 4 and _is_in_another_unit(low, high, 3))):
            return 0
    if shared.skeleton == "ntu" or low[2] < 0 or _keeps_bones_rigid(values, shared):
        return 3
    is_share = high[2] <= 1 and (low[:2].min() < 0 or high[:2].max() > 1)
    is_tracked = shared.skeleton in IN_IMAGES and low[2] < 1
    is_confidence = is_share or is_tracked or _is_in_another_unit(low, high, 2)
    return 2 if is_confidence and channels == 3 else 3


def _is_in_another_unit(low: np.ndarray, high: np.ndarray, channel: int) -> bool:
    """Whether it is a score beside pixels. Some trackers' scores pass 1, and some are percent."""
    extent = (high - low)[:2].max()
    is_small = OTHER_UNIT * high[channel] < extent or high[channel] <= PERCENT < high[:2].max()
    return bool(low[channel] >= 0 and is_small)


def _keeps_bones_rigid(values: np.ndarray, shared: Shared) -> bool:
    """A bone that turns changes its length in a picture, but not in space."""
    poses = values.reshape(-1, len(shared.nodes), values.shape[1])
    poses = poses[:: len(poses) // SAMPLE + 1, :, :3].astype(np.float64)
    poses[(poses[..., :2] == 0).all(axis=2)] = np.nan
    bones = poses[:, shared.edges.source] - poses[:, shared.edges.target]
    flat, spatial = (_measure_stretch(bones[..., :axes]) for axes in (2, 3))
    return spatial < flat / 2


def _measure_stretch(bones: np.ndarray) -> float:
    """How much the bones' lengths vary, as a share of them. ``bones`` is (poses, bones, axes)."""
    lengths = np.ma.masked_invalid(np.linalg.norm(bones, axis=2))
    return float(np.ma.filled((lengths.std(axis=0) / lengths.mean(axis=0)).mean(), np.inf))
