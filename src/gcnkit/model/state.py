"""What a fitted model consists of, and its passes over a graph."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gcnkit.data.features.encoder import Encoder
from gcnkit.data.graph import Graph
from gcnkit.data.join import Joined
from gcnkit.data.neighbourhood import rings
from gcnkit.errors import InputError, quoted
from gcnkit.model.devices import running_on
from gcnkit.training.predictor import Pass, Predictor, Region
from gcnkit.training.scores import Answers
from gcnkit.training.tasks import Task, task_for

FEW = 0.05  # Up to this share of the nodes are scored from their surroundings alone.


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
        return self.answers(self.graph, np.arange(self.graph.num_nodes))

    def answers_for(self, joined: Joined) -> Answers:
        stored = joined.graph is self.graph
        return self.stored_answers if stored else self.answers(joined.graph, joined.rows)

    def answers(self, graph: Graph, rows: np.ndarray) -> Answers:
        return self.task.answers(self._computed(Pass.logits, graph, rows), self.predictor.readout)

    def embeddings(self, graph: Graph, rows: np.ndarray) -> np.ndarray:
        return self._computed(Pass.embeddings, graph, rows)

    def surroundings(self, graph: Graph, rows: np.ndarray) -> Region:
        """All that bears on the answers for ``rows``."""
        nodes, sizes, edges = rings(graph.edges, graph.num_nodes, rows, self.predictor.reach)
        inside = nodes[: sizes[-2]]
        return Region(edges.adjacency(len(nodes)), graph._matrix[inside], inside, sizes)

    def _computed(self, what: Any, graph: Graph, rows: np.ndarray) -> np.ndarray:
        local = len(rows) <= FEW * graph.num_nodes
        region = (
            self.surroundings(graph, rows)
            if local
            else Region.whole(graph.adjacency, graph._matrix)
        )
        with torch.no_grad(), running_on(self.device):
            found: Tensor = what(Pass(self.predictor, self.task, region, self.device))
        whole = local or np.array_equal(rows, region.nodes)
        values = found.cpu().numpy() if whole else found.cpu().numpy()[rows]
        if len(broken := np.flatnonzero(~np.isfinite(values).all(axis=1))):
            raise InputError(
                f"The scores of the node {quoted(graph.ids[int(rows[broken[0]])])} overflow.\n"
                "Look for a huge feature or edge weight at that node and its neighbours."
            )
        return values
