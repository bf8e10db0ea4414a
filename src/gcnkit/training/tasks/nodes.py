"""Predicting something of each node of one graph."""

from __future__ import annotations

import logging
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import nn

from gcnkit import ops
from gcnkit.data.cells.ids import numbered
from gcnkit.data.datasets.base import Edges, Graph, Rows
from gcnkit.data.matrices import Matrix
from gcnkit.data.splits.parts import sample
from gcnkit.errors import InputError
from gcnkit.graph.causal import CausalAdjacency
from gcnkit.graph.k_hop import k_hop_subgraph
from gcnkit.inference.passes import LocalPass, Region, WholePass
from gcnkit.inference.predictor import Predictor
from gcnkit.inference.smoothing import Smoothing, spreading, starting_probabilities
from gcnkit.kernels.cpu.buffers import release_freed_memory
from gcnkit.metrics.scores import Predictions
from gcnkit.objectives import Objective
from gcnkit.runtime import resources, scratch
from gcnkit.runtime.process_group import SINGLE_PROCESS
from gcnkit.training.baselines import constant, label_propagation
from gcnkit.training.cost import stack_bytes, stack_seconds
from gcnkit.training.loop import Strategy, TrainState
from gcnkit.training.recipe import Recipe, recipe_stack
from gcnkit.training.strategies import distributed
from gcnkit.training.strategies.consistency import labels_are_scarce
from gcnkit.training.strategies.full_batch import FullBatch
from gcnkit.training.strategies.neighbour_sampling import NeighbourSampling, batch_room
from gcnkit.training.strategies.shards import Shard
from gcnkit.training.tasks.base import Mutation, Task, Trial

log = logging.getLogger(__name__)

FEW = 0.05  # Up to this share of the nodes are scored from their surroundings alone.
MOST_ALONE = {"train": 50_000, "valid": 10_000, "test": 5000}  # Rows, for a network without edges.
BATCHES, ENOUGH_STEPS = (4096, 1024), 3000
ENTRY_BYTES, ROOM = 28, 1.15  # The second is a margin for the estimate.
SMOOTHING_WEIGHTS, SMOOTHING_STEPS = (0.3, 0.6, 0.85), (1, 2, 4, 8)
# The best of many trials is flattered by validation, so one standard error is too easy to gain.
GRAPH_DEVIATIONS = 1.65


def _free_memory(device: torch.device) -> float:
    if device.type != "cuda":
        return resources.free_memory()
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    # PyTorch's own operators keep about three times what the fused ones do.
    return (torch.cuda.mem_get_info(device)[0] + cached) / (1 if ops.uses_triton(device) else 3)


def _deeper(recipe: Recipe) -> dict[str, Any]:
    return {"layers": min(2 * recipe.layers, 16) if recipe.skip else min(recipe.layers + 1, 4)}


def _other_normalization(recipe: Recipe) -> dict[str, Any]:
    return {"normalization": "symmetric" if recipe.normalization == "mean" else "mean"}


