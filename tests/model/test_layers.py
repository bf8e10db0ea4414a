"""``--layer`` and ``--edge-features``, from the tables to new rows."""

import json

import members
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import gcnkit
from gcnkit import InputError
from gcnkit.cli.commands import app
from gcnkit.data.datasets import NodeDataset
from gcnkit.inference.edge_inputs import add_edge_inputs

LAYERS = "sage", "gat", "gin"
QUICK = {"preset": "arxiv", "layers": 2, "hidden": 32, "dropout": 0.1, "epochs": 80}


def make_tables(count=900):
    """A node's label says whether a red edge leads to a marked node. Neither tells that alone."""
    rng = np.random.default_rng(0)
    nodes = pd.DataFrame({"id": range(count), "mark": rng.integers(2, size=count)})
    source = np.arange(count).repeat(2)
    edges = pd.DataFrame({"source": rng.integers(count, size=len(source)), "target": source})
    edges = edges.assign(
        colour=np.resize(["red", "blue"], len(edges)), noise=rng.random(len(edges))
    )
    nodes["label"] = nodes["mark"].to_numpy()[edges["source"][::2]]
    return nodes, edges


def read(nodes, edges, **options):
    return gcnkit.read(nodes, edges=edges, directed=True, **options)


@pytest.mark.parametrize("way", [{}, {"batch_size": 400, "epochs": 8}, {"precision": "bfloat16"}])
@pytest.mark.parametrize("layer", LAYERS)
def test_each_layer_learns_and_scores_a_new_node_as_the_whole_graph_does(
    layer, way, tables, tmp_path
):
    nodes, edges = tables
    last = nodes["id"].iloc[-1]
    is_new = (edges["source"] == last) | (edges["target"] == last)
    graph = gcnkit.read(nodes[:-1], edges=edges[~is_new])
    model = gcnkit.fit(graph, **QUICK | {"epochs": 25} | way, layer=layer, out=tmp_path / "m")
    metrics = model.metrics
    assert metrics["test"]["accuracy"] > metrics["baselines"]["features_only"]["accuracy"] + 0.05
    loaded = gcnkit.load(tmp_path / "m")
    assert_frame_equal(loaded.predict(), model.predict())
    many = pd.concat([nodes[-1:], nodes[:200].assign(id=lambda rows: "x" + rows["id"])])
    with pytest.warns(gcnkit.DataWarning, match="no edges"):
        whole = loaded.predict(many, edges[is_new])
    assert_frame_equal(loaded.predict(nodes[-1:], edges[is_new]), whole[:1], atol=1e-4)
    assert loaded.explain(nodes["id"][0])["columns"]


@pytest.mark.parametrize("layer", LAYERS)
def test_each_layer_tells_rings_from_chains(layer):
    nodes, edges = members.rings_and_chains(120)
    model = gcnkit.fit(gcnkit.read(nodes, edges=edges, graph="graph"), layer=layer, epochs=40)
    assert model.metrics["test"]["accuracy"] > 0.9


def test_the_edge_inputs_are_the_means_over_each_nodes_edges():
    nodes, edges = make_tables(30)
    edges = edges.drop_duplicates(["source", "target"])
    dataset = gcnkit.fit(read(nodes, edges, edge_features="all"), epochs=1)._state.dataset
    assert isinstance(dataset, NodeDataset)
    x, features = dataset.feature_matrix, dataset.edge_features.matrix[dataset.edges.rows]
    found = add_edge_inputs(dataset, x)
    ends = dataset.edges.target, dataset.edges.source
    for node in range(30):
        wanted = [x[node]]
        for receivers, senders in ends, ends[::-1]:
            own, sent = features[receivers == node].astype(float), x[senders[receivers == node]]
            sums, count = own.sum(0), max(len(own), 1)
            wanted += [sums / count, np.sign(sums) * np.log1p(abs(sums)), own.T @ sent / count]
        np.testing.assert_allclose(found[node], np.concatenate(wanted, axis=None), atol=1e-5)


@pytest.mark.parametrize("way", [{}, {"batch_size": 200, "epochs": 25}])
def test_an_edges_column_acts_together_with_its_sender(way):
    nodes, edges = make_tables()
    blind, seeing = (
        gcnkit.fit(read(nodes, edges, edge_features=asked), **QUICK | way).metrics["test"]
        for asked in ((), "colour")
    )
    assert blind["accuracy"] < 0.85 and seeing["accuracy"] > 0.98


