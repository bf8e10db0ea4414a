"""Predicting something of each node of one graph."""

from __future__ import annotations

import logging
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import torch
from torch import nn

from gcnkit.data.graph import Edges, Graph, Rows
from gcnkit.data.ids import numbered
from gcnkit.data.matrices import Matrix
from gcnkit.data.neighbourhood import rings
from gcnkit.data.split import sample
from gcnkit.training.baselines import constant, label_propagation
from gcnkit.training.consistency import labels_are_scarce
from gcnkit.training.cost import stack_bytes, stack_seconds
from gcnkit.training.predictor import Pass, Predictor, Region
from gcnkit.training.problem import Move, Problem, Trial
from gcnkit.training.recipes import Recipe, recipe_stack
from gcnkit.training.scores import Answers
from gcnkit.training.smoothing import Smoothing, spreading, starting_shares
from gcnkit.training.tasks import Task
from gcnkit.training.whole_graph import WholeGraph

log = logging.getLogger(__name__)

FEW = 0.05  # Up to this share of the nodes are scored from their surroundings alone.
MOST_ALONE = {"train": 50_000, "valid": 10_000, "test": 5000}  # Rows, for a network without edges.
SMOOTHING_WEIGHTS, SMOOTHING_STEPS = (0.3, 0.6, 0.85), (1, 2, 4, 8)
# The best of many trials is flattered by validation, so one standard error is too easy to gain.
GRAPH_DEVIATIONS = 1.65


def _deeper(recipe: Recipe) -> dict[str, Any]:
    return {"layers": min(2 * recipe.layers, 16) if recipe.skip else min(recipe.layers + 1, 4)}


def _other_normalization(recipe: Recipe) -> dict[str, Any]:
    return {"normalization": "symmetric" if recipe.normalization == "mean" else "mean"}


class NodeProblem(Problem):
    moves = (
        Move(lambda r: {"dropout": r.dropout + 0.3} if not r.skip else {}),
        Move(lambda r: {"consistency": 1.0}, suits=labels_are_scarce),
        Move(lambda r: {"hints": True}),
        Move(lambda r: _other_normalization(r) if r.skip else {}),
        Move(lambda r: {"layers": 2} if r.skip and not r.drop_input else {}),
        Move(_deeper, larger=True),
        Move(lambda r: {"hidden": min(2 * r.hidden, 256)}, larger=True),
        Move(lambda r: {"dropout": 0.5 if r.dropout < 0.5 else 0.2} if r.dropout < 0.8 else {}),
        Move(lambda r: {} if r.skip else _other_normalization(r)),
        Move(lambda r: {"weight_decay": r.weight_decay / 10 or 5e-4}),
        Move(lambda r: {"normalization": "sum"} if r.batch_norm else {}),
    )
    tunable = (
        *Problem.tunable,
        *("normalization", "batch_norm", "skip", "self_loops", "hints", "drop_input"),
        *("unit_rows", "decay_first_only", "consistency"),
    )

    @staticmethod
    def without_edges(like: Problem, features: Matrix, task: Task) -> NodeProblem:
        none = np.zeros(0, np.int32)
        ids, rows = numbered(0, features.shape[0]), Rows(matrix=features)
        graph = Graph(like.graph.name, ids, Edges(none, none), rows, None, None)
        return NodeProblem(graph, task, like.seed, like.device, favour_rare=like.favour_rare)

    def starts(self) -> list[Recipe]:
        """A plain network, which leans on the graph, and one with skips."""
        x, rows = self.features, len(self.task.rows["train"])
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

    def epoch_cost(self, recipe: Recipe) -> float:
        return stack_seconds(recipe, self.adjacency, self.features, self.task.width)

    def memory(self, recipe: Recipe) -> int:
        nodes, features = self.features.shape
        nodes = nodes if recipe.edges else min(nodes, sum(MOST_ALONE.values()))
        return stack_bytes(recipe, nodes, features, self.task.width)

    def _network(self, recipe: Recipe) -> nn.Module:
        return recipe_stack(recipe, self.features.shape[1], self.task.width)

    def steps(self, network: Any, recipe: Recipe) -> WholeGraph:
        used, rows = self, self.task.rows
        if not recipe.edges:
            used = self._alone(np.concatenate([sample(rows[p], n) for p, n in MOST_ALONE.items()]))
        return WholeGraph(network, recipe, used.adjacency, used.features, used.task, self.seed)

    def logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        return self._computed(Pass.logits, predictor, rows)

    def embeddings(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        return self._computed(Pass.embeddings, predictor, rows)

    def surroundings(self, predictor: Predictor, rows: np.ndarray) -> Region:
        """All that bears on the answers for ``rows``."""
        nodes, sizes, edges = rings(self.graph.edges, self.graph.num_nodes, rows, predictor.reach)
        inside = nodes[: sizes[-2]]
        return Region(edges.adjacency(len(nodes)), self.features[inside], inside, sizes)

    @property
    def flat(self) -> Problem | None:
        return None if self.featureless else self

    def rivals(self, rows: np.ndarray) -> dict[str, Answers]:
        return constant(self.task, len(rows)) | {"label_propagation": label_propagation(self, rows)}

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

    def _alone(self, rows: np.ndarray) -> NodeProblem:
        return self.without_edges(self, self.features[rows], self.task.take(rows))

    def _whole(self, predictor: Predictor) -> Pass:
        return Pass(predictor, self.task, Region.whole(self.adjacency, self.features), self.device)

    def _computed(self, what: Any, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        if not predictor.recipe.edges:
            alone = self.without_edges(self, self.features[rows], self.task)
            return what(alone._whole(predictor)).cpu().numpy()
        # While training, the whole graph's matrices are at hand, and those of a region are not.
        if len(rows) <= FEW * self.graph.num_nodes and rows is not self.task.rows["valid"]:
            region = self.surroundings(predictor, rows)
            return what(Pass(predictor, self.task, region, self.device)).cpu().numpy()
        found = what(self._whole(predictor)).cpu().numpy()
        return found if np.array_equal(rows, np.arange(len(found))) else found[rows]

    def _smoothed(self, trial: Trial, deviations: float) -> Trial:
        """The trial with the best smoothing, if that beats it by ``deviations``."""
        task, run = self.task, self._whole(trial.predictor)
        hints, graphs = torch.from_numpy(task.hints()).to(self.device), run.graphs(len(task.split))
        start, best = starting_shares(task, run.logits(), hints), trial
        for weight in SMOOTHING_WEIGHTS:
            found = islice(spreading(start, graphs, weight), max(SMOOTHING_STEPS))
            before = best
            for steps, shares in enumerate(found, 1):
                if steps in SMOOTHING_STEPS:
                    valid = self.judge(task.logits(shares.cpu()[task.rows["valid"]]).numpy())
                    if valid.beats(best.valid):
                        smoothing = Smoothing(weight, steps)
                        predictor = replace(
                            trial.predictor, smoothing=smoothing, readout=valid.readout
                        )
                        best = replace(trial, predictor=predictor, valid=valid)
            if best is before:
                break
        return best if best.valid.beats(trial.valid, deviations) else trial
