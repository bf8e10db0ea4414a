"""Scoring a graph that takes the place of the stored one, and what the model then lacks."""

from dataclasses import replace
from typing import Any

import numpy as np

from gcnkit.data.datasets import DatabaseDataset, Dataset
from gcnkit.data.matrices import zeros
from gcnkit.data.records.columns import Rows
from gcnkit.errors import warn
from gcnkit.inference import inference_for
from gcnkit.metrics.scores import NAMES, Scores, scores
from gcnkit.model.state import State
from gcnkit.report.verdict import figure


def without_data(state: State) -> State:
    """The model with no id, row, edge or label. Whatever is joined to it is then all there is."""
    if not state.holds_data:
        return state
    dataset = state.dataset.without_rows()
    objective = state.objective.on(dataset.labels, dataset.split)
    return replace(state, dataset=dataset, objective=objective)


def list_lacks(state: State) -> list[str]:
    """What the model takes from its stored data."""
    dataset, predictor = state.dataset, state.predictor
    takes_labels = bool(predictor.architecture.label_features or predictor.postprocessing.smoothing)
    if isinstance(dataset, DatabaseDataset):
        takes_labels = bool(dataset.encoder and dataset.encoder.label_routes)
    lacks = {"node identities": state.encoder.identities, "training labels": takes_labels}
    return [name for name, is_used in lacks.items() if is_used]


def score_without_data(state: State) -> Scores:
    """On the held-out rows of its own graph, as if that were one that it had never seen."""
    dataset: Dataset = state.dataset
    objective, predictor = state.objective, state.predictor
    part = objective.held_part
    if state.encoder.identities:
        nothing = Rows(matrix=zeros(dataset.num_nodes, state.encoder.identities))
        dataset = dataset.with_changes(features=nothing)
    if isinstance(dataset, DatabaseDataset):
        dataset = dataset.without_known_labels()
    held = np.where(
        objective.split == objective.split[objective.rows[part][0]], objective.split, -1
    )
    unlabelled = objective if dataset.unit == "pair" else objective.on(objective.labels, held)
    inference = inference_for(dataset, unlabelled, state.device)
    with state.predicting():
        logits = inference.logits(predictor, np.arange(len(dataset.examples)))
        found = objective.predictions(logits, predictor.postprocessing.calibration)
        found = inference.add_ranks(predictor, found)
    return scores(objective.truth(part), found.take(objective.rows[part]))


def warn_of_lacks(state: State) -> None:
    if not (lacks := list_lacks(state)):
        return
    metrics: dict[str, Any] = state.metrics
    key, part = metrics["held_out"]["score"], metrics["held_out"]["part"]
    cost = "Its scores don't hold without them."
    if key in (without := metrics.get("replace", {}).get("scores", {})):
        with_them, alone = figure(key, metrics[part][key]), figure(key, without[key])
        cost = f"Without them, its {NAMES[key]} was {alone} and not {with_them}."
    warn(f"The model leans on {' and '.join(lacks)}, which another graph lacks. {cost}")