class NodeTask(Task):
    mutations = (
        Mutation(lambda r: {"dropout": r.dropout + 0.3} if not r.skip else {}),
        Mutation(lambda r: {} if r.batch_size else {"consistency": 1.0}, suits=labels_are_scarce),
        Mutation(lambda r: {} if r.batch_size else {"hints": True}),
        Mutation(lambda r: _other_normalization(r) if r.skip else {}),
        Mutation(lambda r: {"layers": 2} if r.skip and not r.drop_input else {}),
        Mutation(_deeper, larger=True),
        Mutation(lambda r: {"hidden": min(2 * r.hidden, 256)}, larger=True),
        Mutation(lambda r: {"dropout": 0.5 if r.dropout < 0.5 else 0.2} if r.dropout < 0.8 else {}),
        Mutation(lambda r: {} if r.skip else _other_normalization(r)),
        Mutation(lambda r: {"weight_decay": r.weight_decay / 10 or 5e-4}),
        Mutation(lambda r: {"normalization": "sum"} if r.batch_norm else {}),
    )
    tunable = (
        *Task.tunable,
        *("normalization", "batch_norm", "skip", "self_loops", "hints", "drop_input"),
        *("unit_rows", "decay_first_only", "consistency"),
    )

    @staticmethod
    def without_edges(like: Task, features: Matrix, objective: Objective) -> NodeTask:
        none = np.zeros(0, np.int32)
        ids, rows = numbered(0, features.shape[0]), Rows(matrix=features)
        graph = Graph(like.graph.name, ids, Edges(none, none), rows, None, None)
        return NodeTask(
            graph, objective, like.seed, like.device, False, like.favour_rare, like.context
        )

    def starts(self) -> list[Recipe]:
        """A plain network, which leans on the graph, and one with skips."""
        x, rows = self.features, len(self.objective.rows["train"])
        sparse, wide = not isinstance(x, np.ndarray), x.shape[1] > rows / 10
        scarce = x.shape[1] > rows and not self.featureless
        counts = sparse and x.min() >= 0
        plain = Recipe(2, 128 if rows > 20_000 else 64, 3000, drop_input=wide, patience=100)
        # The skip carries the node itself, so the convolution is left to its neighbours.
        deep = replace(plain, layers=3, batch_norm=True, skip=True, self_loops=False)
        deep = deep if wide else replace(deep, dropout=0.2, normalization="mean")
        if scarce and counts:
            plain = replace(plain, unit_rows=True, weight_decay=5e-4, decay_first_only=True)
        elif not self.featureless:
            plain = replace(plain, weight_decay=5e-3 if scarce else 5e-4 * (rows < 5000))
        return [plain, deep] if scarce or self.featureless else [deep, plain]

    def adapted(self, recipe: Recipe, overrides: dict[str, Any]) -> Recipe:
        if overrides.get("batch_size") and self.context.processes is not SINGLE_PROCESS:
            raise InputError("Several processes train on the whole graph.\nLeave out --batch-size.")
        return super().adapted(recipe, overrides)

    def epoch_cost(self, recipe: Recipe) -> float:
        whole = stack_seconds(recipe, self.adjacency, self.features, self.objective.width)
        if not recipe.batch_size:
            return whole
        share = min(batch_room(recipe.batch_size) / self.graph.num_nodes, 1)
        return whole * (1 + share * self._steps_in_epoch(recipe)) / 2

    def memory(self, recipe: Recipe) -> int:
        x, (nodes, features), width = self.features, self.features.shape, self.objective.width
        if not recipe.edges:
            return stack_bytes(recipe, min(nodes, sum(MOST_ALONE.values())), features, width)
        if recipe.batch_size:
            share, scores = min(batch_room(recipe.batch_size) / nodes, 1), 4 * nodes * width
        else:
            share, scores = 1 / self.context.processes.size, 0
        paths = 3 if recipe.directed else 1 + recipe.skip
        inputs = 4 * paths * x.size if isinstance(x, np.ndarray) else 24 * x.nnz
        entries = ENTRY_BYTES * len(self.adjacency.matrix.pattern.columns) * (1 + recipe.directed)
        layers = stack_bytes(recipe, int(nodes * share), features, width)
        return int(layers + share * (inputs + entries) + scores)

    def affordable(self, recipe: Recipe) -> Recipe:
        if recipe.edges and not recipe.batch_size and self.context.processes is SINGLE_PROCESS:
            self._check_whole_graph_fits(recipe)
        if recipe.batch_size:
            recipe = replace(recipe, hints=False, consistency=0.0)
            if recipe.patience:  # Both were meant for epochs of one step.
                steps = self._steps_in_epoch(recipe)
                epochs, patience = max(ENOUGH_STEPS // steps, 10), max(recipe.patience // steps, 5)
                recipe = replace(recipe, epochs=min(recipe.epochs, epochs), patience=patience)
        return super().affordable(recipe)

    def _network(self, recipe: Recipe) -> nn.Module:
        return recipe_stack(recipe, self.features.shape[1], self.objective.width)

    def steps(self, network: Any, recipe: Recipe, train_state: TrainState) -> Strategy:
        used, rows, processes = self, self.objective.rows, self.context.processes
        if not recipe.edges:
            used = self._alone(np.concatenate([sample(rows[p], n) for p, n in MOST_ALONE.items()]))
        data = used.adjacency, used.features, used.objective
        steps: Strategy
        if recipe.batch_size:
            steps = NeighbourSampling(network, recipe, *data, self.seed)
        elif recipe.edges and processes is not SINGLE_PROCESS:
            order = distributed.Order(network, recipe, self.seed, train_state)
            steps = distributed.lead(processes, order, Shard.dealt(recipe, *data, processes.size))
        else:
            share = Shard.whole(recipe, *data)
            # Aggregating a reordered copy of the features can be the run's peak of memory.
            scratch.page_out(self.features)
            release_freed_memory()
            steps = FullBatch(network, recipe, share, self.seed)
        scratch.page_out(self.features)
        return steps

    def logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        return self._computed("logits", predictor, rows)

    def embeddings(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        return self._computed("embeddings", predictor, rows)

    def around(self, predictor: Predictor, rows: np.ndarray) -> LocalPass:
        """A pass over all that bears on the answers for ``rows``."""
        # With times, an outer node's degree depends on its own neighbours' times: one more hop.
        times = self.graph.times
        hops = predictor.reach + (times is not None)
        nodes, sizes, adjacency = k_hop_subgraph(self.graph._parts, rows, hops)
        if times is not None:
            adjacency = CausalAdjacency(adjacency, np.append(times.take(nodes).order, np.inf))
        region = Region(adjacency, self.graph._rows(nodes), nodes, sizes)
        return LocalPass(predictor, self.objective, region, self.device)

    @property
    def flat(self) -> Task | None:
        return None if self.featureless else self

    def baselines(self, rows: np.ndarray) -> dict[str, Predictions]:
        return constant(self.objective, len(rows)) | {
            "label_propagation": label_propagation(self, rows)
        }

    def polished(self, trial: Trial, alone: Trial | None) -> Trial:
        """Smoothing is kept where it clearly wins on validation, and so is the graph itself."""
        trial = self._smoothed(trial, deviations=1)
        if alone and not trial.valid.beats(alone.valid, GRAPH_DEVIATIONS):
            log.info(
                "The graph gains nothing clear on validation, so the model without edges is kept."
            )
            return alone
        if smoothing := trial.predictor.smoothing:
            log.info(f"Predictions are {smoothing}, which wins on validation.")
        return trial

    def _alone(self, rows: np.ndarray) -> NodeTask:
        return self.without_edges(self, self.features[rows], self.objective.take(rows))

    def _check_whole_graph_fits(self, recipe: Recipe) -> None:
        """Mini-batches give another model, so the memory that is free must never choose them."""
        needed = ROOM * self.memory(recipe)
        if needed < 2**26 or needed <= (free := _free_memory(self.device)):
            return
        remedy = "Use"
        for size in BATCHES:
            if ROOM * self.memory(replace(recipe, batch_size=size)) <= free:
                remedy = f"Pass --batch-size {size} to train in mini-batches, or use"
                break
        raise InputError(
            f"Training needs about {needed / 2**30:,.1f} GiB of memory, but {free / 2**30:,.1f} "
            f"GiB is free.\n{remedy} a smaller --hidden, fewer --layers or more memory."
        )

    def _steps_in_epoch(self, recipe: Recipe) -> int:
        return -(-len(self.objective.rows["train"]) // (recipe.batch_size or 1))

    def _whole(self, predictor: Predictor) -> WholePass:
        return WholePass(predictor, self.objective, self.adjacency, self.features, self.device)

    def _computed(self, what: str, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        count = self.graph.num_nodes
        if not predictor.recipe.edges:
            alone = self.without_edges(self, self.graph._rows(rows), self.objective)
            found = getattr(alone._whole(predictor), what)(None)
        elif self.graph.base and len(rows) <= FEW * count:
            found = getattr(self.around(predictor, rows), what)()
        else:
            some = None if np.array_equal(rows, np.arange(count)) else rows
            found = getattr(self._whole(predictor), what)(some)
        return found.cpu().numpy()

    def _smoothed(self, trial: Trial, deviations: float) -> Trial:
        """The trial with the best smoothing, if that beats it by ``deviations``."""
        objective, run = self.objective, self._whole(trial.predictor)
        logits, graphs, best = run.logits(None), run.graphs, trial
        start = starting_probabilities(
            objective, logits, torch.from_numpy(objective.hints()).to(logits.device)
        )
        del logits
        for weight in SMOOTHING_WEIGHTS:
            found = islice(spreading(start, graphs, weight), max(SMOOTHING_STEPS))
            before = best
            for steps, shares in enumerate(found, 1):
                if steps in SMOOTHING_STEPS:
                    valid = self.judge(
                        objective.logits(shares.cpu()[objective.rows["valid"]]).numpy()
                    )
                    if valid.beats(best.valid):
                        smoothing = Smoothing(weight, steps)
                        predictor = replace(
                            trial.predictor, smoothing=smoothing, calibration=valid.calibration
                        )
                        best = replace(trial, predictor=predictor, valid=valid)
            if best is before:
                break
        return best if best.valid.beats(trial.valid, deviations) else trial
