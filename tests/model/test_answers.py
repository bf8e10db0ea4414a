"""Trees, skewed quantities, rare classes, and what matters overall."""

import json

import numpy as np
import pandas as pd
import planted
import pytest
from pandas.testing import assert_frame_equal
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import average_precision_score, precision_score, recall_score
from typer.testing import CliRunner

import gcnkit
from gcnkit import InputError
from gcnkit.cli.commands import app
from gcnkit.inference.trees.forest import Forest
from gcnkit.objectives.regression import choose_loss
from gcnkit.training.search import auto

QUICK = {"preset": "arxiv", "layers": 2, "hidden": 32, "dropout": 0.0, "epochs": 100}
COLUMNS = list("abcde")


@pytest.fixture(scope="module")
def short_search():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(auto, "SEARCH_COST", 0.0)
        yield


def stripes(values):
    """Trees find these at once, and a small network doesn't."""
    return (np.floor(3 * values) % 2).astype(int)


def held_out(model, nodes):
    return model.predict().merge(nodes, on="id").query("split == 'test'")


def test_where_trees_do_without_the_graph_they_are_kept_and_the_verdict_says_so(short_search):
    nodes, edges = planted.nodes_and_edges(2000)
    model = gcnkit.fit(
        gcnkit.read(nodes.assign(label=stripes(nodes["a"])), edges=edges, columns={"a": "number"})
    )
    metrics = model.metrics
    assert metrics["baselines"]["trees"]["accuracy"] > 0.95
    assert metrics["held_out"]["gain"]["trees"][1] >= 0 and metrics["test"]["accuracy"] > 0.95
    assert "graph doesn't help" in " ".join(metrics["verdict"])


@pytest.fixture(scope="module")
def through_neighbours(short_search, tmp_path_factory):
    nodes, edges = planted.nodes_and_edges(2500)
    nodes["label"] = stripes(2 * planted.around(nodes, edges, "c"))
    folder = tmp_path_factory.mktemp("trees") / "model"
    return nodes, edges, gcnkit.fit(gcnkit.read(nodes, edges=edges), out=folder)


def test_trees_on_the_neighbours_columns_win_and_are_stored(through_neighbours):
    _, _, model = through_neighbours
    assert (
        model.metrics["test"]["accuracy"] > 0.93 > model.metrics["baselines"]["trees"]["accuracy"]
    )
    assert "boosted trees on the neighbours" in (model.folder / "report.html").read_text("utf-8")
    assert_frame_equal(gcnkit.load(model.folder).predict(), model.predict(), check_exact=True)


def test_with_trees_a_new_node_scores_as_in_a_whole_pass(through_neighbours, monkeypatch):
    nodes, _, model = through_neighbours
    new = nodes[:1].assign(id="new"), pd.DataFrame({"source": "new", "target": ["n5", "n6", "n7"]})
    near = model.predict(*new)
    monkeypatch.setattr("gcnkit.inference.kinds.nodes.FEW", 0)
    assert_frame_equal(near, model.predict(*new), atol=1e-5)


def test_with_trees_the_effects_add_up_and_name_the_column(through_neighbours):
    nodes, _, model = through_neighbours
    row = held_out(model, nodes).nlargest(1, "confidence").iloc[0]
    found = model.explain(row["id"], top=1000)
    total = found["own_features"] + found["neighbours_features"] + found["training_labels"]
    assert total == pytest.approx(found["evidence"] - found["baseline"], abs=0.05)
    assert 1 / (1 + np.exp(-found["evidence"])) == pytest.approx(row["confidence"], abs=1e-4)
    assert found["columns"][0]["name"] == "c"


def test_a_column_that_acts_through_the_neighbours_matters_most(through_neighbours):
    _, _, model = through_neighbours
    result = CliRunner().invoke(app, ["explain", str(model.folder), "--json"])
    first, second, *_ = json.loads(result.stdout)["columns"]
    assert first["name"] == "c" and first["importance"] > 10 * second["importance"]
    assert first["neighbours"] > 4 * first["own"]
    assert f"{first['importance']:.1%}" in (model.folder / "report.html").read_text("utf-8")


