"""A link model's answers: for its own pairs, for given ones, and each node's likeliest."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gcnkit.data.cells.ids import positions
from gcnkit.data.datasets import Dataset, LinkDataset
from gcnkit.data.records.columns import Sides
from gcnkit.data.records.edges import Edges
from gcnkit.data.records.labels import Links
from gcnkit.data.schema.non_links import LINK, UNKNOWN
from gcnkit.data.schema.sides import without_prefix
from gcnkit.data.splits.pairs import NonEdges, joins_same_pair
from gcnkit.data.splits.parts import TRAIN, VALID
from gcnkit.errors import InputError, pluralise
from gcnkit.inference.kinds.links import LinkInference
from gcnkit.inference.ranking import best_new_links, rank_links
from gcnkit.metrics.scores import RANKS, Predictions
from gcnkit.model.answering.drift import list_drift
from gcnkit.model.answering.evaluation import assess_predictions, evaluate_stored_rows
from gcnkit.model.answering.frames import part_names
from gcnkit.model.answering.requests import Request
from gcnkit.model.state import State
from gcnkit.runtime import resources

MOST_SUGGESTIONS, SUGGESTION_BYTES = 10**8, 100


class LinkAnswers:
    """For one graph, whose nodes are embedded once."""

    def __init__(self, state: State, dataset: LinkDataset) -> None:
        self._state, self._dataset = state, dataset
        self._inference = LinkInference(dataset, state.objective, state.device)
        with state.predicting():
            self._scorer = self._inference.make_scorer(state.predictor)

    def score(self, request: Request) -> pd.DataFrame:
        pairs = request.with_pairs(self._dataset)[0].pairs
        with self._state.predicting():
            return self._tabulate(pairs, self._scorer.score_pairs(pairs)[:, None])

    def suggest(self, nodes: np.ndarray, top: int) -> pd.DataFrame:
        count = len(nodes) * min(top, self._dataset.num_nodes)
        job = f"--top {top:,} for {pluralise(len(nodes), 'node')}"
        remedy = "Use a smaller --top"
        if count > MOST_SUGGESTIONS:
            raise InputError(
                f"{job} asks for {count:,} pairs; the limit is {MOST_SUGGESTIONS:,}.\n{remedy}."
            )
        resources.check_memory(job, SUGGESTION_BYTES * count, remedy)
        with self._state.predicting():
            pairs, logits = best_new_links(self._scorer, self._inference.new_candidates, nodes, top)
        if (is_source := self._dataset.source_side) is not None:
            pairs = pairs.flip(~is_source[pairs.source])
        return self._tabulate(pairs, logits)

    def _tabulate(self, pairs: Edges, logits: np.ndarray) -> pd.DataFrame:
        predictions = self._state.calibrate(logits, self._dataset, pairs.source)
        return _tabulate_pairs(self._dataset, pairs, predictions)


def predict_links(state: State, request: Request) -> pd.DataFrame:
    if request.pairs and request.top is not None:
        raise InputError("--pairs and --top would each choose the pairs.\nPass one of them.")
    if request.pairs or request.top is not None:
        joined = request.join_to(state)
        dataset, nodes = _as_links(joined.dataset), joined.rows
        answers = LinkAnswers(state, dataset)
        if request.top is None:
            return answers.score(request)
        are_all = not (request.nodes and state.holds_data)
        if are_all and (is_source := dataset.source_side) is not None:
            nodes = np.flatnonzero(is_source)
        return answers.suggest(nodes, int(request.top))
    if request.adds_data:
        raise InputError("The model predicts links.\nSay which, with --pairs or --top.")
    stored = _as_links(state.dataset)
    frame = _tabulate_pairs(stored, stored.pairs, state.stored_predictions)
    return frame.assign(
        split=part_names(state.objective.split), linked=state.objective.labels.values[:, 0]
    )


def evaluate_links(state: State, request: Request, trained: State) -> dict[str, Any]:
    """A table of links alone is held against as many random pairs without an edge."""
    if not request.pairs:
        if request.adds_data or request.given.label:
            raise InputError("The model predicts links.\nList those to test with --pairs.")
        return evaluate_stored_rows(state, state.scored_predictions)
    dataset, states = request.with_pairs(
        _as_links(request.join_to(state).dataset), find_states=True
    )
    assert states is not None
    fitted = _find_fitted_pairs(trained, dataset)
    is_fitted = joins_same_pair(dataset.pairs, fitted) & (states != UNKNOWN)
    is_scored = ~is_fitted & (states != UNKNOWN)
    pairs = dataset.pairs.select(is_scored)
    linked = states[is_scored] == LINK
    if not linked.any():
        raise InputError(
            "--pairs lists no link that the model wasn't fitted to.\n"
            "Give other links, labelled 1, or evaluate without --pairs."
        )
    if linked.all():
        non_edges = NonEdges.of(dataset.edges, dataset.num_nodes, pairs, fitted)
        pairs += non_edges.draw(len(linked), np.random.default_rng(state.seed))
        linked = np.arange(len(pairs.source)) < len(linked)
    # An edge that is asked about must not carry the answer.
    dataset = dataset.without_pairs(pairs).with_pairs(pairs)
    predictions = state.predict(dataset, np.arange(len(linked)))
    inference = LinkInference(dataset, state.objective, state.device)
    ranks = np.zeros(len(linked), RANKS)
    with state.predicting():
        scorer = inference.make_scorer(state.predictor)
        ranks[linked] = rank_links(
            scorer, inference.find_candidates(), dataset.orient(pairs.select(linked))
        )
    predictions = replace(predictions, ranks=ranks)
    assessment = assess_predictions(state, "given", Links.of(linked), predictions)
    new_nodes = np.arange(state.dataset.num_nodes, dataset.num_nodes)
    drift = list_drift(trained, dataset, new_nodes)
    return assessment | {"left_out": int(is_fitted.sum()), "drift": drift}


def _find_fitted_pairs(trained: State, dataset: LinkDataset) -> Edges:
    """Those for training and validation, found by their ids in a graph that may be another."""
    stored = _as_links(trained.dataset)
    pairs = stored.pairs.select(np.isin(trained.objective.split, (TRAIN, VALID)))
    places = positions(stored.ids, dataset.ids)
    pairs = replace(pairs, source=places[pairs.source], target=places[pairs.target])
    return pairs.select((pairs.source >= 0) & (pairs.target >= 0))


def _as_links(dataset: Dataset) -> LinkDataset:
    assert isinstance(dataset, LinkDataset)
    return dataset


def _tabulate_pairs(dataset: LinkDataset, pairs: Edges, predictions: Predictions) -> pd.DataFrame:
    sides = dataset.sides or Sides("", "")
    source = without_prefix(dataset.ids.take(pairs.source), sides.source).to_pandas()
    target = without_prefix(dataset.ids.take(pairs.target), sides.target).to_pandas()
    return pd.DataFrame({"source": source, "target": target, "score": predictions.values[:, 0]})
