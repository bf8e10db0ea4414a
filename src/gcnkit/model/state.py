"""What a fitted model consists of, and its passes over a graph."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch

from gcnkit.data.features.encoder import Encoder
from gcnkit.data.graph import Graph
from gcnkit.data.join import Joined
from gcnkit.errors import InputError, quoted
from gcnkit.model.devices import running_on
from gcnkit.training.jobs import kind_of_problem
from gcnkit.training.predictor import Predictor
from gcnkit.training.problem import Problem
from gcnkit.training.scores import Answers
from gcnkit.training.tasks import Task, task_for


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
    def task(self) -> Task:
        assert self.graph.split is not None
        return task_for(self.graph.required_labels(), self.graph.split)

    @cached_property
    def stored_answers(self) -> Answers:
        return self.answers(self.graph, np.arange(len(self.task.split)))

    def problem(self, graph: Graph) -> Problem:
        return kind_of_problem(graph)(graph, self.task, self.seed, self.device)

    @contextmanager
    def predicting(self) -> Iterator[None]:
        with torch.no_grad(), running_on(self.device):
            yield

    def answers_for(self, joined: Joined) -> Answers:
        stored = joined.graph is self.graph
        return self.stored_answers if stored else self.answers(joined.graph, joined.rows)

    def answers(self, graph: Graph, rows: np.ndarray) -> Answers:
        with self.predicting():
            logits = self.problem(graph).logits(self.predictor, rows)
        return self.answers_from(logits, graph, graph.pairs.source[rows] if graph.pairs else rows)

    def answers_from(self, logits: np.ndarray, graph: Graph, places: np.ndarray) -> Answers:
        """``places`` say which of the graph's ids each row is about."""
        return self.task.answers(_finite(logits, graph, places), self.predictor.readout)

    def embeddings(self, graph: Graph, rows: np.ndarray) -> np.ndarray:
        with self.predicting():
            return _finite(self.problem(graph).embeddings(self.predictor, rows), graph, rows)


def _finite(values: np.ndarray, graph: Graph, places: np.ndarray) -> np.ndarray:
    if len(broken := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise InputError(
            f"The scores of {quoted(graph.ids[int(places[broken[0]])])} overflow.\n"
            "Look for a huge feature or edge weight there, or at its neighbours."
        )
    return values
