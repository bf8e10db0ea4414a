"""The fitted model."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from gcnkit.data.edge_table import UnknownNodes
from gcnkit.data.files import as_list
from gcnkit.data.graph import Columns
from gcnkit.data.ids import position_of
from gcnkit.data.join import Joined, join
from gcnkit.errors import check_number
from gcnkit.model.devices import choose_device
from gcnkit.model.evaluation import evaluation
from gcnkit.model.explanation import explanation
from gcnkit.model.folder import read_folder, write_folder
from gcnkit.model.frames import embedding_frame, prediction_frame
from gcnkit.model.state import State
from gcnkit.report import page
from gcnkit.report.embedding_map import embedding_map, mapped_rows
from gcnkit.training.scores import NAMES


class Model:
    """A trained network with the graph that it was trained on. `fit` and `load` make one.

    `predict`, `embed` and `evaluate` answer for the stored nodes. With ``nodes``, those are joined
    to the stored graph with ``edges``, and the answer is for them alone. With ``edges`` alone, it
    is for the stored nodes with those edges added. The model itself never changes. The keywords
    are those of `read`.
    """

    def __init__(self, state: State) -> None:
        self._state = state

    @property
    def metrics(self) -> dict[str, Any]:
        """The scores and the history of training, as in ``metrics.json``."""
        return self._state.metrics

    def predict(
        self,
        nodes: Any = None,
        edges: Any = None,
        *,
        features: Any = None,
        id: str | None = None,
        source: str | None = None,
        target: str | None = None,
        weight: str | None = None,
        unknown_nodes: UnknownNodes = "error",
    ) -> pd.DataFrame:
        """A row for each node, with the columns of ``predictions.csv``."""
        return prediction_frame(self._state, self._joined(locals()))

    def embed(
        self,
        nodes: Any = None,
        edges: Any = None,
        *,
        features: Any = None,
        id: str | None = None,
        source: str | None = None,
        target: str | None = None,
        weight: str | None = None,
        unknown_nodes: UnknownNodes = "error",
    ) -> pd.DataFrame:
        """A row for each node: ``id``, and the last hidden layer as ``dim_0``, ``dim_1``, ..."""
        return embedding_frame(self._state, self._joined(locals()))

    def evaluate(
        self,
        nodes: Any = None,
        edges: Any = None,
        *,
        label: str | Sequence[str] | None = None,
        features: Any = None,
        id: str | None = None,
        source: str | None = None,
        target: str | None = None,
        weight: str | None = None,
        unknown_nodes: UnknownNodes = "error",
    ) -> dict[str, Any]:
        """The scores on the stored test rows, or on the labelled rows of ``nodes``.

        ``nodes`` may also give labels for stored nodes, if it lists no others.
        """
        joined = self._joined(locals(), relabelling=True)
        return evaluation(self._state, joined, as_list(label), bool(as_list(nodes)))

    def explain(self, id: str | int, top: int = 10) -> dict[str, Any]:
        """The ``top`` neighbours and columns that drove a stored node's prediction."""
        check_number("top", top, 1, 10**9)
        return explanation(self._state, position_of(id, self._state.graph.ids, "the model"), top)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model's folder, whole or not at all. ``overwrite`` replaces only a model."""
        state, rows = self._state, mapped_rows(self._state.task)
        points = embedding_map(state.embeddings(state.graph, rows), state.task.labels.take(rows))
        report = page.report(state.metrics, state.findings, points)
        write_folder(Path(path).expanduser(), state, self.predict(), report, overwrite)

    def __repr__(self) -> str:
        part, key = (self.metrics["held_out"][name] for name in ("part", "score"))
        score = f"{part} {NAMES[key]} {self.metrics[part][key]:.4g}"
        return f"Model({self.metrics['nodes']:,} nodes, {score})"

    def _repr_html_(self) -> str:
        return page.card(self.metrics, self._state.findings)

    def _joined(self, call: dict[str, Any], relabelling: bool = False) -> Joined:
        graph, nodes, edges, features = (
            self._state.graph,
            call["nodes"],
            call["edges"],
            call["features"],
        )
        if not as_list(nodes) and not as_list(edges) and features is None:
            return Joined(graph, np.arange(graph.num_nodes), None)
        named = {role: call[role] for role in ("id", "source", "target", "weight")}
        given = Columns(label=as_list(call.get("label")), **named)
        rest = given, call["unknown_nodes"], relabelling
        return join(graph, self._state.encoder, nodes, edges, features, *rest)


def load(path: str | os.PathLike[str], device: str | torch.device = "auto") -> Model:
    """Open a folder that `Model.save` or ``gcnkit train`` wrote. No code is run from it.

    It predicts on ``device``, wherever it was trained.
    """
    return Model(read_folder(Path(path).expanduser(), choose_device(device)))
