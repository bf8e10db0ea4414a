"""The rule of time: no prediction depends on a later row."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gcnkit
from gcnkit import InputError
from gcnkit.training.search import auto
from gcnkit.training.tasks.kinds.nodes import NodeTask

SMALL = {"layers": 2, "hidden": 16, "epochs": 40}


def monthly(people=120, months=6):
    """Each month's label is a coin toss, which the next month's row reports."""
    tosses = np.random.default_rng(0).integers(2, size=(people, months + 1))
    rows = [
        (f"u{p}_{m}", f"2023-{m + 1:02d}-15", tosses[p, m], tosses[p, m + 1])
        for p in range(people)
        for m in range(months)
    ]
    steps = [(f"u{p}_{m}", f"u{p}_{m + 1}") for p in range(people) for m in range(months - 1)]
    nodes = pd.DataFrame(rows, columns=["id", "as_of", "left_before", "label"])
    return nodes, pd.DataFrame(steps, columns=["source", "target"])


def by_month(nodes):
    month = nodes["as_of"].str[5:7].astype(int)
    return nodes.assign(split=np.select([month <= 3, month == 4], ["train", "valid"], "test"))


def growing(count=240, weighted=False):
    """Later rows have other words, categories, sizes and classes, and heavier edges."""
    rng = np.random.default_rng(1)
    day = rng.integers(20, size=count)
    late = day >= 15
    kind = rng.integers(3, size=count)
    words = np.array(["ash", "elm", "fir", "oak", "yew", "bay"])
    nodes = pd.DataFrame(
        {
            "id": [f"n{k}" for k in range(count)],
            "day": (np.datetime64("2022-03-01") + day).astype(str),
            "size": rng.normal(size=count) + 0.5 * kind + 2 * late,
            "shop": np.where(late & (kind == 0), "new", rng.choice(["east", "west"], count)),
            "note": [" ".join(rng.choice(words[: 4 + 2 * is_late], 6)) for is_late in late],
            "label": np.where(late & (rng.random(count) < 0.2), "aardvark", words[kind]),
            "split": np.select([day < 10, day < 15], ["train", "valid"], "test"),
        }
    )
    ends = rng.integers(count, size=(1500, 2))
    ends = ends[(kind[ends[:, 0]] == kind[ends[:, 1]]) & (ends[:, 0] < ends[:, 1])]
    edges = pd.DataFrame(nodes["id"].to_numpy()[ends], columns=["source", "target"])
    return nodes, edges.assign(weight=2 + 5 * late[ends].any(axis=1)) if weighted else edges


def up_to(nodes, edges, day):
    nodes = nodes[nodes["day"] <= day].reset_index(drop=True)
    return nodes, edges[edges["source"].isin(nodes["id"]) & edges["target"].isin(nodes["id"])]


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("own_split", [False, True])
def test_a_label_that_only_the_next_row_reveals_is_not_found(directed, own_split):
    nodes, edges = monthly()
    how = {"directed": directed} | ({} if own_split else {"split_by": "as_of"})
    graph = gcnkit.read(by_month(nodes) if own_split else nodes, edges=edges, **how)
    metrics = gcnkit.fit(graph, **SMALL).metrics
    assert metrics["train"]["accuracy"] < 0.65 and abs(metrics["test"]["accuracy"] - 0.5) < 0.1
    assert metrics["valid"]["roc_auc"] < 0.7
    assert 'No node hears from one with a later "as_of".' in metrics["verdict"]


@pytest.mark.parametrize(("how", "preset"), [({"transductive": True}, "auto"), ({}, "arxiv")])
def test_a_transductive_model_hears_the_future_and_says_so(how, preset):
    nodes, edges = monthly()
    graph = gcnkit.read(by_month(nodes), edges=edges, directed=True, **how)
    metrics = gcnkit.fit(graph, preset, **SMALL).metrics
    assert metrics["valid"]["roc_auc"] > 0.95
    assert any("transductive" in line for line in metrics["verdict"])


@pytest.mark.filterwarnings("ignore:.*a class has no training row")
@pytest.mark.parametrize(
    ("reading", "fitting"),
    [
        ({}, {"epochs": 12}),
        ({"directed": True}, {"preset": "kipf", "epochs": 8, "normalization": "symmetric"}),
        ({"ignore": ["day", "size", "shop", "note"]}, {"preset": "kipf", "epochs": 8}),
        ({}, {"preset": "kipf", "epochs": 3, "batch_size": 32}),
    ],
)
def test_deleting_later_rows_changes_no_earlier_prediction(reading, fitting):
    nodes, edges = growing(weighted=True)
    whole = gcnkit.fit(gcnkit.read(nodes, edges=edges, **reading), **fitting).predict()
    for day in "2022-03-15", "2022-03-17":
        some, among = up_to(nodes, edges, day)
        earlier = gcnkit.fit(gcnkit.read(some, edges=among, **reading), **fitting).predict()
        same = whole[whole["id"].isin(some["id"])].reset_index(drop=True)
        assert_frame_equal(same[earlier.columns], earlier, atol=1e-5)
    assert (whole["p_aardvark"] == 0).all()


@pytest.mark.filterwarnings("ignore::gcnkit.DataWarning")
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("added", [3, 50])  # From their k-hop neighbourhood, and from a whole pass.
def test_later_rows_score_the_same_when_they_are_added_to_a_saved_model(tmp_path, directed, added):
    nodes, edges = growing()
    nodes = nodes.sort_values("day", kind="stable", ignore_index=True)
    settings = {"preset": "kipf", "epochs": 8, "normalization": "symmetric"}
    whole = gcnkit.fit(gcnkit.read(nodes, edges=edges, directed=directed), **settings)
    old, new = nodes[:-added], nodes[-added:]
    is_old = edges["source"].isin(old["id"]) & edges["target"].isin(old["id"])
    model = gcnkit.fit(gcnkit.read(old, edges=edges[is_old], directed=directed), **settings)
    model.save(tmp_path / "model")
    scored = gcnkit.load(tmp_path / "model").predict(new, edges[~is_old])
    wanted = whole.predict()[-added:]
    np.testing.assert_allclose(scored["p_elm"], wanted["p_elm"], atol=1e-5)


@pytest.mark.parametrize("sign", ["ids", "column", "edges"])
def test_snapshots_are_not_split_at_random(sign):
    nodes, edges = monthly()
    if sign != "edges":
        edges = edges.assign(target=np.random.default_rng(0).permutation(edges["target"]))
    if sign != "ids":
        names = dict(
            zip(nodes["id"], np.random.default_rng(0).permutation(len(nodes)), strict=True)
        )
        nodes = (
            nodes.assign(person=nodes["id"].str.split("_").str[0]) if sign == "column" else nodes
        )
        nodes, edges = nodes.assign(id=nodes["id"].map(names)), edges.map(names.get)
    with pytest.raises(InputError, match=r'(?s)same things.*split_by="as_of".*transductive=True'):
        gcnkit.fit(gcnkit.read(nodes, edges=edges), **SMALL)


def test_an_ordinary_date_raises_no_question():
    nodes, edges = growing()
    graph = gcnkit.read(nodes.drop(columns="split"), edges=edges)
    assert "time" not in gcnkit.fit(graph, "kipf", epochs=1).metrics


def test_a_missing_validation_part_is_the_latest_of_training():
    nodes, edges = monthly(40)
    nodes = by_month(nodes).replace({"split": {"valid": "train"}})
    scored = gcnkit.fit(gcnkit.read(nodes, edges=edges), "kipf", epochs=1).predict()
    assert set(nodes["as_of"][scored["split"] == "valid"]) == {"2023-04-15"}


@pytest.mark.parametrize("folds_use_edges", [False, True])
def test_the_verdict_says_where_the_saved_model_is_unlike_the_folds(monkeypatch, folds_use_edges):
    def keep(task, trial, alone):
        is_fold = bool(len(task.objective.rows["test"]))
        return trial if is_fold == folds_use_edges else alone

    monkeypatch.setattr(NodeTask, "postprocess", keep)
    monkeypatch.setattr(auto, "SEARCH_COST", 0)
    nodes, edges = monthly(20)
    graph = gcnkit.read(nodes, edges=edges, transductive=True)
    verdict = " ".join(gcnkit.fit(graph, folds=2).metrics["verdict"])
    saved = "the features alone" if folds_use_edges else "the graph"
    assert f"differs from the folds': it uses {saved}, where 2 of 2 folds" in verdict
