"""What a fitted model consists of, and its passes over a graph."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from gcnkit.data.assembly.join import Joined
from gcnkit.data.datasets.base import Graph
from gcnkit.data.features.encoder import Encoder
from gcnkit.errors import InputError, quoted
from gcnkit.inference.predictor import Predictor
from gcnkit.metrics.scores import Predictions
from gcnkit.objectives import Objective, objective_for
from gcnkit.runtime.devices import running_on
from gcnkit.training.tasks import task_type_for
from gcnkit.training.tasks.base import Task


@dataclass(frozen=True, eq=False)
class State:
    """``graph`` has encoded features and a full split. Methods take it, or a joined one."""

    predictor: Predictor
    seed: int
    graph: Graph
    encoder: Encoder
    device: torch.device  # Where to predict.
    metrics: dict[str, Any] = field(default_factory=dict)
    findings: dict[str, Any] = field(default_factory=dict)  # What else the report shows.

    @cached_property
    def objective(self) -> Objective:
        assert self.graph.split is not None
        return objective_for(self.graph.required_labels(), self.graph.split)

    @cached_property
    def stored_predictions(self) -> Predictions:
        return self.predictions(self.graph, np.arange(len(self.objective.split)))

    def task(self, graph: Graph) -> Task:
        return task_type_for(graph)(graph, self.objective, self.seed, self.device)

    @contextmanager
    def predicting(self) -> Iterator[None]:
        with torch.no_grad(), running_on(self.device):
            yield

    def answers_for(self, joined: Joined) -> Predictions:
        stored = joined.graph is self.graph
        return self.stored_predictions if stored else self.predictions(joined.graph, joined.rows)

    def predictions(self, graph: Graph, rows: np.ndarray) -> Predictions:
        with self.predicting():
            logits = self.task(graph).logits(self.predictor, rows)
        return self.answers_from(logits, graph, graph.pairs.source[rows] if graph.pairs else rows)

    def answers_from(self, logits: np.ndarray, graph: Graph, places: np.ndarray) -> Predictions:
        """``places`` say which of the graph's ids each row is about."""
        return self.objective.predictions(
            _finite(logits, graph, places), self.predictor.calibration
        )

    def embeddings(self, graph: Graph, rows: np.ndarray) -> np.ndarray:
        with self.predicting():
            return _finite(self.task(graph).embeddings(self.predictor, rows), graph, rows)


def _finite(values: np.ndarray, graph: Graph, places: np.ndarray) -> np.ndarray:
    if len(broken := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise InputError(
            f"The scores of {quoted(graph.ids[int(places[broken[0]])])} overflow.\n"
            "Look for a huge feature or edge weight there, or at its neighbours."
        )
    return values
