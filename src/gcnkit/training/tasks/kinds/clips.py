"""Learning something of each clip of a moving skeleton."""

from itertools import pairwise

import numpy as np

from gcnkit.data.datasets import ClipDataset
from gcnkit.errors import InputError
from gcnkit.inference.kinds.clips import KEPT_FRAMES, ClipInference, block_widths
from gcnkit.nn.models.architecture import Architecture
from gcnkit.training.cost import DENSE_PRODUCT, LAYER
from gcnkit.training.recipe import Optimization, Recipe, Settings
from gcnkit.training.tasks.kinds.collection import CollectionTask

# Counts of training clips.
FEW_CLIPS = 2000
MANY_CLIPS = 20_000


class ClipTask(CollectionTask[ClipDataset]):
    inference: ClipInference

    has_own_layers = True

    @property
    def usual_batch_size(self) -> int:
        return 16 if len(self.objective.rows["train"]) < FEW_CLIPS else 64

    def starting_recipes(self) -> list[Recipe]:
        rows = self.objective.rows["train"]
        if len(rows) < FEW_CLIPS:
            layers = 4
            hidden = 32
            most_frames = 32
        elif len(rows) < MANY_CLIPS:
            layers = 7
            hidden = 48
            most_frames = 64
        else:
            layers = 10
            hidden = 64
            most_frames = 64
        frames = int(np.clip(np.median(self.dataset.sizes[rows]), 8, most_frames))
        architecture = Architecture(
            layers, hidden, dropout=0.0, normalization="mean", frames=frames
        )
        optimization = Optimization(
            epochs=int(np.clip(20_000 // len(rows), 50, 100)),
            by_loss=True,
            lr=0.015,
            cosine=True,
            weight_decay=0.05,
            decoupled=True,
            label_smoothing=0.1,
        )
        return [Recipe(architecture, optimization)]

    def adapt_recipe(self, recipe: Recipe, overrides: Settings) -> Recipe:
        if not recipe.architecture.frames or overrides.get("normalization", "mean") != "mean":
            raise InputError(
                "Clips have their own network, ST-GCN.\nLeave out --preset and --normalization."
            )
        return super().adapt_recipe(recipe, overrides | {"directed": False})

    def epoch_cost(self, recipe: Recipe) -> float:
        widths = block_widths(recipe.architecture)
        hidden = recipe.architecture.hidden
        products = sum((3 * a + 9 * b) * hidden for a, b in pairwise([0, *widths]))
        clips = len(self.objective.rows["train"])
        arithmetic = DENSE_PRODUCT * clips * self._count_joints(recipe) * products
        return arithmetic + 4 * LAYER * self._count_steps(recipe) * len(widths)

    def memory(self, recipe: Recipe) -> int:
        architecture = recipe.architecture
        joints = self._count_joints(recipe)
        clips = KEPT_FRAMES * len(self.dataset.ids) * joints * self.features.shape[1]
        each_layer = 3 * self._members_in_batch(recipe) * joints * architecture.hidden
        return 4 * (clips + each_layer * architecture.layers)

    def _count_joints(self, recipe: Recipe) -> int:
        """In all frames of one clip."""
        return (recipe.architecture.frames or 1) * self.dataset.frame_rows

    def _identifying_text(self) -> str:
        motion = self.dataset.motion
        return (
            f"Motion(channels={motion.channels!r}, coordinates={motion.coordinates!r}, "
            f"center={motion.center!r}, people={motion.people!r}, skeleton={motion.skeleton!r})"
        )
