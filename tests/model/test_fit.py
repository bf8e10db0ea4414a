import random

import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal
from sklearn.metrics import f1_score

import gcnkit
from gcnkit import DataWarning, GcnkitError, InputError
from gcnkit.kernels import launch
from gcnkit.training.search import choice


def fit(nodes, edges, *arguments, **options):
    return gcnkit.fit(gcnkit.read(nodes, edges=edges), *arguments, **{"epochs": 10, **options})


def network_accuracy(model):
    """On the test rows, before smoothing, which alone scores 0.92 on the example."""
    metrics = model.metrics
    return metrics["history"][metrics["best_epoch"] - 1]["test"]["accuracy"]


def test_the_default_learns_the_example_and_needs_the_edges_for_it(tables):
    nodes, edges = tables
    model = fit(nodes, edges, epochs=None)
    assert min(model.metrics["test"]["accuracy"], network_accuracy(model)) > 0.9
    with pytest.warns(DataWarning, match="no edges"):
        assert fit(nodes, edges[:0], epochs=None).metrics["test"]["accuracy"] < 0.6


@pytest.mark.parametrize("normalization", ["symmetric", "mean", "sum"])
@pytest.mark.parametrize("preset", ["kipf", "arxiv"])
def test_each_preset_trains_with_each_normalization(tables, preset, normalization):
    model = fit(*tables, preset, normalization=normalization, hidden=32, epochs=80)
    features_only = model.metrics["baselines"]["features_only"]["accuracy"]
    assert model.metrics["test"]["accuracy"] > max(features_only + 0.2, 0.75)


def test_scores_are_those_of_the_predictions_at_the_best_epoch(tables):
    model = fit(*tables, "arxiv", hidden=32, epochs=60, lr=0.1)
    metrics, scored, labels = model.metrics, model.predict(), tables[0]["label"]
    valid = [epoch["valid"]["accuracy"] for epoch in metrics["history"]]
    assert valid[metrics["best_epoch"] - 1] == max(valid) == metrics["valid"]["accuracy"]
    assert max(valid) > valid[-1]
    for part in "train", "valid", "test":
        rows = scored["split"] == part
        truth, predictions = labels[rows], scored["prediction"][rows]
        assert metrics[part]["accuracy"] == (truth == predictions).mean()
        assert metrics[part]["macro_f1"] == pytest.approx(
            f1_score(truth, predictions, average="macro")
        )
    commonest = labels[scored["split"] == "train"].mode()[0]
    assert metrics["baselines"]["majority"]["accuracy"] == (truth == commonest).mean()


def test_unlabelled_nodes_are_predicted_but_in_no_part(tables, example_model):
    scored = example_model.predict()
    assert ((scored["split"] == "") == (tables[0]["label"] == "")).all()
    assert scored["prediction"].notna().all()
    assert scored["id"].tolist() == tables[0]["id"].tolist()


def test_a_seed_repeats_exactly_on_any_number_of_threads(tables, monkeypatch):
    monkeypatch.setattr(launch, "CHUNK_WORK", 50_000)
    first, again = (fit(*tables, seed=3, threads=threads).predict() for threads in (1, 3))
    assert_frame_equal(first, again, check_exact=True)
    assert not fit(*tables, seed=4).predict().equals(first)


def test_fit_prints_nothing_and_changes_no_global_state(tables, capfd):
    def state():
        return torch.get_rng_state().tolist(), torch.get_num_threads(), random.getstate()

    before = state()
    fit(*tables, epochs=2, threads=3)
    assert state() == before
    assert capfd.readouterr() == ("", "")


def test_fit_ignores_the_callers_modes(tables):
    expected = fit(*tables, epochs=2).predict()
    for mode in torch.no_grad(), torch.inference_mode(), torch.autocast("cpu"):
        with mode:
            assert_frame_equal(fit(*tables, epochs=2).predict(), expected, check_exact=True)


def test_a_graph_without_features_trains_and_scores_new_nodes(tables):
    nodes, edges = tables
    model = fit(nodes[["id", "label"]], edges, epochs=40)
    assert min(model.metrics["test"]["accuracy"], network_accuracy(model)) > 0.9
    friends = nodes["id"][nodes["label"] == "physics"][:20]
    links = pd.DataFrame({"source": "new", "target": friends})
    assert model.predict(pd.DataFrame({"id": ["new"]}), links)["prediction"].tolist() == ["physics"]


def test_a_loss_that_overflows_stops_training(tables):
    with pytest.raises(GcnkitError, match=r"(?s)NaN or infinite in epoch.*lr="):
        fit(*tables, lr=1e30)


@pytest.mark.parametrize(
    "options",
    [
        {"epochs": 0},
        {"layers": 0},
        {"hidden": 2.5},
        {"dropout": 1},
        {"lr": float("nan")},
        {"seed": -1},
        {"threads": 0},
        {"preset": "best"},
        {"normalization": "row"},
    ],
)
def test_a_bad_setting_is_named(tables, options):
    with pytest.raises(InputError, match=f"^{next(iter(options))} is"):
        fit(*tables, **options)


@pytest.mark.parametrize(("name", "floor"), [("cora", 0.81), ("citeseer", 0.70), ("pubmed", 0.785)])
def test_kipf_reaches_the_published_accuracy(real_data, monkeypatch, name, floor):
    monkeypatch.setattr(choice, "features_only", lambda problem, attempt: None)  # For speed.
    graph = gcnkit.read(real_data / "planetoid" / name)
    seeds = range(3 if name == "pubmed" else 10)
    scores = [gcnkit.fit(graph, "kipf", seed).metrics["test"]["accuracy"] for seed in seeds]
    assert np.mean(scores) >= floor


def test_directed_training_tells_senders_from_receivers():
    """The label is the sign of the node that each node points to. Others point to it, as noise."""
    rng = np.random.default_rng(0)
    sign, target = rng.choice([-1, 1], 600), rng.permutation(600)
    nodes = pd.DataFrame({"id": range(600), "sign": sign, "label": sign[target] > 0})
    edges = pd.DataFrame({"source": range(600), "target": target})
    directed, undirected = (
        gcnkit.fit(gcnkit.read(nodes, edges=edges, directed=d)).metrics["test"]["accuracy"]
        for d in (True, False)
    )
    assert directed > 0.99
    assert undirected < 0.95
