"""Clips of poses, made ready for `STGCN`.

The first ``coordinates`` channels of a joint are its position. Only those are centred, scaled,
turned and made into bones. No step looks at another clip.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from gcnkit.errors import InputError, check_number
from gcnkit.graph import Adjacency
from gcnkit.graph.skeletons import joint_hops


@dataclass(frozen=True, eq=False)
class Body:
    """What the steps need to know of a skeleton. Make one with `of`."""

    center: int
    coordinates: int
    hops: np.ndarray  # Between each two joints, whichever way the edges run.
    parents: np.ndarray  # Each joint's neighbour towards the centre, or itself if it has none.

    @classmethod
    def of(cls, graph: Adjacency, center: int, coordinates: int) -> "Body":
        check_number("center", center, 0, graph.num_nodes - 1, prefix="")
        check_number("coordinates", coordinates, 0, 10**9, prefix="")
        hops = joint_hops(graph)
        nearer = (hops == 1) & (hops[center][None] < hops[center][:, None])
        parents = np.where(nearer.any(axis=1), nearer.argmax(axis=1), np.arange(len(hops)))
        return cls(center, coordinates, hops, parents)

    def input_channels(self, channels: int) -> int:
        """How many channels `make_batch` makes of a clip's: those, their motion, and the bones."""
        return 2 * channels + self.coordinates


@dataclass(frozen=True)
class Augmentation:
    """The most that a training clip is changed by. Each change is drawn anew for each clip."""

    crop: float = 0.3  # The share of the duration that is cut off.
    warp: float = 0.5  # The change in speed, as a share of it.
    turn: float = 0.3  # Radians, in each plane of two axes.
    stretch: float = 0.15  # The change in length along each axis, as a share of it.
    shift: float = 0.3  # Of each joint's resting place, in bone lengths.


DEFAULT_AUGMENTATION = Augmentation()


def prepare_clip(
    clip: np.ndarray, body: Body, frames: int, times: np.ndarray | None = None
) -> np.ndarray:
    """One clip without gaps, centred, scaled, and at ``frames`` even steps in time.

    A value that isn't finite is missing. Where there are coordinates, so is a pose of only zeros,
    which is how arrays are padded. A person who is never seen comes back as zeros.

    Shapes:
        clip (T, people, joints, channels) and times (T,); returns (frames, people, joints,
        channels) in float32.
    """
    _check_clip(clip, body, times)
    times = np.arange(len(clip)) if times is None else np.asarray(times)
    order = np.argsort(times, kind="stable")
    values = clip[order].astype(np.float64)
    times = (times[order] - times[order[:1]]).astype(np.float64)
    values[~np.isfinite(values)] = np.nan
    if body.coordinates:
        values[~np.nan_to_num(values).any(axis=(2, 3))] = np.nan

    out = np.zeros((frames, *clip.shape[1:]), np.float32)
    seen = ~np.all(np.isnan(values), axis=(2, 3))
    if not seen.any():
        return out
    people = seen.any(axis=0)
    used = seen.any(axis=1)
    values = values[used][:, people]
    times = times[used]
    values = _fill_gaps(values, times, body)
    if body.coordinates:
        values[..., : body.coordinates] = _standardize_positions(
            values[..., : body.coordinates], body
        )
    out[:, people] = _resample_frames(values, times, frames)
    return out


def make_batch(
    clips: np.ndarray,
    body: Body,
    frames: int,
    rng: np.random.Generator | None = None,
    augmentation: Augmentation = DEFAULT_AUGMENTATION,
) -> Tensor:
    """The network's input: each channel, its change from frame to frame, and the bones.

    With ``rng`` the clips are augmented. An absent person stays all zeros.

    Shapes:
        clips (N, T, people, joints, channels), each from `prepare_clip`; returns
        (N, ``body.input_channels(channels)``, frames, joints, people).
    """
    count, length = clips.shape[:2]
    shares = np.broadcast_to(np.linspace(0, 1, frames), (count, frames))
    if rng is not None:
        shares = _warp_times(shares, rng, augmentation)
    places = shares * (length - 1)
    before = places.astype(np.int64)
    after = np.minimum(before + 1, length - 1)
    rows = np.arange(count)[:, None]
    values = clips[rows, before].astype(np.float32, copy=False)
    fractions = (places - before).astype(np.float32)[..., None, None, None]
    values += fractions * (clips[rows, after] - values)

    positions = values[..., : body.coordinates]
    if rng is not None and body.coordinates:
        present = clips.any(axis=(1, 3, 4), keepdims=True)
        positions[:] = _deform_body(positions, rng, augmentation) * present
    motion = np.diff(values, axis=1, prepend=values[:, :1])
    bones = positions - positions[:, :, :, body.parents]
    channels = np.concatenate([values, motion, bones], axis=-1)
    return torch.from_numpy(channels).permute(0, 4, 1, 3, 2)


