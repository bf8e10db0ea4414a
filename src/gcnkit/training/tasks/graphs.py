"""Predicting something of each of many graphs."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
import torch
from torch import nn

from gcnkit.data.features.encoder import Encoder
from gcnkit.data.matrices import Matrix, dense, side_by_side
from gcnkit.data.records.segments import starts_of
from gcnkit.graph.selection import blocks
from gcnkit.inference.inputs import dropout_keys, network_graphs, network_input
from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.kernels.launch import taking_the_threads
from gcnkit.nn.models.pooled import Pooled
from gcnkit.training.cost import LAYER, stack_bytes, stack_seconds
from gcnkit.training.recipe import Recipe, recipe_stack
from gcnkit.training.strategies.mini_batch import Feed
from gcnkit.training.tasks.collection import PASS_FLOATS, CollectionTask

DENSE_UP_TO = 256  # Columns. Preparing a sparse matrix for each batch costs more than it saves.


class GraphTask(CollectionTask):
    tunable = (*CollectionTask.tunable, "normalization", "batch_norm", "skip")

    def starts(self) -> list[Recipe]:
        rows = len(self.objective.rows["train"])
        epochs = int(np.clip(60_000 // rows, 30, 200))
        recipe = Recipe(3, 64 if rows < 5000 else 128, epochs, dropout=0.1, lr=0.003, by_loss=True)
        return [replace(recipe, batch_norm=True, skip=True, self_loops=False, cosine=True)]

    def epoch_cost(self, recipe: Recipe) -> float:
        steps = len(self.objective.rows["train"]) / (recipe.batch_size or 1)
        whole = stack_seconds(recipe, self.adjacency, self._inputs, recipe.hidden)
        return whole + steps * LAYER * (recipe.layers + 1)

    def memory(self, recipe: Recipe) -> int:
        sizes = self.members.sizes
        nodes = int(sizes.max() + min(recipe.batch_size or 1, len(sizes)) * sizes.mean())
        return stack_bytes(recipe, nodes, self._inputs.shape[1], recipe.hidden)

    def _network(self, recipe: Recipe) -> nn.Module:
        stack = recipe_stack(recipe, self._inputs.shape[1], recipe.hidden)
        usual = float(self.members.sizes[self.objective.rows["train"]].mean())
        return Pooled(stack, recipe.hidden, self.objective.width, usual)

    def input_names(self, encoder: Encoder) -> tuple[list[str], np.ndarray]:
        names, places = encoder.meanings()
        return [*names, "degree"], np.append(places, [len(names)] * (1 + self.adjacency.directed))

    def setting(self) -> Any:
        return taking_the_threads()

    def feed(self, recipe: Recipe) -> Feed:
        """All graphs are normalised once, as one, and a batch is some of its diagonal blocks."""
        members, x, sizes = self.members, self._inputs, self.members.sizes
        whole = network_graphs(self.adjacency, recipe)

        def inputs(rows: np.ndarray, rng: np.random.Generator | None) -> tuple[Any, ...]:
            nodes = members.rows_of(rows)
            places = np.arange(len(nodes), dtype=np.int32)
            pattern = Pattern(starts_of(sizes[rows]), places, (len(rows), len(nodes)))
            return (
                network_input(x[nodes], recipe, self.device),
                [blocks(part, nodes) for part in whole],
                Csr(pattern, torch.ones(len(nodes))),
                dropout_keys(rng, recipe.layers + 1, self.device),
            )

        return Feed(inputs, sizes, PASS_FLOATS / recipe.hidden, self.device)

    @cached_property
    def _inputs(self) -> Matrix:
        """The features and each node's degree, which a normalised convolution would lose."""
        pattern = self.adjacency.matrix.pattern
        degrees = [np.diff(pattern.starts)]
        if self.adjacency.directed:
            degrees.append(np.bincount(pattern.columns, minlength=pattern.shape[0]))
        x = side_by_side([self.features, np.log1p(np.stack(degrees, axis=1), dtype=np.float32)])
        return dense(x) if x.shape[1] <= DENSE_UP_TO else x

    def _summaries(self) -> Matrix:
        """The means of the features, their sums, and the number of nodes."""
        owners, sizes = self.members.owners, self.members.sizes[:, None]
        pool = sp.csr_array((np.ones(len(owners), np.float32), (owners, np.arange(len(owners)))))
        sums = pool @ self.features
        found = side_by_side([sums * (1 / sizes), sums / sizes.mean(), np.log(sizes)])
        return dense(found) if found.shape[1] <= 2 * DENSE_UP_TO else found
