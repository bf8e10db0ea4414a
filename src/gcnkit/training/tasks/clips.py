"""Predicting something of each clip of a moving skeleton."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn

from gcnkit.data.features import poses
from gcnkit.data.features.encoder import Encoder
from gcnkit.data.matrices import Matrix, dense
from gcnkit.data.records.segments import Motion
from gcnkit.errors import InputError
from gcnkit.graph.selection import in_units
from gcnkit.kernels.cpu.buffers import reusing_buffers
from gcnkit.kernels.launch import taking_the_threads
from gcnkit.nn.stgcn import STGCN
from gcnkit.runtime.exactness import exact_convolutions
from gcnkit.training.cost import DENSE_PRODUCT, LAYER
from gcnkit.training.recipe import Recipe
from gcnkit.training.strategies.mini_batch import Feed
from gcnkit.training.tasks.collection import PASS_FLOATS, CollectionTask

KEPT_FRAMES = 2  # For each that the network sees, so that a cropped clip has some to spare.


def block_widths(recipe: Recipe) -> list[int]:
    """As in the paper, the last three tenths are four times as wide, and those before twice."""
    stage = min(round(0.3 * recipe.layers), (recipe.layers - 1) // 2)
    return [
        recipe.hidden * k for k in [1] * (recipe.layers - 2 * stage) + [2] * stage + [4] * stage
    ]


class ClipTask(CollectionTask):
    @property
    def motion(self) -> Motion:
        assert self.members.motion is not None
        return self.members.motion

    @property
    def usual_batch(self) -> int:
        return 16 if len(self.objective.rows["train"]) < 2000 else 64

    def starts(self) -> list[Recipe]:
        rows = self.objective.rows["train"]
        layers, hidden = (
            (4, 32) if len(rows) < 2000 else (7, 48) if len(rows) < 20_000 else (10, 64)
        )
        frames = int(
            np.clip(np.median(self.members.sizes[rows]), 8, 32 if len(rows) < 2000 else 64)
        )
        epochs = int(np.clip(20_000 // len(rows), 50, 100))
        settings: dict[str, Any] = {"dropout": 0.0, "lr": 0.015, "weight_decay": 0.05}
        settings |= {"decoupled": True, "cosine": True, "label_smoothing": 0.1, "by_loss": True}
        return [Recipe(layers, hidden, epochs, frames=frames, normalization="mean", **settings)]

    def adapted(self, recipe: Recipe, overrides: dict[str, Any]) -> Recipe:
        if not recipe.frames or overrides.get("normalization", "mean") != "mean":
            raise InputError(
                "Clips have their own network, ST-GCN.\nLeave out --preset and --normalization."
            )
        return super().adapted(recipe, overrides | {"directed": False})

    def epoch_cost(self, recipe: Recipe) -> float:
        widths, rows = block_widths(recipe), len(self.objective.rows["train"])
        products = sum((3 * a + 9 * b) * recipe.hidden for a, b in pairwise([0, *widths]))
        steps = rows / (recipe.batch_size or 1)
        return DENSE_PRODUCT * rows * self._joints(recipe) * products + 4 * LAYER * steps * len(
            widths
        )

    def memory(self, recipe: Recipe) -> int:
        batch, joints = min(recipe.batch_size or 1, len(self.graph.ids)), self._joints(recipe)
        clips = KEPT_FRAMES * len(self.graph.ids) * joints * self.features.shape[1]
        return 4 * (clips + 3 * batch * joints * recipe.hidden * recipe.layers)

    def _network(self, recipe: Recipe) -> nn.Module:
        shape = self._body.input_channels(self.features.shape[1]), self.objective.width
        settings: dict[str, Any] = {"widths": block_widths(recipe), "dropout": recipe.dropout}
        bones = in_units(self.adjacency, recipe.weight_unit)
        return STGCN(*shape, bones, center=self.motion.center, **settings)

    @contextmanager
    def setting(self) -> Iterator[None]:
        """Dropout draws from the CPU's generator, which is left as it was."""
        exact = exact_convolutions() if self.device.type == "cuda" else nullcontext()
        with exact, torch.random.fork_rng([]), reusing_buffers(), taking_the_threads():
            yield

    def feed(self, recipe: Recipe) -> Feed:
        frames = int(recipe.frames or 1)

        def inputs(rows: np.ndarray, rng: np.random.Generator | None) -> tuple[Any, ...]:
            if rng is not None:
                torch.default_generator.manual_seed(int(rng.integers(2**62)))
            clips = np.stack([self._clip(row, KEPT_FRAMES * frames) for row in rows.tolist()])
            return (poses.batch(clips, self._body, frames, rng).to(self.device),)

        sizes = np.full(len(self.graph.ids), self._joints(recipe))
        return Feed(inputs, sizes, PASS_FLOATS / recipe.hidden, self.device)

    def by_node(self, values: Any) -> Any:
        return values[0].sum(axis=(1, 3)).T

    def input_names(self, encoder: Encoder) -> tuple[list[str], np.ndarray]:
        own = self.motion.channels
        names = [*own, *(f"change of {name}" for name in own)]
        names += [f"bone's {name}" for name in own[: self.motion.coordinates]]
        return names, np.arange(len(names))

    def usual_pose(self) -> np.ndarray:
        """The median place of each joint of the first person, in some training clips."""
        rows = self.objective.rows["train"]
        clips = [self._clip(row, 4)[:, 0] for row in rows[:: len(rows) // 200 + 1].tolist()]
        return np.median(np.concatenate(clips), axis=0)[:, : self.motion.coordinates]

    def _summaries(self) -> Matrix:
        clips = (self._clip(row, 16) for row in range(len(self.graph.ids)))
        return np.stack([np.append(clip.mean(axis=0), clip.std(axis=0)) for clip in clips])

    def _joints(self, recipe: Recipe) -> int:
        """In all frames of one clip."""
        return int(recipe.frames or 1) * self.members.frame_rows

    @cached_property
    def _body(self) -> poses.Body:
        return poses.Body.of(self.adjacency, self.motion.center, self.motion.coordinates)

    @cached_property
    def _prepared(self) -> dict[tuple[int, int], np.ndarray]:
        return {}

    def _clip(self, row: int, frames: int) -> np.ndarray:
        if (row, frames) not in self._prepared:
            members, x = self.members, self.features
            assert members.times is not None
            first, end = members.starts[row : row + 2]
            times = members.times[first // members.frame_rows : end // members.frame_rows]
            clip = dense(x[first:end]).reshape(len(times), self.motion.people, -1, x.shape[1])
            self._prepared[row, frames] = poses.prepared(clip, self._body, frames, times)
        return self._prepared[row, frames]
