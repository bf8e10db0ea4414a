import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import databases
import httpx
import members
import pandas as pd
import planted
import pytest
import torch
from fastapi.testclient import TestClient
from pandas.testing import assert_frame_equal

import gcnkit
from gcnkit import InputError
from gcnkit.serving import app
from gcnkit.serving.running import is_loopback
from gcnkit.serving.watching import WatchedModel

BRIEF = {"layers": 2, "hidden": 8, "epochs": 3}
NODE = {"id": "new", "a": 0.5, "b": 1, "c": -1.5, "d": 0, "e": 2, "town": "north"}
EDGE = {"source": "new", "target": "n3"}


def read_graph(**options):
    nodes, edges = planted.nodes_and_edges(200)
    nodes = nodes.assign(town=["north", "south"] * 100, label=["x", "y", "y", "x"] * 50)
    return gcnkit.read(nodes, edges=edges, **options)


def connect(folder, token=None, worker=None):
    model = WatchedModel(folder, torch.device("cpu"))
    made = app.make_app(model, worker or ThreadPoolExecutor(1), token, is_loopback)
    return TestClient(made, "http://127.0.0.1:8000")


def assert_answers(response, wanted):
    assert response.status_code == 200, response.text
    found = pd.DataFrame(response.json()["predictions"])
    wanted = wanted.reset_index(drop=True)
    if "time" in found:
        found["time"] = pd.to_datetime(found["time"])
    assert_frame_equal(found, wanted, check_dtype=False, atol=1e-5)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return gcnkit.fit(
        read_graph(), "kipf", epochs=5, out=tmp_path_factory.mktemp("served") / "model"
    )


@pytest.fixture(scope="module")
def client(model):
    return connect(model.folder)


def test_answers_are_those_of_predict(model, client):
    response = client.post("/predict", json={"nodes": [NODE], "edges": [EDGE]})
    assert_answers(response, model.predict(pd.DataFrame([NODE]), pd.DataFrame([EDGE])))
    assert_answers(
        client.post("/predict", json={"ids": ["n9", "n2"]}), model.predict().take([9, 2])
    )
    assert client.get("/health").json()["status"] == "ok"
    assert "/predict" in client.get("/openapi.json").json()["paths"]


def test_a_warning_goes_to_its_own_request_alone(client):
    odd = client.post("/predict", json={"nodes": [NODE | {"town": "west"}], "edges": [EDGE]})
    assert '"west"' in odd.json()["warnings"][0]
    assert client.post("/predict", json={"nodes": [NODE], "edges": [EDGE]}).json()["warnings"] == []


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"{", "Invalid JSON"),
        (b"[" * 5000, "Invalid JSON"),
        (b'{"ids": ["\\ud800"]}', "Invalid JSON"),
        (b'{"nodes": [{"id": 1, "a": NaN}]}', "A cell is"),
        ({}, "Nothing is asked"),
        ({"nodes": "nodes.csv"}, "valid array"),
        ({"nodes": ["nodes.csv"]}, "an object"),
        ({"node": []}, "Extra inputs"),
        ({"ids": ["stranger"]}, 'no id "stranger"'),
        ({"nodes": [{}]}, "no columns"),
        ({"nodes": [NODE | {"id": "n3"}]}, "in the model already"),
        ({"nodes": [NODE | {"id": " n3"}]}, "in the model already"),
        ({"nodes": [NODE | {"id": [1]}]}, ""),
        ({"nodes": [NODE | {"a": "tall"}]}, 'record 1: "a" holds numbers'),
        ({"nodes": [NODE | {"a": {"b": 1}}]}, "A cell is"),
        ({"nodes": [NODE | {"a": 1e300}], "edges": [EDGE]}, "record 1"),
        ({"nodes": [NODE], "edges": [EDGE | {"target": "n999"}]}, '"n999" is not an id'),
        ({"pairs": [EDGE]}, "asks about links"),
        ({"tables": {"a": []}}, 'as "nodes"'),
    ],
)
def test_bad_input_gets_422_and_its_cause(client, body, cause):
    response = client.post(
        "/predict", content=body if isinstance(body, bytes) else json.dumps(body)
    )
    assert response.status_code == 422 and cause in response.json()["detail"], response.text


def test_a_request_past_a_limit_gets_413(client, monkeypatch):
    assert client.post("/predict", json={"ids": [0] * 100_001}).status_code == 413
    ragged = [{f"c{k}": 1} for k in range(2000)]
    assert client.post("/predict", json={"nodes": ragged}).status_code == 413
    monkeypatch.setattr(app, "MOST_BYTES", 100)
    assert client.post("/predict", json={"ids": ["n1"] * 50}).status_code == 413


