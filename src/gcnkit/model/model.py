"""The fitted model."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from gcnkit.data.edge_table import UnknownNodes
from gcnkit.data.files import as_list
from gcnkit.data.graph import Columns
from gcnkit.data.join import join
from gcnkit.data.split import NO_PART, PARTS
from gcnkit.model.devices import choose_device
from gcnkit.model.folder import read_folder, write_folder
from gcnkit.model.state import State


class Model:
    """A trained network with the graph that it was trained on. `fit` and `load` make one."""

    def __init__(self, state: State, probabilities: np.ndarray | None = None) -> None:
        self._state = state
        self._stored_probabilities = probabilities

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
        """A row for each node: ``id``, ``prediction``, ``confidence``, ``split`` and ``p_<class>``.

        With ``nodes``, those are joined to the stored graph with ``edges``, and only they are
        scored. With ``edges`` alone, the stored nodes are scored with those edges added. The
        model itself never changes. The keywords are those of `read`.
        """
        state, graph = self._state, self._state.graph
        assert graph.labels is not None and graph.split is not None
        classes, split = graph.labels.classes, graph.split
        first = graph.num_nodes if as_list(nodes) else 0
        if as_list(nodes) or as_list(edges) or features is not None:
            given = Columns(id=id, source=source, target=target, weight=weight)
            graph = join(graph, state.encoder, nodes, edges, features, given, unknown_nodes)
            probabilities = state.probabilities(graph)[first:]
            split = np.pad(split, (0, graph.num_nodes - len(split)), constant_values=NO_PART)
        else:
            if self._stored_probabilities is None:
                self._stored_probabilities = state.probabilities(graph)
            probabilities = self._stored_probabilities

        answers = {
            "id": graph.ids[first:].to_pandas(),
            "prediction": pd.Series(classes).to_numpy()[probabilities.argmax(axis=1)],
            "confidence": probabilities.max(axis=1),
            "split": np.array([*PARTS, ""], object)[split[first:]],
        }
        shares = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in classes], copy=True)
        return pd.concat([pd.DataFrame(answers), shares], axis=1)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model's folder, whole or not at all. ``overwrite`` replaces only a model."""
        write_folder(Path(path).expanduser(), self._state, self.predict(), overwrite)

    def __repr__(self) -> str:
        valid = self.metrics["valid"]["accuracy"]
        return f"Model({self._state.graph.num_nodes:,} nodes, validation accuracy {valid:.4f})"


def load(path: str | os.PathLike[str], device: str | torch.device = "auto") -> Model:
    """Open a folder that `Model.save` or ``gcnkit train`` wrote. No code is run from it.

    It predicts on ``device``, wherever it was trained.
    """
    return Model(read_folder(Path(path).expanduser(), choose_device(device)))