def test_of_many_columns_the_planted_one_is_found_by_halving():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 400)).astype(np.float32)
    nodes = pd.DataFrame({"id": range(2000), "label": (x[:, 123] > 0).astype(int)})
    loops = pd.DataFrame({"source": [0], "target": [1]})
    model = gcnkit.fit(gcnkit.read(nodes, edges=loops, features=x), "arxiv", layers=1, epochs=60)
    first = model.explain()["columns"][0]
    assert first["name"] == "x123" and first["own"] > 4 * first["neighbours"]


def test_a_tree_that_leads_astray_is_refused():
    tree = {"offsets": np.zeros(1), "roots": np.array([0]), "outputs": np.array([0])}
    nodes = {"features": np.array([0, -1]), "thresholds": np.zeros(2), "values": np.ones(2)}
    for child in 0, 2:
        with pytest.raises(ValueError, match="leads out"):
            Forest(**tree, **nodes, children=np.full((2, 3), child))


@pytest.mark.parametrize(
    ("draw", "loss"),
    [
        (lambda rng: rng.normal(50, 10, 999), "squared"),
        (lambda rng: rng.integers(1, 6, 999).astype(float), "squared"),
        (lambda rng: rng.lognormal(3, 1.5, 999), "logarithm"),
        (lambda rng: rng.lognormal(3, 1.5, 999) - 5, "logarithm"),
        (lambda rng: rng.poisson(1.5, 999).astype(float), "poisson"),
        (lambda rng: rng.lognormal(3, 1, 999) * (rng.random(999) < 0.3), "tweedie"),
    ],
)
def test_the_loss_follows_the_shape_of_the_label(draw, loss):
    assert choose_loss(draw(np.random.default_rng(0)), prefers_medians=False) == loss


def test_a_log_normal_quantity_is_learned_as_well_as_trees_learn_its_logarithm(short_search):
    nodes, edges = planted.nodes_and_edges(9000)
    nodes["label"] = np.exp(3 + nodes["a"] + 0.7 * nodes["b"].abs() + planted.noise(nodes, 0.5))
    model = gcnkit.fit(gcnkit.read(nodes, edges=edges))
    test, train = held_out(model, nodes), nodes[model.predict()["split"] == "train"]
    trees = HistGradientBoostingRegressor(random_state=0).fit(
        train[COLUMNS], np.log(train["label"])
    )
    theirs = (np.exp(trees.predict(test[COLUMNS])) - test["label"]).abs().median()
    assert (test["prediction"] - test["label"]).abs().median() < 1.1 * theirs
    assert model.predict()["low"].min() >= 0
    thirds = test.assign(inside=test["label"].between(test["low"], test["high"]))
    thirds = thirds.assign(width=test["high"] - test["low"])
    thirds = thirds.groupby(pd.qcut(test["prediction"], 3), observed=True)[
        ["inside", "width"]
    ].mean()
    assert thirds["inside"].between(0.87, 0.93).all() and thirds["width"].is_monotonic_increasing


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_counts_and_amounts_that_are_mostly_zero_are_predicted_as_means(loss, tmp_path):
    nodes, edges = planted.nodes_and_edges(3000)
    rng, mean = np.random.default_rng(1), np.exp(nodes["a"] - 1)
    counts = rng.poisson(mean)
    nodes["label"] = counts if loss == "poisson" else rng.gamma(2 * counts + 1e-9, 0.5).round(2)
    graph = gcnkit.read(nodes, edges=edges[:1], task="regress")
    gcnkit.fit(graph, **QUICK | {"layers": 1, "lr": 0.05}, out=tmp_path / "model")
    model = gcnkit.load(tmp_path / "model")
    found = model.predict()
    assert model.metrics["loss"] == loss and found["prediction"].min() > 0 == found["low"].min()
    assert found["prediction"].sum() == pytest.approx(nodes["label"].sum(), rel=0.1)
    assert np.corrcoef(np.log(found["prediction"]), np.log(mean))[0, 1] > 0.95


def test_ratings_stay_between_their_limits_and_errors_that_grow_widen_the_interval():
    nodes, edges = planted.nodes_and_edges(3000)
    stars = (3 + 1.5 * nodes["a"]).round().clip(1, 5)
    graph = gcnkit.read(
        nodes.assign(label=stars), edges=edges[:1], task="regress", columns={"a": "number"}
    )
    found = gcnkit.fit(graph, **QUICK | {"layers": 1}).predict()
    assert (found["low"].min(), found["high"].max()) == (1, 5)
    level = nodes["a"].clip(-2, 2)
    nodes["label"] = 5 * level + (2.2 + level) * planted.noise(nodes, 1)
    model = gcnkit.fit(gcnkit.read(nodes, edges=edges[:1]), **QUICK | {"layers": 1})
    widths = model.predict().sort_values("prediction").eval("high - low")
    assert widths[-1000:].mean() > 2 * widths[:1000].mean()


