"""Kept activations give what a pass over the whole joined graph gives."""

from dataclasses import replace

import numpy as np
import pandas as pd
import planted
import pytest
from pandas.testing import assert_frame_equal

import gcnkit
from gcnkit.inference.smoothing import Smoothing
from gcnkit.serving import answering
from gcnkit.serving.answering import Answerer
from gcnkit.serving.messages import Question
from gcnkit.training.recipe import KIPF, PRESETS

SETTINGS = [
    {"layers": 1},
    {"layers": 2, "unit_rows": True},
    {"layers": 3, "batch_norm": True},
    {"layers": 3, "skip": True, "self_loops": False, "label_features": True},
    {"layers": 3, "normalization": "mean", "skip": True},
    {"layers": 5, "normalization": "sum", "batch_norm": True},
    {"layers": 3, "layer": "sage"},
    {"layers": 3, "layer": "gat"},
    {"layers": 2, "layer": "gin", "normalization": "sum"},
]
READINGS = {
    "plain": {},
    "weighted": {"weight": "strength", "directed": False},
    "directed": {"directed": True},
    "timed": {"split_by": "day"},
}


def make_tables():
    nodes, edges = planted.nodes_and_edges(400, degree=2)
    edges.loc[:80, "target"] = "n0"
    edges.loc[81:90, "target"] = edges.loc[81:90, "source"]
    nodes = nodes.assign(label=np.arange(400) % 3, day=np.arange(400) % 40)
    return nodes, edges.assign(strength=1.0 + np.arange(len(edges)) % 4)


def make_questions(nodes):
    new = nodes[:3].drop(columns="label").assign(id=["u", "v", "w"], day=[20, 45, 3])
    ends = [("u", "n0"), ("n5", "u"), ("u", "n5"), ("v", "u"), ("v", "n77"), ("w", "w")]
    edges = pd.DataFrame(ends, columns=["source", "target"]).assign(strength=2.5)
    return [(new, edges), (new[:1], edges[:1]), (new[1:2], None)]


def ask(answerer, nodes, edges):
    rows = {
        "nodes": nodes.to_dict("records"),
        "edges": [] if edges is None else edges.to_dict("records"),
    }
    return answerer.answer(Question(**rows))


@pytest.mark.filterwarnings("ignore::gcnkit.DataWarning")
@pytest.mark.parametrize("reading", READINGS)
@pytest.mark.parametrize("settings", SETTINGS, ids=str)
def test_new_nodes_score_as_in_a_whole_pass(settings, reading, monkeypatch):
    nodes, edges = make_tables()
    recipe = KIPF.replace(**{"unit_rows": False, "epochs": 4, "lr": 0.1} | settings)
    monkeypatch.setitem(PRESETS, "kipf", recipe)
    monkeypatch.setattr("gcnkit.inference.kinds.nodes.FEW", 0)
    monkeypatch.setattr("gcnkit.training.tasks.kinds.nodes.NodeTask.without_edges", None)
    monkeypatch.setattr("gcnkit.training.tasks.kinds.nodes.NodeTask.own_view", None)
    normalization = recipe.architecture.normalization
    graph = gcnkit.read(nodes, edges=edges, **READINGS[reading])
    state = gcnkit.fit(graph, "kipf", normalization=normalization)._state
    for smoothing in None, Smoothing(0.5, 2):
        state = replace(state, predictor=state.predictor.with_postprocessing(smoothing=smoothing))
        answerer = Answerer(state)
        with monkeypatch.context() as patch:
            patch.setattr(answering, "predict", None)
            found = [ask(answerer, *question) for question in make_questions(nodes)]
        for table, question in zip(found, make_questions(nodes), strict=True):
            assert_frame_equal(table, gcnkit.Model(state).predict(*question), atol=2e-5)


@pytest.mark.filterwarnings("ignore::gcnkit.DataWarning")
def test_trees_and_edges_between_stored_nodes_are_answered_too(monkeypatch):
    monkeypatch.setattr("gcnkit.training.search.auto.SEARCH_COST", 0.0)
    nodes, edges = planted.nodes_and_edges(1500)
    nodes["label"] = (np.floor(6 * planted.around(nodes, edges, "c")) % 2).astype(int)
    model = gcnkit.fit(gcnkit.read(nodes, edges=edges))
    assert model._state.predictor.postprocessing.blend.view.hops
    answerer, (new, links) = Answerer(model._state), make_questions(nodes)[0]
    more = pd.concat([links, pd.DataFrame({"source": ["n5"], "target": ["n6"]})]).drop(
        columns="strength"
    )
    for each in links, more:
        assert_frame_equal(ask(answerer, new, each), model.predict(new, each), atol=2e-5)
