import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.metrics import average_precision_score, roc_auc_score

import gcnkit
from gcnkit import InputError
from gcnkit.data.records.edges import Edges
from gcnkit.graph.paths import undirected_links
from gcnkit.inference import ranking
from gcnkit.model.answering import links
from gcnkit.nn.models.pairs import PairNetwork
from gcnkit.training.tasks.link_baselines import list_link_baselines

NODES = 200
SMALL = {"preset": "arxiv", "layers": 2, "hidden": 16, "epochs": 30}


def tables(groups=10, nodes=NODES, edges=700):
    """Edges stay within groups of nodes. Some are listed twice, or both ways."""
    rng = np.random.default_rng(0)
    source = rng.integers(nodes, size=edges)
    target = (source + groups * rng.integers(1, nodes // groups, size=edges)) % nodes
    x = pd.DataFrame(rng.normal(size=(nodes, 16))).add_prefix("f").assign(id=range(nodes))
    return x, pd.DataFrame({"source": source, "target": target})


def read(nodes, edges, **options):
    return gcnkit.read(nodes, edges=edges, task="link", **options)


def unordered(frame):
    return [frozenset(pair) for pair in zip(frame["source"], frame["target"], strict=True)]


@pytest.fixture(scope="module")
def model():
    return gcnkit.fit(read(*tables()), **SMALL | {"epochs": 100, "dropout": 0})


def test_the_verdict_counts_the_links_that_recall_is_measured_on(model):
    links = model.predict().query("split == 'test'")["linked"].sum()
    assert 0 < links < model.metrics["held_out"]["rows"]
    assert f"on {links} links." in model.metrics["verdict"][0]


@pytest.mark.parametrize("directed", [False, True])
def test_held_out_edges_carry_no_messages_and_non_edges_are_true(monkeypatch, directed):
    heard, embed = set(), PairNetwork.embed

    def noting(network, x, graphs, keys=None):
        for graph in graphs:
            heard.update(map(frozenset, graph.to_dense().nonzero().tolist()))
        return embed(network, x, graphs, keys)

    monkeypatch.setattr(PairNetwork, "embed", noting)
    nodes, edges = tables()
    pairs = gcnkit.fit(read(nodes, edges, directed=directed), **SMALL | {"epochs": 3}).predict()
    linked, trained = pairs["linked"] == 1, pairs["split"] == "train"
    assert len(set(unordered(pairs))) == len(pairs) == 2 * linked.sum()
    assert set(unordered(pairs[linked])) == set(unordered(edges))
    assert {pair for pair in heard if len(pair) == 2} == set(unordered(pairs[linked & trained]))
    parts = pairs["split"].value_counts(normalize=True)
    assert [parts["valid"], parts["test"]] == pytest.approx([0.05, 0.1], abs=0.005)


def test_the_scores_are_scikit_learns_and_beat_common_neighbours(model):
    test, found = model.predict().query("split == 'test'"), model.metrics["test"]
    assert found["roc_auc"] == pytest.approx(roc_auc_score(test["linked"], test["score"]))
    precision = average_precision_score(test["linked"], test["score"])
    assert found["average_precision"] == pytest.approx(precision)
    bar = test.query("linked == 0")["score"].nlargest(model.metrics["held_out"]["k"]).min()
    assert found["hits_at_k"] == (test.query("linked == 1")["score"] > bar).mean()
    assert found["roc_auc"] > model.metrics["baselines"]["common_neighbours"]["roc_auc"] > 0.6


def test_nothing_is_found_in_a_random_graph():
    metrics = gcnkit.fit(read(*tables(1, 1000, 5000)), **SMALL).metrics
    assert metrics["test"]["roc_auc"] == pytest.approx(0.5, abs=0.05)


@pytest.fixture(scope="module")
def ranked():
    return gcnkit.fit(read(*tables()), epochs=20, hidden=16, layers=2, dropout=0.1)


@pytest.mark.parametrize("name", ["model", "ranked"])
def test_top_links_are_the_best_of_all_new_pairs(name, request, monkeypatch, tmp_path):
    request.getfixturevalue(name).save(tmp_path / "model")
    monkeypatch.setattr(ranking, "RUN", 7)
    model = gcnkit.load(tmp_path / "model")
    monkeypatch.setattr(ranking, "BLOCK", 7 * NODES)
    every = pd.DataFrame(np.ndindex(NODES, NODES), columns=["source", "target"])
    known = set(unordered(tables()[1]))
    every = every[[len(pair) == 2 and pair not in known for pair in unordered(every)]]
    scored = model.predict(pairs=every).sort_values(["source", "score"], ascending=[True, False])
    wanted = scored.groupby("source").head(3).reset_index(drop=True)
    assert_frame_equal(model.predict(top=3), wanted, atol=1e-5)


def test_new_nodes_get_links_and_vectors(model):
    nodes = tables()[0][:1].assign(id=NODES)
    edges = pd.DataFrame({"source": NODES, "target": [3, 13, 23, 33]})
    best = model.predict(nodes, edges, top=5)
    assert set(best["source"]) == {NODES} and (best["target"] % 10 == 3).sum() >= 3
    assert model.embed(nodes, edges).shape == (1, 17)


def test_with_two_sides_non_edges_cross_them_too():
    rng = np.random.default_rng(0)
    ends = {"source": rng.integers(40, size=200), "target": rng.integers(40, 70, size=200)}
    graph = gcnkit.read(edges=pd.DataFrame(ends), task="link").prepare_examples(0)
    source, target = (np.array(graph.ids.take(e)) for e in (graph.pairs.source, graph.pairs.target))
    assert source.max() < 40 <= target.min()


def test_split_by_tests_on_the_latest_edges():
    nodes, edges = tables()
    edges = edges[~pd.Series(unordered(edges)).duplicated()].reset_index(drop=True)
    graph = read(nodes, edges.assign(day=edges.index), split_by="day")
    test = gcnkit.fit(graph, **SMALL | {"epochs": 1}).predict().query("split == 'test' & linked")
    assert set(unordered(test)) == set(unordered(edges[-len(test) :]))


def test_given_pairs_are_evaluated_and_unknown_ids_refused(model):
    pairs = pd.DataFrame({"source": [0, 1, 2, 3], "target": [1, 2, 3, 4], "label": [1, 0, 1, 0]})
    scores = model.predict(pairs=pairs)["score"]
    assert model.evaluate(pairs=pairs)["roc_auc"] == roc_auc_score(pairs["label"], scores)
    with pytest.raises(InputError, match="999"):
        model.predict(pairs=pairs.assign(target=999))


@pytest.mark.parametrize("column", ["label", "weight"])
def test_pairs_marked_0_are_the_non_links(column):
    ring = [(k, (k + 1) % 40, 1) for k in range(40)]
    chords = [(k, (k + 7) % 40, 0) for k in range(30)]
    pairs = pd.DataFrame(ring + chords, columns=["source", "target", column])
    graph = gcnkit.read(edges=pairs, task="link")
    assert graph.adjacency.num_edges == 40
    scored = gcnkit.fit(graph, **SMALL | {"epochs": 2}).predict()
    found = scored[["source", "target", "linked"]].itertuples(index=False, name=None)
    assert set(found) == set(ring + chords)


def test_evaluating_leaves_out_fitted_pairs_and_hides_the_rest(model):
    pairs = model.predict()
    found = model.evaluate(pairs=pairs[["source", "target", "linked"]])
    assert found["left_out"] == (pairs["split"] != "test").sum()
    # Only the validation edges are heard now that weren't in training.
    assert found["roc_auc"] == pytest.approx(model.metrics["test"]["roc_auc"], abs=0.02)


def test_with_folds_each_interval_holds_its_estimate():
    metrics = gcnkit.fit(read(*tables(edges=1500)), folds=4, **SMALL).metrics
    for key, (low, high) in metrics["held_out"]["interval"].items():
        assert low < metrics["test"][key] < high


def test_too_many_suggestions_are_refused_at_once(model, monkeypatch):
    monkeypatch.setattr(links, "MOST_SUGGESTIONS", 10_000)
    with pytest.raises(InputError, match="asks for 40,000 pairs"):
        model.predict(top=1_000_000)


def test_common_neighbours_cost_nothing_for_a_hub():
    leaves = np.arange(1, 200_001)  # Their pairs with the hub have 4e10 neighbours in all.
    edges = Edges(np.append(0 * leaves, [1, 1]), np.append(leaves, [2, 3]))
    baselines = list_link_baselines(undirected_links(edges.adjacency(200_001)), None)
    counts = baselines["common_neighbours"].score_pairs(edges)
    assert counts[:4].tolist() == [2, 1, 1, 0] and counts.sum() == 6


def test_recall_at_10_and_mrr_rank_each_link_among_all_candidates(ranked):
    assert ranked._state.predictor.postprocessing.ranker is not None
    stored = ranked.predict().query("linked == 1")
    both = pd.concat([stored, stored.rename(columns={"source": "target", "target": "source"})])
    state = ranked._state
    scores = (
        state.inference_on(state.dataset).make_scorer(state.predictor).score_all(np.arange(NODES))
    )
    recalls, reciprocals = [], []
    for node, own in both.groupby("source"):
        if len(wanted := own.query("split == 'test'")["target"].tolist()):
            others = np.delete(scores[node].numpy(), [node, *own["target"]])
            values = scores[node, wanted].numpy()
            rivals = (others > values[:, None]).sum(1)
            recalls.append(np.mean(rivals + (values > values[:, None]).sum(1) < 10))
            reciprocals.append(np.mean(1 / (1 + rivals)))
    assert ranked.metrics["test"]["recall_at_10"] == pytest.approx(np.mean(recalls))
    assert ranked.metrics["test"]["mrr"] == pytest.approx(np.mean(reciprocals))
    assert ranked.evaluate()["recall_at_10"] == ranked.metrics["test"]["recall_at_10"]


def make_purchases(users=300, items=150):
    """Each user keeps to one of five tastes. Users and items have the same numbers."""
    rng = np.random.default_rng(0)
    user = rng.integers(users, size=12 * users)
    item = 5 * (items / 5 * rng.random(len(user)) ** 1.5).astype(int) + user % 5
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(user)) // 10, "D")
    return pd.DataFrame({"user": user, "item": item, "bought": day})


@pytest.mark.parametrize("way", [{"epochs": 30}, {"epochs": 6, "batch_size": 128}])
def test_a_recommender_is_tested_on_the_latest_purchases_and_beats_popularity(way):
    edges = make_purchases()
    graph = gcnkit.read(edges=edges, source="user", target="item", task="link", bipartite=True)
    model = gcnkit.fit(graph, layers=2, hidden=16, dropout=0.1, **way)
    metrics, first = model.metrics, edges.groupby(["user", "item"])["bought"].min()
    assert metrics["test"]["recall_at_10"] > 2 * metrics["baselines"]["popularity"]["recall_at_10"]
    stored = model.predict().query("linked == 1").astype({"source": int, "target": int})
    days = stored.join(first, on=["source", "target"]).groupby("split")["bought"]
    assert days.max()["train"] < days.min()["valid"] <= days.max()["valid"] < days.min()["test"]
    best = model.predict(top=3).astype({"source": int, "target": int})
    assert len(best) == 900 and ((best["source"] - best["target"]) % 5 == 0).mean() > 0.95


def test_a_later_repeat_of_a_link_does_not_add_to_its_weight_in_training(tmp_path):
    edges = make_purchases().assign(weight=1.0)
    again = edges[:200].assign(bought=edges["bought"].max(), weight=50.0)
    options = {"source": "user", "target": "item", "task": "link", "bipartite": True}
    gcnkit.fit(gcnkit.read(edges=pd.concat([edges, again]), **options), "kipf", epochs=1).save(
        tmp_path / "m"
    )
    assert gcnkit.load(tmp_path / "m")._state.dataset.message_graph.matrix.values.max() < 50


def test_a_duration_does_not_split_the_edges():
    nodes, edges = tables()
    assert read(nodes, edges.assign(travel_time=edges.index)).columns.split_by is None
