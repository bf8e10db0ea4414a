"""Predicting for each clip of a moving skeleton."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import nn

from gcnkit.data.datasets import ClipDataset
from gcnkit.data.features import poses
from gcnkit.data.features.encoder import Encoder
from gcnkit.graph.selection import in_units
from gcnkit.inference.kinds.collection import CollectionInference, Loader
from gcnkit.kernels.cpu.buffers import reusing_buffers
from gcnkit.kernels.launch import taking_the_threads
from gcnkit.nn.models.architecture import Architecture
from gcnkit.nn.stgcn import STGCN
from gcnkit.runtime.exactness import exact_convolutions

KEPT_FRAMES = 2  # For each that the network sees, so that a cropped clip has some to spare.
POSED_CLIPS = 200  # About this many give the usual pose.


def block_widths(architecture: Architecture) -> list[int]:
    """As in the paper, the last three tenths are four times as wide, and those before twice."""
    layers = architecture.layers
    stage = min(round(0.3 * layers), (layers - 1) // 2)
    factors = [1] * (layers - 2 * stage) + [2] * stage + [4] * stage
    return [architecture.hidden * factor for factor in factors]


class ClipInference(CollectionInference[ClipDataset]):
    def build_network(self, architecture: Architecture) -> nn.Module:
        return STGCN(
            self._body.input_channels(self.dataset.feature_matrix.shape[1]),
            self.objective.width,
            in_units(self.dataset.adjacency, architecture.weight_unit),
            center=self.dataset.motion.center,
            widths=block_widths(architecture),
            dropout=architecture.dropout,
        )

    @contextmanager
    def setting(self) -> Iterator[None]:
        """Dropout draws from the CPU's generator, which is left as it was."""
        exact = exact_convolutions() if self.device.type == "cuda" else nullcontext()
        with exact, torch.random.fork_rng([]), reusing_buffers(), taking_the_threads():
            yield

    def loader(self, architecture: Architecture) -> Loader:
        frames = architecture.frames or 1

        def collate(members: np.ndarray, rng: np.random.Generator | None) -> tuple[Any, ...]:
            if rng is not None:
                torch.default_generator.manual_seed(int(rng.integers(2**62)))
            clips = np.stack([self.resample(k, KEPT_FRAMES * frames) for k in members.tolist()])
            return (poses.make_batch(clips, self._body, frames, rng).to(self.device),)

        sizes = np.full(len(self.dataset.ids), frames * self.dataset.frame_rows)
        return Loader(collate, sizes, architecture.hidden)

    def summarise(self, members: np.ndarray) -> np.ndarray:
        clips = (self.resample(clip, 16) for clip in members.tolist())
        return np.stack([np.append(clip.mean(axis=0), clip.std(axis=0)) for clip in clips])

    def by_node(self, values: Any) -> Any:
        return values[0].sum(axis=(1, 3)).T

    def name_node_inputs(self, encoder: Encoder) -> tuple[list[str], np.ndarray]:
        motion = self.dataset.motion
        changes = [f"change of {name}" for name in motion.channels]
        bones = [f"bone's {name}" for name in motion.channels[: motion.coordinates]]
        names = [*motion.channels, *changes, *bones]
        return names, np.arange(len(names))

    def resample(self, clip: int, frames: int) -> np.ndarray:
        """One clip, centred and scaled, with its gaps filled, in this many frames."""
        if (clip, frames) not in self._resampled_clips:
            values, times = self.dataset.frames_of(clip)
            pose = poses.prepare_clip(values, self._body, frames, times)
            self._resampled_clips[clip, frames] = pose
        return self._resampled_clips[clip, frames]

    def usual_pose(self) -> np.ndarray:
        """The median place of each joint of the first person, in some training clips."""
        rows = self.objective.rows["train"]
        some = rows[:: len(rows) // POSED_CLIPS + 1].tolist()
        frames = np.concatenate([self.resample(clip, 4)[:, 0] for clip in some])
        return np.median(frames, axis=0)[:, : self.dataset.motion.coordinates]

    @cached_property
    def _body(self) -> poses.Body:
        motion = self.dataset.motion
        return poses.Body.of(self.dataset.adjacency, motion.center, motion.coordinates)

    @cached_property
    def _resampled_clips(self) -> dict[tuple[int, int], np.ndarray]:
        return {}
