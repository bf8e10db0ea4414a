"""A model's four answers, for whichever kind of data it is of."""

import logging
from typing import Any

import pandas as pd
import torch

from gcnkit.data.cells.ids import position_of
from gcnkit.data.datasets import DatabaseDataset, LinkDataset
from gcnkit.errors import InputError, quote
from gcnkit.inference.explaining.explanation import explain_prediction
from gcnkit.model.answering import database
from gcnkit.model.answering.evaluation import evaluate_rows
from gcnkit.model.answering.frames import embedding_frame, prediction_frame, take_top
from gcnkit.model.answering.links import evaluate_links, predict_links
from gcnkit.model.answering.replacing import warn_of_lacks, without_data
from gcnkit.model.answering.requests import Request
from gcnkit.model.state import State
from gcnkit.objectives.regression import Regression
from gcnkit.runtime.devices import running_on

log = logging.getLogger(__name__)


def predict(state: State, request: Request) -> pd.DataFrame:
    state = _choose_base(state, request)
    if isinstance(state.dataset, LinkDataset):
        return predict_links(state, request)
    if isinstance(state.dataset, DatabaseDataset):
        table = database.predict_examples(state, request)
    else:
        table = prediction_frame(state, request.join_to(state))
    if request.top is None:
        return table
    if not isinstance(objective := state.objective, Regression):
        name = quote(objective.labels.names[objective.positive])
        log.info(f"These are the likeliest of {name}, the class of --positive.")
        if isinstance(state.dataset, DatabaseDataset) and state.dataset.future and name == '"0"':
            log.info("The first may have left long ago. To call any, keep the recently active.")
    return take_top(state, table, request.top)


def embed(state: State, request: Request) -> pd.DataFrame:
    state = _choose_base(state, request)
    if isinstance(state.dataset, DatabaseDataset):
        return database.embed_examples(state, request)
    return embedding_frame(state, request.join_to(state))


def evaluate(trained: State, request: Request) -> dict[str, Any]:
    state = _choose_base(trained, request)
    if isinstance(state.dataset, DatabaseDataset):
        return database.evaluate_examples(state, request, trained)
    if isinstance(state.dataset, LinkDataset):
        return evaluate_links(state, request, trained)
    joined = request.join_to(state, relabelling=True)
    return evaluate_rows(state, joined, request, trained)


def explain(state: State, request: Request, id: str | int | None, top: int) -> dict[str, Any]:
    """Of one prediction; or, without an ``id``, what matters overall."""
    if id is None:
        if request.adds_data or not state.holds_data:
            raise InputError(
                "What matters overall is measured on the stored validation rows.\n"
                "Name an id, or give the model alone and not its export."
            )
        columns = state.measure_importance(is_brief=False)
        return {"columns": columns[:top], "more_columns": max(len(columns) - top, 0)}
    state = _choose_base(state, request)
    if isinstance(state.dataset, DatabaseDataset):
        return database.explain_entity(state, request, id, top)
    dataset = request.join_to(state).dataset if request.adds_data else state.dataset
    row = position_of(id, dataset.ids, dataset.name if request.replace else "the model")
    with torch.inference_mode(False), running_on(state.device):
        inference = state.inference_on(dataset)
        return explain_prediction(inference, state.predictor, state.encoder, row, top)


def _choose_base(state: State, request: Request) -> State:
    """The model with the data that the request's own is joined to, which may be none."""
    if state.holds_data and not request.replace:
        return state
    if not (request.nodes or request.edges):
        cause = (
            "--replace puts other data in place of the stored"
            if state.holds_data
            else ("An exported model holds no data")
        )
        raise InputError(f"{cause}.\nName the tables to score.")
    warn_of_lacks(state)
    return without_data(state)
