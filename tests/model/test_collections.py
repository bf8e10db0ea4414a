"""Models of graphs, signals and clips."""

from functools import cache
from pathlib import Path
from zipfile import ZipFile

import members
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gcnkit
from gcnkit import InputError
from gcnkit.training.search import choice

KINDS = {
    "graph": (members.rings_and_chains, {"ignore": "size"}),
    "signal": (members.signals, {}),
    "clip": (members.clips, {"time": "frame", "center": 1}),
}
SMALL = {"hidden": 8, "layers": 2, "batch_size": 8, "lr": 0.02}


@pytest.fixture(autouse=True)
def _no_baseline_network(monkeypatch):
    monkeypatch.setattr(choice, "features_only", lambda *arguments: None)


def read(kind, nodes=None, **more):
    make, options = KINDS[kind]
    own, edges = make(60)
    return gcnkit.read(
        own if nodes is None else nodes, edges=edges, graph="graph", **options | more
    )


@cache
def trained(kind):
    return gcnkit.fit(read(kind), epochs=15, **SMALL)


def new(kind, count=10):
    nodes, edges = KINDS[kind][0](count, 100)
    return nodes, edges if kind == "graph" else None


def probabilities(frame):
    return frame.set_index("id").filter(like="p_").sort_index()


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_learned_saved_and_used_on_new_members(kind, tmp_path):
    trained(kind).save(tmp_path / "model")
    model, (nodes, edges) = gcnkit.load(tmp_path / "model"), new(kind)
    assert_frame_equal(model.predict(), trained(kind).predict())
    assert model.metrics["test"]["accuracy"] >= 0.9
    found = model.evaluate(nodes, edges)
    assert found["rows"] == 10 and found["accuracy"] >= 0.9
    assert model.embed(nodes, edges)["id"].tolist() == nodes["graph"].unique().tolist()
    effects = model.explain(model.predict()["id"][0], top=100)
    change = effects["evidence"] - effects["baseline"]
    assert sum(node["effect"] for node in effects["nodes"]) == pytest.approx(change, rel=0.15)
    report = (tmp_path / "model/report.html").read_text("utf-8")
    assert ("edge importance" in report) == (kind == "clip")


