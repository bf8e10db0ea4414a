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
from gcnkit.model.answering import answers
from gcnkit.model.answering.output import check_output, write_table
from gcnkit.model.answering.requests import Request
from gcnkit.model.decision import Decision
from gcnkit.model.exporting import export_model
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
    """A trained model, with the data that it was trained on. `fit`, `tune` and `load` make one.

    `predict`, `embed`, `evaluate` and `explain` answer for the stored rows, or for new data that
    you give them. The model itself never changes.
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
        """Score the stored rows, or new ones.

        Args:
            nodes: New nodes, which are joined to the stored graph and alone are scored. For a
                model of graphs or clips, new ones; for a model of a database, a newer copy.
            edges: New edges. Without ``nodes``, the stored nodes are scored with them added.
            features: The new nodes' feature matrix, if the model was trained on one.
            id: The column of ids, if it has another name than in training.
            source: Likewise, the edge column of senders.
            target: The edge column of receivers.
            weight: The edge column of weights.
            graph: The column that says which graph or clip a row is in.
            time: The column of times.
            unknown_nodes: For an edge whose end is no known node: ``error``, ``drop`` or ``add``.
            at: For a database, the time to predict as of. By default, the latest in the data.
            targets: For a database, a table of the keys and times to score.
            replace: The given data is the whole graph, in place of the stored one.
            pairs: For a link model, a table of the pairs to score.
            top: Keep only this many of the likeliest rows, the best first. For a link model, list
                this many new links for each node.
            positive: The class that ``top`` and a threshold are about. By default, the rarest.
            threshold: Predict that class from this probability on, in this call.
            min_precision: Instead, from the probability that has this precision on validation.
            min_recall: Or from the one that has this recall there.
            out: A ``.csv`` or ``.parquet`` file to write the table to.
            overwrite: Replace a file at ``out``.

        Returns:
            A row for each prediction, with ``id``, ``prediction`` and ``split``. Classes add
            ``confidence`` and a ``p_<class>`` each, and a quantity ``low`` and ``high``. A link
            model gives ``source``, ``target`` and ``score``.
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
        """Compute node embeddings, or those of graphs or clips: the last hidden layer.

        Args:
            nodes: New nodes, graphs or clips, or a newer database. By default, the stored ones.
            edges: New edges. This and the other arguments are those of `predict`.

        Returns:
            A row for each ``id``, with its vector in the columns ``dim_0``, ``dim_1``, ...
        """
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
        """Compare the predictions with known labels. Rows that were trained on are left out.

        Args:
            nodes: New labelled rows, or labels for stored nodes. By default, the stored test rows.
            label: The column of labels, if it has another name than in training.
            pairs: For a link model, a table of links, or of pairs labelled 1 and 0. The other
                arguments are those of `predict`.

        Returns:
            The scores and their intervals, and for new data the columns that show ``drift``.
            `summarize` turns it into text.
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
        """Say what drove one prediction, or which columns matter overall.

        Args:
            id: The node, graph, clip or entity. Without it, the answer is about the whole model.
            top: How many neighbours and columns to list.
            at: For a database, the time. By default, that of the id's last example.
            nodes: With ``replace``, the nodes of the graph that ``id`` is in.
            edges: Its edges.
            features: Its feature matrix.
            replace: The given data is the whole graph, in place of the stored one.

        Returns:
            For an id, its ``prediction``, and the ``neighbours`` and ``columns`` with the largest
            ``effect``. Without one, ``columns``, each with its ``name`` and ``importance``.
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

        Args:
            path: The folder to write.
            overwrite: Replace a model that is there.

        Returns:
            What ``remains`` in it, and how many rare words and categories are ``left_out``.
        """
        folder = expand_home(path)
        if self._folder and folder.resolve() == self._folder.resolve():
            raise InputError(
                f"{folder} is the model itself, whose data would be lost.\nChoose another --out."
            )
        with thread_limit(self._threads):
            return export_model(self._state, folder, overwrite)

    def save(self, path: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write the model's folder, whole or not at all.

        If the system refuses, the model is kept in a temporary folder, which the error names.

        Args:
            path: The folder, which must be new or empty. It will contain your data.
            overwrite: Replace a model that is there. Other files are never removed.
        """
        folder = expand_home(path)
        check_destination(folder, overwrite)
        if self._state.holds_data:
            with thread_limit(self._threads):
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
            with thread_limit(self._threads):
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


def state_of(model: Model) -> State:
    """For the rest of this package. It is no part of the public API."""
    return model._state


def _as_sources(data: Any) -> list[Any]:
    return [data] if isinstance(data, Mapping) else as_list(data)


def load(
    path: str | os.PathLike[str], device: str | torch.device = "auto", *, threads: int | None = None
) -> Model:
    """Open a folder that `Model.save` or ``gcnkit train`` wrote. No code is run from it.

    Args:
        path: The folder.
        device: Where to predict: ``cpu``, ``cuda`` or ``cuda:N``. ``auto`` takes CUDA if it can.
        threads: By default, as many as PyTorch uses.

    Returns:
        The model.
    """
    folder = expand_home(path)
    with thread_limit(threads):
        state = read_folder(folder, choose_device(device))
    return Model(state, folder=folder, threads=threads)
