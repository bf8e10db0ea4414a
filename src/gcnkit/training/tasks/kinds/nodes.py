"""Learning something of each node of one graph."""

from __future__ import annotations

import logging
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import torch

from gcnkit import ops
from gcnkit.data.datasets import NodeDataset
from gcnkit.data.matrices import Matrix
from gcnkit.data.splits.parts import sample
from gcnkit.errors import InputError
from gcnkit.inference.kinds.nodes import NodeInference
from gcnkit.inference.predictor import Postprocessing
from gcnkit.inference.smoothing import Smoothing, spread, starting_probabilities
from gcnkit.inference.trees.blend import Blend, View
from gcnkit.inference.trees.neighbourhood import mean_graphs
from gcnkit.kernels.cpu.buffers import release_freed_memory
from gcnkit.kernels.launch import taking_the_threads
from gcnkit.metrics.scores import Predictions
from gcnkit.objectives import Objective
from gcnkit.runtime import resources, scratch
from gcnkit.runtime.process_group import SINGLE_PROCESS
from gcnkit.training.cost import count_paths, network_bytes, network_seconds
from gcnkit.training.loop import Strategy, TrainState
from gcnkit.training.recipe import Recipe, Settings
from gcnkit.training.strategies import distributed
from gcnkit.training.strategies.full_batch import FullBatch
from gcnkit.training.strategies.mini_batch import MiniBatch
from gcnkit.training.strategies.neighbour_sampling import (
    NeighbourSampling,
    batch_room,
    shorten_for_batches,
)
from gcnkit.training.strategies.orders import Order
from gcnkit.training.strategies.shards import Shard
from gcnkit.training.tasks.base import SHARES, Task, Trial
from gcnkit.training.tasks.baselines import MOST_ALONE, constant, label_propagation
from gcnkit.training.tasks.mutations import NODE_MUTATIONS
from gcnkit.training.tasks.trees import Growth, choose_columns

log = logging.getLogger(__name__)

BATCHES = 4096, 1024
ENTRY_BYTES = 28
ROOM = 1.15  # A margin for the estimate.
SMOOTHING_WEIGHTS = 0.3, 0.6, 0.85
SMOOTHING_STEPS = 1, 2, 4, 8
# The best of many trials is flattered by validation, so one standard error is too easy to gain.
GRAPH_DEVIATIONS = 1.65
TREE_HOPS, MOST_COLUMNS, MOST_AGGREGATED = 2, 64, 2**25  # The last is of nodes times columns.