def test_a_loss_that_does_not_suit_the_label_is_refused():
    nodes, edges = planted.nodes_and_edges(100)
    with pytest.raises(InputError, match="never negative"):
        gcnkit.fit(gcnkit.read(nodes, edges=edges, label="a"), loss="poisson")
    with pytest.raises(InputError, match="is for a quantity"):
        gcnkit.fit(
            gcnkit.read(nodes.assign(label=stripes(nodes["a"])), edges=edges), loss="squared"
        )


@pytest.fixture(scope="module")
def rare(tmp_path_factory):
    nodes, edges = planted.nodes_and_edges(8000)
    nodes["label"] = np.where(nodes["a"] + planted.noise(nodes, 0.5) > 1.6, "left", "stayed")
    folder = tmp_path_factory.mktemp("rare") / "model"
    graph = gcnkit.read(nodes, edges=edges[:1])
    return nodes, gcnkit.fit(graph, **QUICK | {"layers": 1}, min_precision=0.8, out=folder)


def test_a_precision_that_is_asked_for_holds_on_test(rare):
    nodes, model = rare
    model = gcnkit.load(model.folder)
    test, found = held_out(model, nodes), model.metrics["held_out"]["positive"]
    truth, said = test["label"] == "left", test["prediction"] == "left"
    assert said.equals(test["p_left"] >= model.metrics["threshold"])
    assert found["class"] == "left" and found["precision"] == precision_score(truth, said)
    assert found["interval"]["precision"][0] < 0.8 < found["interval"]["precision"][1]
    wanted = average_precision_score(truth, test["p_left"])
    assert model.metrics["test"]["average_precision"] == pytest.approx(wanted)
    assert 'class="set"' in (model.folder / "report.html").read_text("utf-8")


def test_predict_takes_another_rule_for_that_call_alone(rare):
    nodes, model = rare
    before = model.predict()
    valid = model.predict(min_recall=0.9).merge(nodes, on="id").query("split == 'valid'")
    assert 0.9 <= recall_score(valid["label"], valid["prediction"], pos_label="left") < 0.92
    found = model.predict(threshold=0.99, positive="Stayed")
    assert (found["prediction"] == "stayed").equals(found["p_stayed"] >= 0.99)
    assert_frame_equal(model.predict(), before)


def test_top_lists_the_likeliest_of_the_rarest_class_or_of_a_named_one(rare):
    _, model = rare
    everyone = model.predict()
    assert model.predict(top=7)["id"].tolist() == everyone.nlargest(7, "p_left")["id"].tolist()
    stayers = model.predict(top=7, positive="stayed")["p_stayed"]
    assert stayers.tolist() == everyone["p_stayed"].nlargest(7).tolist()


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"threshold": 0.5, "min_recall": 0.5}, "would each set"),
        ({"min_precision": 80}, "from 0 to 1"),
        ({"positive": "gone"}, '"left", "stayed"'),
    ],
)
def test_a_rule_that_cannot_be_followed_is_refused(rare, rule, cause):
    with pytest.raises(InputError, match=cause):
        rare[1].predict(**rule)


def test_a_precision_that_is_out_of_reach_does_not_cost_the_model():
    nodes, edges = planted.nodes_and_edges(600)
    nodes = nodes.assign(a=nodes["a"] > 0, label=planted.noise(nodes, 1) > 1)[["id", "a", "label"]]
    with pytest.warns(gcnkit.DataWarning, match="No threshold gives"):
        model = gcnkit.fit(
            gcnkit.read(nodes, edges=edges[:1]), "kipf", epochs=5, min_precision=0.99
        )
    with pytest.raises(InputError, match="The highest is"):
        model.predict(min_precision=0.99)


def test_top_says_which_class_it_lists(rare, tmp_path):
    words = ["predict", str(rare[1].folder), "--top", "3", "--out", str(tmp_path / "top.csv")]
    assert 'likeliest of "left"' in CliRunner().invoke(app, words).stderr
