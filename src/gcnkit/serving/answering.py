"""Answering one question from a model that stays in memory. Nothing here changes the model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gcnkit.data.assembly.join import join
from gcnkit.data.cells.ids import positions
from gcnkit.data.cells.table import Part, Table
from gcnkit.data.datasets import DatabaseDataset, LinkDataset, NodeDataset
from gcnkit.data.io.tables.records import from_records
from gcnkit.data.io.tables.sources import tidy
from gcnkit.data.records.columns import Columns
from gcnkit.data.schema.names import IDS, plain
from gcnkit.data.splits.parts import NO_PART
from gcnkit.errors import InputError, quote
from gcnkit.inference.activations import KeptActivations, NewNodes
from gcnkit.inference.kinds.nodes import NodeInference
from gcnkit.model.answering.answers import predict
from gcnkit.model.answering.database import predict_latest
from gcnkit.model.answering.frames import tabulate_predictions, take_top
from gcnkit.model.answering.links import LinkAnswers
from gcnkit.model.answering.requests import Request
from gcnkit.model.state import State
from gcnkit.serving.id_index import IdIndex
from gcnkit.serving.messages import MOST_CELLS, Question


class TooLarge(InputError):
    """A request is past one of the limits."""


class Answerer:
    """What many questions share is computed here, once. One thread at a time may ask."""

    def __init__(self, state: State) -> None:
        self.state = state
        self._activations: KeptActivations | None = None
        self._links: LinkAnswers | None = None
        if not state.holds_data:
            return
        dataset, architecture = state.dataset, state.predictor.architecture
        self._index = IdIndex(dataset.ids)
        if isinstance(dataset, LinkDataset):
            self._links = LinkAnswers(state, dataset.with_all_edges())
            return
        self._stored = (
            predict_latest(state)
            if isinstance(dataset, DatabaseDataset)
            else predict(state, Request())
        )
        self._stored_index = (
            IdIndex(pa.chunked_array([self._stored["id"]]))
            if isinstance(dataset, DatabaseDataset)
            else self._index
        )
        is_kept = architecture.edges and not (
            architecture.edge_features or state.predictor.out_of_core
        )
        if isinstance(dataset, NodeDataset) and is_kept and state.device.type == "cpu":
            inference = NodeInference(dataset, state.objective, state.device)
            self._activations = KeptActivations(inference, state.predictor)

    def answer(self, question: Question) -> pd.DataFrame:
        """Tables are made of the rows here, so no text in them can be taken for a path."""
        self._check_kind(question)
        tables = {name: _make_table(rows, name) for name, rows in question.tables.items()}
        request = Request(
            nodes=[tables] if tables else _list_table(question.nodes, "nodes"),
            edges=_list_table(question.edges, "edges"),
            pairs=_list_table(question.pairs, "pairs"),
            top=question.top,
            at=question.at,
            replace=question.replace,
        )
        is_stored = not (request.adds_data or request.replace) and self.state.holds_data
        if question.ids:
            return self._answer_ids(question, request, is_stored)
        if is_stored and self._links and request.top is None:
            return self._links.score(request)
        found = None if request.replace else self._answer_new_nodes(question, request)
        return predict(self.state, request) if found is None else found

    def _check_kind(self, question: Question) -> None:
        is_database = isinstance(self.state.dataset, DatabaseDataset)
        if question.nodes if is_database else question.tables:
            wanted = "tables" if is_database else "nodes"
            raise InputError(f'This model takes new rows as "{wanted}".\nSend them so.')
        if not (question.nodes or question.ids or question.pairs or question.tables):
            raise InputError('Nothing is asked about.\nSend "nodes" and "edges", "ids" or "pairs".')
        if question.ids and question.pairs:
            raise InputError('"ids" and "pairs" would each choose the rows.\nSend one of them.')

    def _answer_ids(self, question: Question, request: Request, is_stored: bool) -> pd.DataFrame:
        if isinstance(self.state.dataset, LinkDataset):
            if question.top is None or not (is_stored and self._links):
                raise InputError(
                    'For a link model, "ids" asks for "top" links.\nSend just those two.'
                )
            nodes = _find_ids(question.ids, self.state.dataset.ids, self._index)
            return self._links.suggest(nodes, question.top)
        table = self._stored if is_stored else predict(self.state, replace(request, top=None))
        index = self._stored_index if is_stored else IdIndex(pa.chunked_array([table["id"]]))
        table = table.take(_find_ids(question.ids, table["id"], index, question.at))
        return table if question.top is None else take_top(self.state, table, question.top)

    def _answer_new_nodes(self, question: Question, request: Request) -> pd.DataFrame | None:
        """They are joined to just the stored nodes that they mention. None if that won't do."""
        state, stored = self.state, self.state.dataset
        if not (self._activations and question.nodes) or request.pairs or request.at is not None:
            return None
        assert isinstance(stored, NodeDataset)
        id_columns = _list_possible_ids(request.nodes[0].columns, stored)
        id_cells = (row.get(name) for row in question.nodes for name in id_columns)
        mentioned = self._index.find_alike(
            [*id_cells, *(v for row in question.edges for v in row.values())]
        )
        near = stored.with_only(mentioned)
        joined = join(
            near,
            state.encoder,
            request.nodes,
            request.edges,
            None,
            Columns(),
            "error",
            is_excerpt=True,
        )
        graph, first = joined.dataset, len(mentioned)
        assert isinstance(graph, NodeDataset) and graph.features.matrix is not None
        if (np.maximum(graph.edges.source, graph.edges.target) < first).any():
            return None  # An edge between stored nodes may be one of the stored edges.
        times = graph.examples.time.order[first:] if graph.examples.time else None
        new = NewNodes(mentioned, graph.adjacency, graph.features.matrix, times)
        logits = self._activations.logits(new)[joined.rows - first]
        predictions = state.calibrate(logits, graph, joined.rows)
        split = np.full(len(logits), NO_PART)
        table = tabulate_predictions(state, graph.ids.take(joined.rows), predictions, split)
        return table if request.top is None else take_top(state, table, request.top)