class NodeTask(Task[NodeDataset]):
    inference: NodeInference

    can_be_sharded = True
    mutations = NODE_MUTATIONS
    tunable = (
        *Task.tunable,
        *("normalization", "batch_norm", "skip", "self_loops", "label_features", "drop_input"),
        *("unit_rows", "decay_first_only", "consistency"),
    )

    @staticmethod
    def of_vectors(like: Task, features: Matrix, objective: Objective) -> NodeTask:
        """A task whose nodes have no edges."""
        dataset = NodeDataset.without_edges(like.dataset.name, features)
        return NodeTask(
            dataset, objective, like.seed, like.device, False, like.favour_rare, like.context
        )

    def starting_recipes(self) -> list[Recipe]:
        """A plain network, which leans on the graph, and one with skips."""
        x = self.features
        rows = len(self.objective.rows["train"])
        is_wide = x.shape[1] > rows / 10
        is_scarce = x.shape[1] > rows and not self.featureless
        are_counts = not isinstance(x, np.ndarray) and x.min() >= 0
        hidden = 128 if rows > 20_000 else 64
        plain = Recipe.of(layers=2, hidden=hidden, epochs=3000, drop_input=is_wide, patience=100)
        # The skip carries the node itself, so the convolution is left to its neighbours.
        deep = plain.replace(layers=3, batch_norm=True, skip=True, self_loops=False)
        if not is_wide:
            deep = deep.replace(dropout=0.2, normalization="mean")
        if is_scarce and are_counts:
            plain = plain.replace(unit_rows=True, weight_decay=5e-4, decay_first_only=True)
        elif is_scarce:
            plain = plain.replace(weight_decay=5e-3)
        elif rows < 5000 and not self.featureless:
            plain = plain.replace(weight_decay=5e-4)
        return [plain, deep] if is_scarce or self.featureless else [deep, plain]

    def adapt_recipe(self, recipe: Recipe, overrides: Settings) -> Recipe:
        processes = self.context.processes.size
        if overrides.get("batch_size") and len(self.objective.rows["train"]) < processes:
            raise InputError(f"Under {processes} nodes are for training.\nUse fewer processes.")
        return super().adapt_recipe(recipe, overrides)

    def epoch_cost(self, recipe: Recipe) -> float:
        architecture = recipe.architecture
        batch_size = recipe.optimization.batch_size
        x = self.inference.inputs(architecture)
        whole = network_seconds(architecture, self.adjacency, x, self.objective.width)
        if not batch_size:
            return whole
        return whole * (1 + self._share_in_batch(batch_size) * self._count_steps(batch_size)) / 2

    def memory(self, recipe: Recipe) -> int:
        architecture = recipe.architecture
        batch_size = recipe.optimization.batch_size
        x = self.inference.inputs(architecture)
        outputs = self.objective.width
        nodes, features = x.shape
        if not architecture.edges:
            return network_bytes(recipe, min(nodes, sum(MOST_ALONE.values())), features, outputs)
        if batch_size:
            share = self._share_in_batch(batch_size)
            logits = 4 * nodes * outputs
        else:
            share = 1 / self.context.processes.size
            logits = 0
        inputs = 4 * count_paths(architecture) * x.size if isinstance(x, np.ndarray) else 24 * x.nnz
        relations = 2 if architecture.directed else 1
        entries = ENTRY_BYTES * len(self.adjacency.matrix.pattern.columns) * relations
        layers = network_bytes(recipe, int(nodes * share), features, outputs)
        return int(layers + share * (inputs + entries) + logits)

    def finalise_recipe(self, recipe: Recipe) -> Recipe:
        optimization = recipe.optimization
        if optimization.batch_size:
            recipe = recipe.replace(label_features=False, consistency=0.0)
            recipe = shorten_for_batches(recipe, self._count_steps(optimization.batch_size))
        elif recipe.architecture.edges and self.context.processes is SINGLE_PROCESS:
            self._check_whole_graph_fits(recipe)
        return super().finalise_recipe(recipe)

    def make_strategy(self, network: Any, recipe: Recipe, train_state: TrainState) -> Strategy:
        architecture = recipe.architecture
        processes = self.context.processes
        task = self if architecture.edges else self._sample_without_edges()
        data = task.adjacency, task.inference.inputs(architecture), task.objective
        strategy: Strategy
        in_batches = bool(recipe.optimization.batch_size)
        if architecture.edges and processes is not SINGLE_PROCESS:
            order = Order(network, recipe, self.seed, train_state)
            shards = Shard.deal(architecture, *data, processes.size, in_batches)
            strategy = distributed.lead(processes, order, shards)
        elif in_batches and not architecture.edges:
            loader = task.inference.loader_without_edges(architecture)
            strategy = MiniBatch(
                network, recipe, loader, task.objective, taking_the_threads, self.seed
            )
        elif in_batches:
            strategy = NeighbourSampling(network, recipe, *data, self.seed)
        else:
            shard = Shard.whole(architecture, *data)
            # Aggregating a reordered copy of the features can be the run's peak of memory.
            scratch.page_out(self.features)
            release_freed_memory()
            strategy = FullBatch(network, recipe, shard, self.seed)
        scratch.page_out(self.features)
        return strategy

    @property
    def without_edges(self) -> Task | None:
        return None if self.featureless else self

    def baselines(self, rows: np.ndarray) -> dict[str, Predictions]:
        propagated = label_propagation(self, rows)
        return constant(self.objective, len(rows)) | {"label_propagation": propagated}

    def postprocess(self, trial: Trial, features_only: Trial | None) -> Trial:
        """Smoothing and trees are kept where they clearly win, and so is the graph itself."""
        smoothed = self._choose_smoothing(trial)
        if smoothed.valid.beats(trial.valid, deviations=1):
            trial = smoothed
        if features_only:
            trial = self.blend(trial, self._grow_on_neighbours(), SHARES, deviations=1)
            alone = self.blend(features_only, self.own_trees, SHARES, deviations=0)
            if not trial.valid.beats(alone.valid, GRAPH_DEVIATIONS):
                log.info("The graph gains nothing clear on validation, so it is left out.")
                trial = alone
        return trial

    def postprocess_like(self, trial: Trial, other: Postprocessing) -> Trial:
        if other.smoothing:
            predictor = trial.predictor.with_postprocessing(smoothing=other.smoothing)
            valid = self.validate(self.inference.logits(predictor, self.objective.rows["valid"]))
            predictor = predictor.with_postprocessing(calibration=valid.calibration)
            trial = replace(trial, predictor=predictor, valid=valid)
        if other.blend is None:
            return trial
        trees = self._grow_on_neighbours() if other.blend.view.hops else self.own_trees
        return self.blend(trial, trees, [other.blend.trees_weight], deviations=0)

    @property
    def own_view(self) -> View | None:
        return None if self.featureless else self._choose_view(self.features)

    def _grow_on_neighbours(self) -> Blend | None:
        """A column may matter only through the neighbours, so the labels are sent to them too."""
        x = self.features
        if self.dataset.num_nodes * min(x.shape[1], MOST_COLUMNS) > MOST_AGGREGATED:
            return None
        own = torch.from_numpy(self.objective.label_features()[:, :-1].copy())
        graphs = [
            graph.with_matrix(graph.matrix.transposed) for graph in mean_graphs(self.adjacency)
        ]
        residuals = [each.numpy() for each in (own, *(graph @ own for graph in graphs))]
        return self.grow_trees(
            View(choose_columns(x, residuals, MOST_COLUMNS), TREE_HOPS), Growth()
        )

    def _sample_without_edges(self) -> NodeTask:
        parts = self.objective.rows
        rows = np.concatenate([sample(parts[part], most) for part, most in MOST_ALONE.items()])
        return self.of_vectors(self, self.features[rows], self.objective.take(rows))

    def _check_whole_graph_fits(self, recipe: Recipe) -> None:
        """Mini-batches give another model, so the memory that is free must never choose them."""
        needed = ROOM * self.memory(recipe)
        if needed < 2**26 or needed <= (free := _free_memory(self.device)):
            return
        remedy = "Use"
        for size in BATCHES:
            if ROOM * self.memory(recipe.replace(batch_size=size)) <= free:
                remedy = f"Pass --batch-size {size} to train in mini-batches, or use"
                break
        raise InputError(
            f"Training needs about {needed / 2**30:,.1f} GiB of memory, but {free / 2**30:,.1f} "
            f"GiB is free.\n{remedy} a smaller --hidden, fewer --layers or more memory."
        )

    def _share_in_batch(self, batch_size: int) -> float:
        return min(batch_room(batch_size) / self.dataset.num_nodes, 1)

    def _count_steps(self, batch_size: int) -> int:
        return -(-len(self.objective.rows["train"]) // batch_size)

    def _choose_smoothing(self, trial: Trial) -> Trial:
        """The trial with the smoothing that is best on validation, which may be none."""
        objective = self.objective
        run = self.inference.whole_pass(trial.predictor)
        logits = run.logits(None)
        labels = torch.from_numpy(objective.label_features()).to(logits.device)
        start = starting_probabilities(objective, logits, labels)
        del logits, labels
        best = trial
        for weight in SMOOTHING_WEIGHTS:
            before = best
            after_each_step = islice(spread(start, run.graphs, weight), max(SMOOTHING_STEPS))
            for steps, probabilities in enumerate(after_each_step, 1):
                if steps not in SMOOTHING_STEPS:
                    continue
                of_valid = probabilities.cpu()[objective.rows["valid"]]
                valid = self.validate(objective.logits(of_valid).numpy())
                if valid.beats(best.valid):
                    smoothing = Smoothing(weight, steps)
                    predictor = trial.predictor.with_postprocessing(
                        calibration=valid.calibration, smoothing=smoothing
                    )
                    best = replace(trial, predictor=predictor, valid=valid)
            if best is before:
                break
        return best


def _free_memory(device: torch.device) -> float:
    if device.type != "cuda":
        return resources.free_memory()
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    # PyTorch's own operators keep about three times what the fused ones do.
    return (torch.cuda.mem_get_info(device)[0] + cached) / (1 if ops.uses_triton(device) else 3)
