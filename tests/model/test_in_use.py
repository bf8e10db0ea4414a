"""Another graph, an export, a model like another, and drift."""

import json
import re
import warnings

import databases
import members
import numpy as np
import pandas as pd
import planted
import pyarrow.parquet as pq
import pytest
import torch
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import gcnkit
from gcnkit import DataWarning, InputError
from gcnkit.cli.commands import app
from gcnkit.model.answering import answers

QUICK = {"layers": 2, "hidden": 16, "epochs": 60, "dropout": 0.1}
BRIEF = {"layers": 2, "hidden": 8, "epochs": 3}


def make_graph(seed, count=3000):
    nodes, edges = planted.nodes_and_edges(count, seed=seed)
    nodes["label"] = np.where(planted.around(nodes, edges, "c") + nodes["a"] > 0, "yes", "no")
    return nodes, edges


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    nodes, edges = make_graph(0)
    folder = tmp_path_factory.mktemp("in use") / "model"
    return gcnkit.fit(gcnkit.read(nodes, edges=edges), **QUICK, out=folder)


def replacing(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The model leans on")
        return function(*arguments, replace=True, **options)


def test_another_graph_of_the_same_kind_scores_as_the_test_rows_did(model):
    found = replacing(model.evaluate, *make_graph(1))
    assert (found["rows"], found["left_out"], found["drift"]) == (3000, 0, [])
    assert found["accuracy"] == pytest.approx(model.metrics["test"]["accuracy"], abs=0.02)


def test_the_training_graph_does_not_pass_for_another(model):
    found = replacing(model.evaluate, *make_graph(0))
    wanted = model.metrics.get("replace", {}).get("scores", model.metrics["test"])
    assert found["left_out"] == 2400 and found["accuracy"] == wanted["accuracy"]


def test_the_columns_that_have_drifted_are_named(model):
    nodes, edges = make_graph(1)
    found = replacing(model.evaluate, nodes.assign(d=nodes["d"] + 1, e=0.3 * nodes["e"]), edges)
    assert [column["name"] for column in found["drift"]] == ["d", "e"]
    assert found["drift"][0]["distance"] == pytest.approx(0.38, abs=0.04)
    assert '"d" 3' in gcnkit.summarize(found)


@pytest.mark.filterwarnings("ignore:The model leans on")
def test_the_commands_take_a_folder_in_place_of_the_stored_graph(model, write):
    nodes, edges = make_graph(1, 200)
    nodes.to_csv("nodes.csv", index=False), edges.to_csv("edges.csv", index=False)

    def run(*words):
        result = CliRunner().invoke(app, [*words, "--json"])
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    run("export", str(model.folder), "--out", "shared")
    run("predict", "shared", ".", "--replace", "--out", "../scored.parquet", "--overwrite")
    scored = pd.read_parquet("../scored.parquet")
    assert_frame_equal(scored, model.predict(nodes, edges, replace=True))
    tables = "--edges", "edges.csv", "--replace"
    for words in ("n7", "nodes.csv"), ("nodes.csv", "n7"):
        found = run("explain", "shared", *words, *tables)
        assert found["confidence"] == pytest.approx(scored["confidence"][7], abs=1e-5)
    assert run("embed", "shared", "nodes.csv", *tables, "--out", "vectors.csv")["rows"] == 200
    assert run("evaluate", "shared", "nodes.csv", *tables)["rows"] == 200
    assert run("train", ".", "--like", "shared", "--out", "again")["nodes"] == 200


def test_a_model_of_identities_says_what_it_lacks():
    ends = np.random.default_rng(0).integers(100, size=(2, 1500)) * 2 + np.arange(1500) % 2
    edges = pd.DataFrame({"source": ends[0], "target": ends[1]})
    nodes = pd.DataFrame({"id": range(200), "label": np.arange(200) % 2})
    model = gcnkit.fit(gcnkit.read(nodes, edges=edges), "kipf")
    assert model.metrics["replace"]["lacks"] == ["node identities"]
    assert model.metrics["replace"]["scores"]["accuracy"] < 0.6 < model.metrics["test"]["accuracy"]
    with pytest.warns(DataWarning, match="leans on node identities.*Without them"):
        assert len(model.predict(edges=edges, replace=True)) == 200


def test_replacing_needs_a_graph_and_an_export_needs_data(model, tmp_path):
    with pytest.raises(InputError, match="Name the tables"):
        model.predict(replace=True)
    with pytest.raises(InputError, match="has no edges"):
        replacing(model.predict, make_graph(1, 20)[0])
    with pytest.raises(InputError, match="is the model itself"):
        model.export(model.folder, overwrite=True)
    model.export(tmp_path / "shared")
    with pytest.raises(InputError, match="holds no data"):
        gcnkit.load(tmp_path / "shared").predict()


def make_marked(kind, seed):
    """Its sources and how they are read. Every id, and every rare word, has a mark."""
    mark = f"zq{seed}x"
    if kind == "database":
        tables = databases.make_tables(seed, 90)
        keys = {"region_id", "customer_id", "referrer_id", "product_id", "order_id"}
        for table in tables.values():
            for key in keys.intersection(table):
                table[key] = ("zq0x" if key == "product_id" else mark) + table[key].astype(
                    int
                ).astype(str)
        tables["regions"] = tables["regions"].assign(area=0.5)
        tables["orders"].loc[:2, "channel"] = f"{mark}phone"
        options = {"table": "customers", "future": "any:orders", "horizon": "10d"}
        return (tables, None), options | {"schema": databases.SCHEMA}
    if kind in ("graph", "signal", "clip"):
        make = {"graph": members.rings_and_chains, "signal": members.signals, "clip": members.clips}
        nodes, edges = make[kind](30, 30 * seed)
        nodes, edges = (
            t.assign(graph=mark + t["graph"]) if "graph" in t else t for t in (nodes, edges)
        )
        return (nodes, edges), {"graph": "graph", "time": "frame" if kind == "clip" else None}
    nodes, edges = make_graph(seed, 300)
    rng = np.random.default_rng(seed)
    nodes["id"], edges = mark + nodes["id"], mark + edges
    nodes["town"] = rng.choice(["north", "south"], 300)
    nodes["note"] = [" ".join(rng.choice(["ab", "cd", "ef", "gh", "ij"], 6)) for _ in range(300)]
    if not seed:
        nodes.loc[:3, "town"] = f"{mark}town"
        nodes.loc[:3, "note"] += f" {mark}word"
    if kind == "quantity":
        nodes["label"] = nodes["a"] + planted.noise(nodes, 1)
    return (nodes, edges), {"task": "link"} if kind == "link" else {}


def read_all_bytes(folder):
    """Parquet is compressed, so its cells are spelled out too."""
    tables = (str(pq.read_table(path).to_pydict()).encode() for path in folder.glob("*.parquet"))
    return b"".join([*(path.read_bytes() for path in folder.iterdir()), *tables])


@pytest.mark.filterwarnings("ignore::gcnkit.DataWarning")
@pytest.mark.parametrize(
    "kind", ["node", "quantity", "link", "graph", "signal", "clip", "database"]
)
def test_an_export_holds_none_of_the_data_and_predicts_as_its_source_does(kind, tmp_path):
    (nodes, edges), options = make_marked(kind, 0)
    graph = gcnkit.read(nodes, edges=edges, **options)
    source = gcnkit.fit(graph, **BRIEF, out=tmp_path / "source")
    contents = source.export(tmp_path / "shared")
    held = read_all_bytes(tmp_path / "shared")
    assert b"zq0x" in read_all_bytes(tmp_path / "source") and b"zq0x" not in held
    if kind in ("node", "quantity", "link"):
        assert contents["left_out"] == 2 and any('"north"' in line for line in contents["remains"])
    if kind == "quantity":
        assert not any(
            value.tobytes() in held or repr(float(value)).encode() in held
            for value in nodes["label"].to_numpy()
        )

    (nodes, edges), _ = make_marked(kind, 1)
    if kind == "database":
        nodes["orders"].loc[:2, "channel"] = "web"
    new = nodes, None if kind in ("signal", "clip") else edges
    asked = {"replace": True, "top": 2 if kind == "link" else None}
    exported = gcnkit.load(tmp_path / "shared")
    assert_frame_equal(
        exported.predict(*new, **asked), source.predict(*new, **asked), check_exact=True
    )
    assert_frame_equal(exported.embed(*new, replace=True), source.embed(*new, replace=True))
    pairs = edges[:40] if kind == "link" else None
    scores = [each.evaluate(*new, pairs=pairs, replace=True) for each in (exported, source)]
    assert scores[0] == scores[1] and "drift" in scores[0]

    like = gcnkit.read(nodes, edges=edges, like=tmp_path / "shared")
    again = gcnkit.fit(like, like=exported)
    assert again._state.recipe == source._state.recipe
    assert all("no edges" in trial["recipe"] for trial in again.metrics["trials"])


def test_like_keeps_the_kinds_of_the_columns_and_leaves_out_new_ones():
    nodes, edges = make_graph(0, 400)
    nodes = nodes.rename(columns={"label": "left"}).assign(zone=np.arange(400) % 7)
    graph = gcnkit.read(nodes, edges=edges, label="left", columns={"zone": "category"}, ignore="e")
    model = gcnkit.fit(graph, **BRIEF, min_recall=0.9)
    newer = gcnkit.read(
        nodes.drop(columns="e").assign(extra=nodes["b"] ** 2), edges=edges, like=model
    )
    again = gcnkit.fit(newer, like=model)
    assert again._state.encoder.feature_names == model._state.encoder.feature_names
    assert "threshold" in again.metrics
    with pytest.raises(InputError, match='no column "b"'):
        gcnkit.fit(gcnkit.read(nodes.drop(columns="b"), edges=edges, like=model), like=model)


@pytest.mark.filterwarnings("ignore::gcnkit.DataWarning")
def test_a_link_models_own_graph_does_not_pass_for_another():
    nodes, edges = make_graph(0, 300)
    model = gcnkit.fit(gcnkit.read(nodes, edges=edges, task="link"), **BRIEF)
    wanted = model.evaluate(pairs=edges)["left_out"]
    found = model.evaluate(nodes[::-1], edges, pairs=edges, replace=True)
    assert found["left_out"] == wanted > 0.8 * len(edges)


def test_flags_take_precedence_over_like():
    nodes, edges = make_graph(0, 300)
    model = gcnkit.fit(gcnkit.read(nodes, edges=edges), **BRIEF)
    edges["length"] = np.random.default_rng(0).random(len(edges))
    graph = gcnkit.read(nodes, edges=edges, like=model, directed=True, edge_features="length")
    architecture = gcnkit.fit(graph, like=model)._state.recipe.architecture
    assert architecture.directed and architecture.edge_features


def test_like_refuses_a_layer_where_training_would():
    nodes, edges = members.signals(40)
    graph = gcnkit.read(nodes, edges=edges, graph="graph")
    with pytest.raises(InputError, match="network of their own"):
        gcnkit.fit(graph, like=gcnkit.fit(graph, epochs=2), layer="gat")


def test_a_run_like_another_model_is_not_the_finished_one(tmp_path):
    nodes, edges = make_graph(0, 300)
    graph = gcnkit.read(nodes, edges=edges)
    first, second = (gcnkit.fit(graph, **BRIEF, lr=lr) for lr in (0.01, 0.1))
    gcnkit.fit(graph, like=first, out=tmp_path / "again")
    assert "like=..." in (tmp_path / "again/report.html").read_text("utf-8")
    gcnkit.fit(graph, like=first, out=tmp_path / "again", resume=True)
    with pytest.raises(InputError, match="another run"):
        gcnkit.fit(graph, like=second, out=tmp_path / "again", resume=True)


def test_like_keeps_the_split_that_was_named():
    nodes, edges = make_graph(0, 300)
    nodes["first"] = np.resize(["train", "valid", "test"], 300)
    nodes["second"] = np.resize(["train", "train", "valid", "test"], 300)
    model = gcnkit.fit(gcnkit.read(nodes, edges=edges, split="second", ignore="first"), **BRIEF)
    again = gcnkit.fit(gcnkit.read(nodes, edges=edges, like=model), like=model)
    assert again.predict()["split"].tolist() == nodes["second"].tolist()


def test_a_fitted_model_keeps_its_threads(monkeypatch):
    nodes, edges = make_graph(0, 300)
    model = gcnkit.fit(gcnkit.read(nodes, edges=edges), **BRIEF, threads=3)
    monkeypatch.setattr(answers, "predict", lambda *arguments: torch.get_num_threads())
    assert model.predict() == 3


def test_the_verdict_states_the_threshold_that_training_chose():
    nodes, edges = make_graph(0, 1500)
    nodes["label"] = np.where(nodes["a"] + planted.noise(nodes, 1) > 2.3, "yes", "no")
    model = gcnkit.fit(gcnkit.read(nodes, edges=edges), **QUICK)
    (stated,) = re.findall(r"probability of ([\d.]+) on", " ".join(model.metrics["verdict"]))
    chances = model.predict().groupby("prediction")["p_yes"]
    assert chances.max()["no"] - 1e-3 < float(stated) < min(chances.min()["yes"] + 1e-3, 0.5)
