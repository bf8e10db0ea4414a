"""The fitted model."""

import os
from collections.abc import Sequence
from typing import Any

import pandas as pd
import torch

from gcnkit.atomic import expand_home
from gcnkit.data.assembly.edge_table import UnknownNodes
from gcnkit.data.cells.ids import position_of
from gcnkit.data.datasets import (
    Collection,
    LinkDataset,
)
from gcnkit.errors import check_number, counted
from gcnkit.inference.explanation import explain_prediction
from gcnkit.metrics.scores import NAMES
from gcnkit.model.evaluation import evaluation
from gcnkit.model.frames import embedding_frame, prediction_frame
from gcnkit.model.links import link_evaluation, link_frame
from gcnkit.model.requests import Request
from gcnkit.model.state import State
from gcnkit.model.storage.folder import check_destination, read_folder
from gcnkit.model.storage.saving import save_model
from gcnkit.report import page
from gcnkit.runtime.devices import choose_device, running_on
from gcnkit.training.storage.checkpoints import Checkpoints


class Model:
    """A trained network with the graph that it was trained on. `fit` and `load` make one.

    `predict`, `embed` and `evaluate` answer for the stored nodes. With ``nodes``, those are joined
    to the stored graph with ``edges``, and the answer is for them alone. With ``edges`` alone, it
    is for the stored nodes with those edges added. The model itself never changes. The keywords
    are those of `read`. For a model of graphs or clips, ``nodes`` and ``edges`` describe new ones.
    """

    def __init__(self, state: State, checkpoints: Checkpoints | None = None) -> None:
        self._state = state
        self._checkpoints = checkpoints  # They are kept until the model is saved.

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
        graph: str | None = None,
        time: str | None = None,
        unknown_nodes: UnknownNodes = "error",
        pairs: Any = None,
        top: int | None = None,
    ) -> pd.DataFrame:
        """A row for each node, graph or clip, with the columns of ``predictions.csv``.

        A link model scores the table ``pairs``, or lists each node's ``top`` new links.
        """
        state, request = self._state, Request.of(locals())
        if isinstance(state.dataset, LinkDataset):
            return link_frame(state, request)
        return prediction_frame(state, request.joined(state))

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
        graph: str | None = None,
        time: str | None = None,
        unknown_nodes: UnknownNodes = "error",
    ) -> pd.DataFrame:
        """Each ``id``, and its last hidden layer as ``dim_0``, ``dim_1``, ..."""
        return embedding_frame(self._state, Request.of(locals()).joined(self._state))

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
        graph: str | None = None,
        time: str | None = None,
        unknown_nodes: UnknownNodes = "error",
        pairs: Any = None,
    ) -> dict[str, Any]:
        """The scores on the stored test rows, or on the labelled rows of ``nodes``.

        ``nodes`` may also give labels for stored nodes, if it lists no others. A link model is
        scored on the table ``pairs``.
        """
        state, request = self._state, Request.of(locals())
        if isinstance(state.dataset, LinkDataset):
            return link_evaluation(state, request)
        joined = request.joined(state, relabelling=True)
        return evaluation(state, joined, list(request.given.label), bool(request.nodes))

    def explain(self, id: str | int, top: int = 10) -> dict[str, Any]:
        """The ``top`` nodes and columns that drove a stored prediction."""
        check_number("top", top, 1, 10**9)
        state = self._state
        row = position_of(id, state.dataset.ids, "the model")
        inference = state.inference_on(state.dataset)
        with torch.inference_mode(False), running_on(state.device):
            return explain_prediction(inference, state.predictor, state.encoder, row, top)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model's folder, whole or not at all. ``overwrite`` replaces only a model.

        If the system refuses, the model is kept in a temporary folder, which the error names.
        """
        folder = expand_home(path)
        check_destination(folder, overwrite)
        save_model(self._state, self.predict, folder, overwrite)
        if self._checkpoints:
            self._checkpoints.discard_if_finished()

    def __repr__(self) -> str:
        part, key = (self.metrics["held_out"][name] for name in ("part", "score"))
        score = f"{part} {NAMES[key]} {self.metrics[part][key]:.4g}"
        graph = self._state.dataset
        unit = graph.unit if isinstance(graph, Collection) else "node"
        return f"Model({counted(len(graph.ids), unit)}, {score})"

    def _repr_html_(self) -> str:
        return page.card(self.metrics, self._state.findings)


def load(path: str | os.PathLike[str], device: str | torch.device = "auto") -> Model:
    """Open a folder that `Model.save` or ``gcnkit train`` wrote. No code is run from it.

    It predicts on ``device``, wherever it was trained.
    """
    return Model(read_folder(expand_home(path), choose_device(device)))