def _check_clip(clip: np.ndarray, body: Body, times: np.ndarray | None) -> None:
    if clip.ndim != 4 or clip.shape[2] != len(body.hops) or clip.shape[3] < body.coordinates:
        raise InputError(
            f"A clip has shape {clip.shape}, but (frames, people, {len(body.hops)}, channels) is "
            f"needed, with at least {max(body.coordinates, 1)} channels."
        )
    if times is not None and (np.shape(times) != clip.shape[:1] or not np.isfinite(times).all()):
        raise InputError(f"A clip of {len(clip):,} frames needs a finite time for each of them.")


def _fill_gaps(values: np.ndarray, times: np.ndarray, body: Body) -> np.ndarray:
    """Interpolate in time. A joint that is never seen sits on the nearest one that is."""
    series = values.reshape(len(values), -1)
    known = ~np.isnan(series)
    for column in np.flatnonzero(known.any(axis=0) & ~known.all(axis=0)):
        rows = known[:, column]
        series[:, column] = np.interp(times, times[rows], series[rows, column])
    values = series.reshape(values.shape)
    for person in values[..., : body.coordinates].transpose(1, 2, 0, 3):
        unseen = np.isnan(person).any(axis=(1, 2))
        if unseen.any() and not unseen.all():
            nearest = body.hops[unseen][:, ~unseen].argmin(axis=1)
            person[unseen] = person[~unseen][nearest]
    return np.nan_to_num(values)


def _standardize_positions(positions: np.ndarray, body: Body) -> np.ndarray:
    """The origin is where the first person's centre mostly is; the unit is the mean bone.

    One origin serves all frames and people, which keeps a jump, and who stands where.
    """
    centred = positions - np.median(positions[:, 0, body.center], axis=0)
    bones = centred - centred[:, :, body.parents]
    lengths = np.median(np.linalg.norm(bones, axis=-1), axis=0)
    unit = lengths[lengths > 0].mean() if lengths.any() else np.abs(centred).mean()
    return centred / (unit or 1.0)


def _resample_frames(values: np.ndarray, times: np.ndarray, frames: int) -> np.ndarray:
    places = np.interp(np.linspace(times[0], times[-1], frames), times, np.arange(len(times)))
    before = places.astype(np.int64)
    after = np.minimum(before + 1, len(times) - 1)
    share = (places - before)[:, None, None, None]
    return values[before] + share * (values[after] - values[before])


def _warp_times(shares: np.ndarray, rng: np.random.Generator, most: Augmentation) -> np.ndarray:
    """Times from 0 to 1, moved to a window of the clip that is played at an uneven speed."""
    cut, start, first, second = rng.random((4, len(shares), 1))
    for waves, size in (1, first), (2, second):
        shares = shares + most.warp * (size - 0.5) * np.sin(waves * np.pi * shares) / waves / np.pi
    cut = cut * most.crop
    return np.clip(start * cut + shares * (1 - cut), 0, 1)


def _deform_body(positions: np.ndarray, rng: np.random.Generator, most: Augmentation) -> np.ndarray:
    """Another body, seen from another angle. No axis is special, as any may point up."""
    count, _, people, joints, axes = positions.shape
    angles = np.triu(rng.uniform(-most.turn, most.turn, (count, axes, axes)), 1)
    half = (angles - angles.transpose(0, 2, 1)) / 2
    identity = np.eye(axes)
    rotation = np.linalg.solve(identity - half, identity + half)  # Cayley's transform.
    matrix = rotation * (1 + rng.uniform(-most.stretch, most.stretch, (count, axes, 1)))
    shift = rng.uniform(-most.shift, most.shift, (count, 1, people, joints, axes))
    moved = (positions + shift.astype(np.float32)).reshape(count, -1, axes)
    return (moved @ matrix.astype(np.float32)).reshape(positions.shape)
