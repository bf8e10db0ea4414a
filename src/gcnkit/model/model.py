"""The fitted model."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import torch

from gcnkit.atomic import expand_home
from gcnkit.data.arguments import as_names, with_text_names
from gcnkit.data.assembly.edge_table import UnknownNodes
from gcnkit.data.datasets import LinkDataset
from gcnkit.data.io.files import as_list
from gcnkit.data.records.columns import Columns
from gcnkit.errors import InputError, check_number, pluralise
from gcnkit.metrics.scores import NAMES
from gcnkit.model import answers
from gcnkit.model.decision import Decision
from gcnkit.model.exporting import export_model
from gcnkit.model.output import check_output, write_table
from gcnkit.model.requests import Request
from gcnkit.model.state import State
from gcnkit.model.storage.folder import (
    NEEDED,
    PREDICTIONS,
    check_destination,
    read_folder,
    write_folder,
)
from gcnkit.model.storage.saving import save_model
from gcnkit.report import page
from gcnkit.runtime.devices import choose_device
from gcnkit.runtime.threads import thread_limit

if TYPE_CHECKING:  # Predicting needs none of the training loop.
    from gcnkit.training.storage.checkpoints import Checkpoints


class Model:
    """A trained network with the graph that it was trained on. `fit` and `load` make one.

    `predict`, `embed` and `evaluate` answer for the stored nodes. With ``nodes``, those are joined
    to the stored graph with ``edges``, and the answer is for them alone. With ``edges`` alone, it
    is for the stored nodes with those edges added. The model itself never changes. The keywords
    are those of `read`. For a model of graphs or clips, ``nodes`` and ``edges`` describe new ones.
    For a model of a database, ``nodes`` is a newer copy of it, and ``at`` or ``targets`` says whom
    to score, and as of when. With ``replace``, the given data is all there is.
    `predict` and `embed` also write their table to ``out``, a CSV or Parquet file.
    """

    def __init__(
        self,
        state: State,
        *,
        folder: Path | None = None,
        study: Path | None = None,
        checkpoints: "Checkpoints | None" = None,
        threads: int | None = None,
    ) -> None:
        self._state = state
        self._folder = folder
        self._study = study
        self._checkpoints = checkpoints  # They are kept until the model is saved.
        self._threads = threads

    @property
    def folder(self) -> Path | None:
        """Where the model was last saved, or loaded from."""
        return self._folder

    @property
    def study(self) -> Path | None:
        """For a model that `tune` returned, the file in which the search is kept."""
        return self._study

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
        at: Any = None,
        targets: Any = None,
        replace: bool = False,
        pairs: Any = None,
        top: int | None = None,
        positive: str | int | None = None,
        threshold: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
        out: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
    ) -> pd.DataFrame:
        """A row for each node, graph or clip, with the columns of ``predictions.csv``.

        ``top`` keeps the likeliest rows of the class ``positive``, the best first. That and
        ``threshold``, ``min_precision`` and ``min_recall`` are as in `fit`, for this call alone.
        A link model scores the table ``pairs``, or lists each node's ``top`` new links.
        """
        if top is not None:
            check_number("top", top, 1, 10**9)
        decision = Decision(
            positive=positive,
            threshold=threshold,
            min_precision=min_precision,
            min_recall=min_recall,
        )
        columns = Columns(
            id=id, source=source, target=target, weight=weight, graph=graph, time=time
        )
        request = Request(
            nodes=_as_sources(nodes),
            at=at,
            targets=targets,
            replace=replace,
            edges=as_list(edges),
            features=features,
            given=with_text_names(columns),
            unknown_nodes=unknown_nodes,
            pairs=as_list(pairs),
            top=top,
        )
        # Only the stored predictions may take the place of the model's own copy of them.
        is_stored = not (request.adds_data or request.pairs or request.top or decision.is_asked)
        own_files = NEEDED if is_stored else (*NEEDED, PREDICTIONS)

        def predict(state: State, request: Request) -> pd.DataFrame:
            return answers.predict(decision.apply(state), request)

        return self._answer(predict, request, out, overwrite, own_files)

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
        at: Any = None,
        targets: Any = None,
        replace: bool = False,
        out: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
    ) -> pd.DataFrame:
        """Each ``id``, and its last hidden layer as ``dim_0``, ``dim_1``, ..."""
        columns = Columns(
            id=id, source=source, target=target, weight=weight, graph=graph, time=time
        )
        request = Request(
            nodes=_as_sources(nodes),
            at=at,
            targets=targets,
            replace=replace,
            edges=as_list(edges),
            features=features,
            given=with_text_names(columns),
            unknown_nodes=unknown_nodes,
        )
        return self._answer(answers.embed, request, out, overwrite, (*NEEDED, PREDICTIONS))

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
        at: Any = None,
        targets: Any = None,
        replace: bool = False,
        pairs: Any = None,
    ) -> dict[str, Any]:
        """The scores on the stored test rows, or on the labelled rows of ``nodes``.

        ``nodes`` may also give labels for stored nodes, if it lists no others. A link model is
        scored on the table ``pairs``.
        """
        columns = Columns(
            id=id,
            label=as_names(label),
            source=source,
            target=target,
            weight=weight,
            graph=graph,
            time=time,
        )
        request = Request(
            nodes=_as_sources(nodes),
            at=at,
            targets=targets,
            replace=replace,
            edges=as_list(edges),
            features=features,
            given=with_text_names(columns),
            unknown_nodes=unknown_nodes,
            pairs=as_list(pairs),
        )
        with thread_limit(self._threads):
            return answers.evaluate(self._state, request)

    def explain(
        self,
        id: str | int | None = None,
        top: int = 10,
        *,
        at: Any = None,
        nodes: Any = None,
        edges: Any = None,
        features: Any = None,
        replace: bool = False,
    ) -> dict[str, Any]:
        """The ``top`` nodes and columns that drove a stored prediction.

        For a database, the tables, columns and windows, as of ``at`` or of the id's last example.
        Without an ``id``, the ``columns`` that matter overall, each with its ``importance``.
        """
        check_number("top", top, 1, 10**9)
        request = Request(
            nodes=_as_sources(nodes),
            edges=as_list(edges),
            features=features,
            at=at,
            replace=replace,
        )
        with thread_limit(self._threads):
            return answers.explain(self._state, request, id, top)

    def export(self, path: str | os.PathLike[str], overwrite: bool = False) -> dict[str, Any]:
        """Write a folder with no id, row, edge or label of the data, for use with ``replace``.

        Returns what ``remains`` in it, and how many rare words and categories are ``left_out``.
        """
        folder = expand_home(path)
        if self._folder and folder.resolve() == self._folder.resolve():
            raise InputError(
                f"{folder} is the model itself, whose data would be lost.\nChoose another --out."
            )
        with thread_limit(self._threads):
            return export_model(self._state, folder, overwrite)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model's folder, whole or not at all. ``overwrite`` replaces only a model.

        If the system refuses, the model is kept in a temporary folder, which the error names.
        """
        folder = expand_home(path)
        check_destination(folder, overwrite)
        if self._state.holds_data:
            save_model(self._state, self.predict, folder, overwrite)
        else:
            write_folder(folder, self._state, None, overwrite)
        self._folder = folder
        if self._checkpoints:
            self._checkpoints.discard_if_finished()

    def _answer(
        self,
        compute: Callable[[State, Request], pd.DataFrame],
        request: Request,
        out: str | os.PathLike[str] | None,
        overwrite: bool,
        own_files: Sequence[str],
    ) -> pd.DataFrame:
        """Compute a table, and write it to ``out``, which may be no input nor of ``own_files``."""
        path = None if out is None else expand_home(out)
        if path is not None:
            own_paths = [self._folder / name for name in own_files] if self._folder else []
            check_output(path, overwrite, [*request.files, *own_paths])
        with thread_limit(self._threads):
            table = compute(self._state, request)
        if path is not None:
            check_output(path, overwrite)  # Another process may have written it meanwhile.
            write_table(table, path)
        return table

    def __repr__(self) -> str:
        part, key = (self.metrics["held_out"][name] for name in ("part", "score"))
        score = f"{part} {NAMES[key]} {self.metrics[part][key]:.4g}"
        dataset = self._state.dataset
        if not self._state.holds_data:
            return f"Model(exported, {score})"
        if isinstance(dataset, LinkDataset):
            return f"Model({pluralise(dataset.num_nodes, 'node')}, {score})"
        return f"Model({pluralise(len(dataset.examples), dataset.unit)}, {score})"

    def _repr_html_(self) -> str:
        return page.card(self.metrics, self._state.findings)


def _as_sources(data: Any) -> list[Any]:
    return [data] if isinstance(data, Mapping) else as_list(data)


def load(
    path: str | os.PathLike[str], device: str | torch.device = "auto", *, threads: int | None = None
) -> Model:
    """Open a folder that `Model.save` or ``gcnkit train`` wrote. No code is run from it.

    It predicts on ``device`` and with ``threads``, wherever it was trained.
    """
    folder = expand_home(path)
    with thread_limit(threads):
        state = read_folder(folder, choose_device(device))
    return Model(state, folder=folder, threads=threads)
