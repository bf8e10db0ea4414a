"""Many clips of a moving skeleton."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gcnkit.data.datasets.collection import Collection
from gcnkit.data.matrices import dense


@dataclass(frozen=True)
class Motion:
    """What a clip's channels mean. The first ``coordinates`` of them are a position."""

    channels: list[str]
    coordinates: int
    center: int
    people: int
    skeleton: str | None = None  # Its name, if it is a known one.


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClipDataset(Collection):
    """A clip has a row for each joint of each person in each frame. An unseen joint is NaN."""

    unit = "clip"
    size_unit = "frames"

    motion: Motion
    frame_times: np.ndarray  # Of every clip's frames, from that clip's first.

    @property
    def frame_rows(self) -> int:
        return self.motion.people * self.num_nodes

    @property
    def sizes(self) -> np.ndarray:
        return self.segments.sizes // self.frame_rows

    @property
    def needs_encoding(self) -> bool:
        return False

    def without_rows(self) -> Self:
        return replace(super().without_rows(), frame_times=np.zeros(0, self.frame_times.dtype))

    def frames_of(self, clip: int) -> tuple[np.ndarray, np.ndarray]:
        """Its values as (frames, people, joints, channels), and each frame's time."""
        first, end = self.segments.starts[clip : clip + 2]
        times = self.frame_times[first // self.frame_rows : end // self.frame_rows]
        rows = dense(self.feature_matrix[first:end])
        return rows.reshape(len(times), self.motion.people, self.num_nodes, -1), times

    def identifying_parts(self) -> Iterator[np.ndarray]:
        yield from super().identifying_parts()
        yield self.frame_times