def test_past_the_waiting_requests_the_next_gets_429(model, monkeypatch):
    monkeypatch.setattr(app, "MOST_WAITING", 2)
    worker, is_free = ThreadPoolExecutor(1), Event()
    worker.submit(is_free.wait, 60)
    with connect(model.folder, worker=worker) as client, ThreadPoolExecutor(3) as callers:
        calls = [callers.submit(client.post, "/predict", json={"ids": ["n1"]}) for _ in range(3)]
        while not any(call.done() for call in calls):
            time.sleep(0.01)
        is_free.set()
        assert sorted(call.result().status_code for call in calls) == [200, 200, 429]


def test_a_token_is_needed_off_loopback_and_then_checked(model, client):
    with pytest.raises(InputError, match="Anyone who can reach"):
        gcnkit.serve(model.folder, host="0.0.0.0")
    guarded, body = connect(model.folder, "open sesame"), {"ids": ["n1"]}
    for header, status in ("", 401), ("Bearer wrong", 401), ("Bearer open sesame", 200):
        assert (
            guarded.post("/predict", json=body, headers={"Authorization": header}).status_code
            == status
        )
    assert client.post("/predict", json=body, headers={"Host": "example.org"}).status_code == 403


def test_a_link_model_scores_pairs_and_suggests(tmp_path):
    model = gcnkit.fit(read_graph(task="link"), **BRIEF, out=tmp_path / "model")
    client, pairs = connect(model.folder), [{"source": "n1", "target": "n2"}]
    assert_answers(
        client.post("/predict", json={"pairs": pairs}), model.predict(pairs=pd.DataFrame(pairs))
    )
    wanted = model.predict(top=3).query("source == 'n4'")
    assert_answers(client.post("/predict", json={"ids": ["n4"], "top": 3}), wanted)
    wanted = model.predict(pd.DataFrame([NODE]), pd.DataFrame([EDGE]), top=2)
    assert_answers(
        client.post("/predict", json={"nodes": [NODE], "edges": [EDGE], "top": 2}), wanted
    )


@pytest.mark.parametrize("make", [members.rings_and_chains, members.clips])
def test_new_graphs_and_clips_are_scored_by_an_export(make, tmp_path):
    nodes, edges = make(20)
    is_clip = "frame" in nodes
    graph = gcnkit.read(nodes, edges=edges, graph="graph", time="frame" if is_clip else None)
    model = gcnkit.fit(graph, **BRIEF)
    model.export(tmp_path / "shared")
    nodes, edges = make(2, 50)
    body = {"nodes": nodes.to_dict("records"), "edges": [] if is_clip else edges.to_dict("records")}
    wanted = model.predict(nodes, None if is_clip else edges)
    assert_answers(connect(tmp_path / "shared").post("/predict", json=body), wanted)


def test_a_database_is_asked_by_id_or_sent_whole(tmp_path):
    tables = databases.make_tables(0, 40)
    graph = databases.read(tables, future="any:orders", horizon="10d")
    model = gcnkit.fit(graph, **BRIEF, out=tmp_path / "model")
    client = connect(model.folder)
    assert_answers(client.post("/predict", json={"ids": [7]}), model.predict(tables)[7:8])
    wanted = model.predict(at="2024-05-05")
    assert_answers(client.post("/predict", json={"ids": [7], "at": "2024-05-05"}), wanted[7:8])
    rows = {
        name: json.loads(t.to_json(orient="records", date_format="iso"))
        for name, t in tables.items()
    }
    assert_answers(client.post("/predict", json={"tables": rows, "at": "2024-05-05"}), wanted)


def test_the_command_takes_up_a_replaced_model_with_no_failed_request(model, tmp_path):
    folder = tmp_path / "model"
    gcnkit.load(model.folder).save(folder)
    newer = gcnkit.fit(read_graph(), "kipf", seed=1, epochs=5)
    old, new = (each.predict()["p_x"][1] for each in (model, newer))
    command = [sys.executable, "-m", "gcnkit", "serve", str(folder), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]
            with (
                httpx.Client(base_url=address, trust_env=False) as client,
                ThreadPoolExecutor(1) as saver,
            ):
                saver.submit(newer.save, folder, overwrite=True)
                seen, deadline = [], time.monotonic() + 60
                while new not in seen and time.monotonic() < deadline:
                    response = client.post("/predict", json={"ids": ["n1"]})
                    seen.append(response.json()["predictions"][0]["p_x"])
        finally:
            server.terminate()
    assert set(seen) == {old, new}


def test_the_openapi_page_loads_nothing_from_another_site(client):
    addresses = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert addresses and all(each.startswith("/") for each in addresses)
    assert all(client.get(each).status_code == 200 for each in addresses)