@pytest.mark.parametrize("kind", KINDS)
def test_a_prediction_depends_on_neither_its_batch_nor_the_order_of_rows(kind):
    model, (nodes, edges) = trained(kind), new(kind)
    together = probabilities(model.predict(nodes, edges))
    mixed = probabilities(model.predict(nodes.sample(frac=1, random_state=0), edges))
    last = nodes["graph"].iloc[-1]
    own = (None if t is None else t[t["graph"] == last] for t in (nodes, edges))
    assert_frame_equal(mixed, together, atol=1e-5)
    assert_frame_equal(probabilities(model.predict(*own)), together.loc[[last]], atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_repeats_and_test_labels_decide_nothing(kind):
    nodes = KINDS[kind][0](60)[0]
    tested = nodes["graph"].str[1:].astype(int) >= 40
    nodes["split"] = np.where(tested, "test", "train")
    changed = nodes.assign(label=nodes["label"].mask(tested, nodes["label"][0]))
    models = [gcnkit.fit(read(kind, n), epochs=2, dropout=0.3, **SMALL) for n in (nodes, changed)]
    assert_frame_equal(*(model.predict() for model in models), check_exact=True)


@pytest.mark.parametrize("shuffled", [False, True])
def test_new_graphs_whose_edges_are_left_out_get_a_warning(shuffled):
    nodes, edges = new("graph")
    nodes = nodes.sample(frac=1, random_state=0) if shuffled else nodes
    with pytest.warns(gcnkit.DataWarning, match="1 of the new graphs have several nodes but no"):
        trained("graph").predict(nodes, edges[edges["graph"] != edges["graph"].iloc[0]])


def test_a_quantity_of_each_graph():
    graph = read("graph", label="size", task="regress", ignore="label")
    assert gcnkit.fit(graph, epochs=25, dropout=0, **SMALL).metrics["test"]["r2"] > 0.8


@pytest.mark.filterwarnings("ignore::gcnkit.DataWarning")
def test_a_batch_of_one_node_trains_with_batch_norm():
    nodes, edges = members.rings_and_chains(20)
    nodes = nodes[(nodes["id"] == 0) | (nodes["graph"] == "g0")]
    graph = gcnkit.read(nodes, edges=edges[edges["graph"] == "g0"], graph="graph")
    model = gcnkit.fit(graph, epochs=2, **SMALL | {"batch_size": 1})
    assert model._state.predictor.architecture.batch_norm and np.isfinite(
        probabilities(model.predict())
    ).all(axis=None)


def test_a_clip_is_the_same_when_moved_scaled_or_short_of_a_few_joints():
    model, nodes = trained("clip"), new("clip")[0]
    whole = model.predict(nodes)
    moved = nodes.assign(x=100 * nodes["x"] + 7, y=100 * nodes["y"], frame=40 * nodes["frame"] + 3)
    assert_frame_equal(probabilities(model.predict(moved)), probabilities(whole), atol=1e-3)
    gapped = model.predict(nodes.sample(frac=0.9, random_state=0).sort_index())
    assert gapped["prediction"].tolist() == whole["prediction"].tolist()


def test_an_array_of_padded_clips_gives_what_their_table_does():
    model, nodes = trained("clip"), new("clip")[0]
    x = np.zeros((10, 2, 12, 4))
    x[pd.factorize(nodes["graph"])[0], :, nodes["frame"], nodes["id"]] = nodes[["x", "y"]]
    found, wanted = (model.predict(data).filter(like="p_") for data in (x, nodes))
    assert_frame_equal(found, wanted, atol=1e-5)


@pytest.mark.parametrize(("name", "joints"), [("openpose", 18), ("NTU", 25), ("coco", 17)])
def test_named_skeletons_with_two_people(name, joints):
    x = np.random.default_rng(0).normal(size=(12, 3, 5, joints, 2))
    x[::2, ..., 1] = 0
    model = gcnkit.fit(gcnkit.read(x, edges=name, label=np.arange(12) // 6), epochs=1, **SMALL)
    alone = probabilities(model.predict(x[:1, ..., 0]))
    assert_frame_equal(alone, probabilities(model.predict())[:1], atol=1e-5)


def test_a_tu_folder_and_its_zip(write):
    files = {
        "A": "1, 2\n2, 1\n3, 4\n4, 3\n4, 5\n5, 4\n",
        "graph_indicator": "1\n1\n2\n2\n2\n",
        "graph_labels": "-1\n1\n",
        "node_labels": "0\n1\n0\n2\n1\n",
    }
    Path("toy").mkdir()
    with ZipFile("toy.zip", "w") as archive:
        for name, text in files.items():
            archive.write(write(f"toy/TOY_{name}.txt", text))
    for graph in map(gcnkit.read, ["toy", "toy.zip"]):
        assert graph.sizes.tolist() == [2, 3]
        assert graph.labels.spell().astype(str).tolist() == ["-1", "1"]
        assert graph.adjacency.to_dense().triu().nonzero().tolist() == [[0, 1], [2, 3], [3, 4]]


@pytest.mark.parametrize(
    ("kind", "spoil", "message"),
    [
        ("graph", lambda n: n.assign(label=n["label"].mask(n.index == 1, "odd")), "another row"),
        ("graph", lambda n: pd.concat([n, n[:1]]), "the same as at"),
        ("graph", lambda n: n.drop(index=1), "not an id in its graph"),
        ("clip", lambda n: pd.concat([n, n[:1]]), "several people"),
        ("clip", lambda n: n.assign(x=n["x"].astype(str).mask(n.index == 5, "far")), "far"),
    ],
)
def test_bad_tables_name_the_cause(kind, spoil, message):
    with pytest.raises(InputError, match=message):
        read(kind, spoil(KINDS[kind][0](60)[0]))