def test_new_edges_bring_their_columns(write):
    nodes, edges = make_tables()
    nodes.to_csv("nodes.csv", index=False)
    edges.to_csv("edges.csv", index=False)
    words = "train nodes.csv --edges edges.csv --directed --edge-features Colour --epochs 60 --json"
    assert json.loads(CliRunner().invoke(app, words.split()).stdout)["test"]["accuracy"] > 0.98
    model, new = gcnkit.load("model"), pd.DataFrame({"id": [900], "mark": [0]})
    senders = [nodes["mark"].idxmax(), nodes["mark"].idxmin()]
    links = pd.DataFrame({"source": senders, "target": 900})
    for colours, wanted in (["red", "blue"], "1"), (["blue", "red"], "0"):
        assert model.predict(new, links.assign(colour=colours))["prediction"].item() == wanted
    with pytest.raises(InputError, match='uses the edge columns "colour"'):
        model.predict(new, links)
    assert model.explain(0)["columns"][0]["name"] == "edges: colour"

    marks = nodes["mark"].to_numpy()[edges["source"]].reshape(-1, 2)
    node = np.flatnonzero((marks == [1, 0]).all(axis=1))[0]
    swapped = edges[2 * node : 2 * node + 2].assign(colour=["blue", "red"])
    assert model.predict()["prediction"][node] == "1"
    assert model.predict(edges=swapped)["prediction"][node] == "0"


def test_auto_uses_edge_columns_only_where_they_help():
    nodes, edges = make_tables()
    assert gcnkit.fit(read(nodes, edges), epochs=60).metrics["test"]["accuracy"] > 0.98
    ignoring = gcnkit.fit(read(nodes, edges, ignore=["colour", "noise"]), epochs=60)
    assert not any("edge features" in trial["recipe"] for trial in ignoring.metrics["trials"])
    nodes["label"] = np.random.default_rng(1).integers(2, size=len(nodes))
    model = gcnkit.fit(read(nodes, edges), epochs=20)
    assert any("edge features" in trial["recipe"] for trial in model.metrics["trials"])
    assert len(model.predict(edges=edges[["source", "target"]][:3])) == len(nodes)


def test_auto_passes_over_an_edge_column_that_leaks_or_leaves_doubt():
    nodes, edges = make_tables()
    edges = edges[["source", "target"]].assign(
        outcome=nodes["label"].to_numpy()[edges["target"]],
        day=np.resize(["01/02/2024", "03/04/2024"], len(edges)),
        amount=np.resize(["1,234", "2,345"], len(edges)),
    )
    model = gcnkit.fit(read(nodes, edges), epochs=20)
    assert not any("edge features" in trial["recipe"] for trial in model.metrics["trials"])


def test_no_later_nodes_edge_bears_on_an_earlier_one():
    nodes, edges = make_tables(300)
    nodes["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(nodes["id"], "D")
    graph = gcnkit.read(nodes, edges=edges, split_by="day", edge_features="all")
    model = gcnkit.fit(graph, layers=2, hidden=16, epochs=20, layer="gcn")
    later = edges[edges[["source", "target"]].max(axis=1) >= 280].assign(noise=3.0)
    before, after = (model.predict(edges=each)["p_1"] for each in (None, later))
    np.testing.assert_allclose(after[:280], before[:280], atol=1e-6)
    assert (after[280:] - before[280:]).abs().max() > 0.01


def test_whole_graphs_use_their_edges_columns(tmp_path):
    nodes, edges = members.rings_and_chains(160)
    has_double = nodes["graph"].str[1:].astype(int) % 4 > 1
    nodes = nodes.assign(label=has_double.astype(int))
    is_double = edges["graph"].isin(nodes["graph"][has_double]) & (edges["source"] == 1)
    edges = edges.assign(bond=np.where(is_double, "double", "single"))
    graph = gcnkit.read(nodes, edges=edges, graph="graph", edge_features="bond")
    gcnkit.fit(graph, epochs=15, out=tmp_path / "m")
    model = gcnkit.load(tmp_path / "m")
    assert model.metrics["test"]["accuracy"] > 0.95
    again = model.predict(nodes.drop(columns="label"), edges.sample(frac=1, random_state=0))
    np.testing.assert_allclose(again["p_1"], model.predict()["p_1"], atol=1e-5)
    assert model.explain("g2")["columns"][0]["name"] == "edges: bond"
    with pytest.raises(InputError, match="uses the edge columns"):
        model.predict(nodes, edges.drop(columns="bond"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edge_features": "shade"}, 'no column "shade"'),
        ({"edge_features": "colour", "task": "link"}, "nodes or whole graphs"),
        ({"edge_features": "all", "ignore": ["colour", "noise"]}, "no further columns"),
    ],
)
def test_edge_features_that_cannot_be_had_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        read(*make_tables(30), **options)
