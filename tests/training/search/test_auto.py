import re

import numpy as np
import planted
import pytest
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

import gcnkit


def fit(nodes, edges, label="label", **options):
    return gcnkit.fit(gcnkit.read(nodes, edges=edges, label=label), **options)


def test_with_random_edges_the_features_alone_are_kept_and_that_is_said():
    nodes, edges = planted.nodes_and_edges()
    nodes["label"] = nodes["a"] + nodes["b"] + planted.noise(nodes, 0.7) > 0
    model = fit(nodes, edges)
    metrics, split, x = model.metrics, model.predict()["split"], nodes[list("abcde")]
    peer = LogisticRegression().fit(x[split == "train"], nodes["label"][split == "train"])
    score = peer.score(x[split == "test"], nodes["label"][split == "test"])
    assert metrics["test"] == pytest.approx(metrics["baselines"]["features_only"])
    assert metrics["test"]["accuracy"] >= score - 0.01
    assert "graph doesn't help" in " ".join(metrics["verdict"])


def test_a_quantity_is_learned_from_the_neighbours_in_its_own_units():
    nodes, edges = planted.nodes_and_edges()
    nodes["price"] = 1e9 + 100 * (planted.around(nodes, edges, "a") + planted.noise(nodes, 0.1))
    model = fit(nodes, edges, "price")
    metrics, scored = model.metrics, model.predict()
    assert metrics["task"] == "regress" and metrics["test"]["r2"] > 0.8
    assert max(scores["r2"] for scores in metrics["baselines"].values()) < 0.3
    assert "The graph helps" in metrics["verdict"][1]
    assert list(scored) == ["id", "prediction", "confidence", "split", "low", "high"]
    test = scored.assign(price=nodes["price"]).query("split == 'test'")
    assert (test["prediction"] - test["price"]).abs().mean() == pytest.approx(
        metrics["test"]["mae"]
    )
    assert test["price"].between(test["low"], test["high"]).mean() == pytest.approx(0.9, abs=0.07)


def test_several_labels_are_each_learned():
    nodes, edges = planted.nodes_and_edges()
    nodes = nodes.assign(
        near=planted.around(nodes, edges, "a") > 0, own=nodes["b"] + nodes["c"] > 1.5
    )
    model = fit(nodes, edges, ["near", "own"], epochs=100)
    assert min(model.metrics["held_out"]["recall"].values()) > 0.8
    # Saying yes to all has full recall, and the features alone have an accuracy of 0.72.
    assert model.metrics["test"]["accuracy"] > 0.9
    scored = model.predict()
    assert list(scored)[4:] == ["p_near", "p_own"]
    assert set(scored["prediction"]) == {"", "near", "own", "near;own"}


def test_a_rare_class_is_found_and_its_probability_stays_true():
    nodes, edges = planted.nodes_and_edges(8000)  # Enough for 80 rare rows in the test part.
    risk = nodes["a"] + planted.noise(nodes, 1.5)
    nodes["label"] = np.where(risk > risk.quantile(0.95), "fraud", "fine")
    model = fit(nodes, edges, layers=2, hidden=16, epochs=40)
    held, majority = model.metrics["held_out"], model.metrics["baselines"]["majority"]
    assert (held["score"], majority["accuracy"]) == ("roc_auc", 0.95)
    assert held["recall"]["fraud"] > 0.15
    assert model.metrics["test"]["macro_f1"] > majority["macro_f1"] + 0.05
    assert model.predict()["p_fraud"].mean() == pytest.approx(0.05, abs=0.015)


def test_labels_that_nothing_tells_get_no_praise():
    nodes, edges = planted.nodes_and_edges()
    metrics = fit(nodes.assign(label=planted.noise(nodes, 1) > 0), edges, epochs=30).metrics
    assert "not clearly better" in metrics["verdict"][1]


@pytest.mark.parametrize("task", ["classify", "regress"])
@pytest.mark.parametrize("parts", [["train", "valid", "test"], ["train", "test"]])
def test_test_labels_have_no_influence(tables, task, parts):
    nodes, edges = tables
    nodes["split"] = np.resize(parts, len(nodes))
    if task == "regress":
        nodes["label"] = nodes["label"].factorize()[0] + planted.noise(nodes, 0.5)
    before, test = fit(nodes, edges, epochs=20), nodes["split"] == "test"
    assert any("labels as input" in trial["recipe"] for trial in before.metrics["trials"])
    nodes.loc[test, "label"] = np.random.default_rng(0).permutation(nodes["label"][test])
    assert_frame_equal(fit(nodes, edges, epochs=20).predict(), before.predict(), check_exact=True)


def test_a_users_settings_hold_in_every_trial(tables):
    metrics = fit(*tables, layers=4, hidden=24, epochs=3).metrics
    graph_trials = [t["recipe"] for t in metrics["trials"] if "no edges" not in t["recipe"]]
    assert len(graph_trials) > 2 and all(
        re.match(r"4 (\w+ )?layers of 24", r) for r in graph_trials
    )
    assert len(metrics["history"]) == 3


def test_folds_give_the_test_scores_and_the_model_has_no_test_part(tables):
    model = fit(*tables, preset="kipf", epochs=20, folds=3)
    metrics = model.metrics
    assert len({fold["accuracy"] for fold in metrics["folds"]}) == 3
    assert metrics["test"]["accuracy"] == np.mean([fold["accuracy"] for fold in metrics["folds"]])
    assert metrics["held_out"]["rows"] == (tables[0]["label"] != "").sum()
    assert set(model.predict()["split"]) == {"train", "valid", ""}


def test_cora_is_accurate_and_calibrated(real_data):
    graph = gcnkit.read(real_data / "planetoid/cora")
    runs = [gcnkit.fit(graph, seed=seed).metrics for seed in range(3)]
    assert np.mean([run["test"]["accuracy"] for run in runs]) >= 0.825
    assert np.mean([run["held_out"]["calibration_error"] for run in runs]) <= 0.05
    assert all(0.65 < run["baselines"]["label_propagation"]["accuracy"] < 0.76 for run in runs)