def _list_possible_ids(columns: list[str], stored: NodeDataset) -> list[str]:
    ends = [prefix[:-1] for prefix in vars(stored.sides).values()] if stored.sides else []
    usual = set(map(plain, (stored.columns.id or "id", *IDS, *ends)))
    return [name for name in columns if plain(name) in usual or ":" in name or "~" in name]


def _list_table(rows: list[dict[str, Any]], name: str) -> list[Table]:
    return [_make_table(rows, name)] if rows else []


def _make_table(rows: list[dict[str, Any]], name: str) -> Table:
    if (cells := len(rows) * len(set().union(*rows))) > MOST_CELLS:
        raise TooLarge(
            f"{quote(name)} has {cells:,} cells; the limit is {MOST_CELLS:,}.\nSend fewer."
        )
    part = Part(quote(name), np.arange(len(rows)) + 1, "record")
    return tidy(from_records(rows, part), part)


def _find_ids(asked: list[Any], ids: Any, index: IdIndex, at: Any = None) -> np.ndarray:
    near = index.find_alike(asked)
    known = pa.chunked_array([list(map(str, np.asarray(ids.take(near)).tolist()))], pa.string())
    found = positions(pa.chunked_array([[str(each).strip() for each in asked]]), known)
    if (found < 0).any() and at is not None:
        raise InputError(
            f"No row with the id {quote(asked[int(found.argmin())])} exists as of {quote(at)}.\n"
            'Check the id, or send a later "at".'
        )
    if (found < 0).any():
        raise InputError(
            f"The model has no id {quote(asked[int(found.argmin())])}.\n"
            'Check the id. Send a new node in "nodes", or a newer database in "tables".'
        )
    return near[found]
