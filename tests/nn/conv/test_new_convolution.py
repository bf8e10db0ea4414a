"""A convolution that is defined here, and nowhere else, runs in every way that GCN's does.

Run as a program, this file is the command line with that convolution registered.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

import gcnkit
from gcnkit import Adjacency, InputError
from gcnkit.cli import main
from gcnkit.kernels.csr import Csr
from gcnkit.nn.conv.protocol import Convolution, LayerInput
from gcnkit.nn.conv.registry import register_convolution


@register_convolution("max")
class MaxConv(Convolution):
    """``max over neighbours j of (W x_j), plus U x_i + b``. No sparse product gives that."""

    recipe_settings = {"self_loops": False}  # noqa: RUF012

    def __init__(self, in_channels, out_channels, bias=True):
        super().__init__()
        self.others = nn.Linear(in_channels, out_channels, bias=False)
        self.own = nn.Linear(in_channels, out_channels, bias=bias)

    def send(self, senders):
        return senders.project(self.others.weight)

    def keep(self, receivers):
        return self.own(receivers.compute())

    def receive(self, graph, messages, kept):
        pattern = graph.matrix.pattern
        along_edges = messages[pattern.columns_on(kept.device)]
        rows = pattern.rows_on(kept.device).long()[:, None].expand_as(along_edges)
        zeros = torch.zeros_like(kept)
        return kept + zeros.scatter_reduce(0, rows, along_edges, "amax", include_self=False)


NODES = 1200
SETTINGS = {"preset": "arxiv", "layer": "max", "layers": 2, "hidden": 16, "dropout": 0.1}


@pytest.fixture(scope="module")
def data():
    """A node's label says whether any of its neighbours has a large first feature."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(NODES + 1, 3)).astype("f4")
    edges = rng.integers(NODES, size=(2, 3 * NODES))
    edges = edges[:, edges[0] != edges[1]]
    linked = np.zeros((NODES + 1, NODES + 1), bool)
    linked[edges[0], edges[1]] = linked[edges[1], edges[0]] = True
    y = (linked & (x[:, 0] > 1.2)).any(axis=1)
    return {"x": x, "edges": edges, "y": y.astype(int), "linked": linked}


def write_graph(data):
    np.savez("graph.npz", x=data["x"][:NODES], edges=data["edges"], y=data["y"][:NODES])
    return gcnkit.read("graph.npz")


def dense_max(weights, name, senders, receivers, linked):
    messages = senders @ weights[f"{name}others.weight"].T
    heard = torch.stack(
        [messages[row].amax(0) if row.any() else 0 * messages[0] for row in torch.tensor(linked)]
    )
    return heard + receivers @ weights[f"{name}own.weight"].T + weights[f"{name}own.bias"]


def dense_log_odds(model, x, linked):
    predictor = model._state.predictor
    weights = {name: value.double() for name, value in predictor.network.state_dict().items()}
    z = dense_max(weights, "convs.0.", *[torch.tensor(x).double()] * 2, linked)
    z = (z - weights["bns.0.running_mean"]) / (weights["bns.0.running_var"] + 1e-5).sqrt()
    h = (z * weights["bns.0.weight"] + weights["bns.0.bias"]).relu()
    logits = predictor.postprocessing.calibration(
        dense_max(weights, "convs.1.", h, h, linked).numpy()
    )
    return logits[:, 1] - logits[:, 0]


def assert_probabilities(frame, log_odds):
    np.testing.assert_allclose(frame["p_1"], 1 / (1 + np.exp(-log_odds)), atol=1e-4)


@pytest.mark.parametrize("way", [{"epochs": 80}, {"epochs": 12, "batch_size": 64}], ids=str)
def test_it_trains_and_is_saved_and_loaded_and_predicts(write, monkeypatch, data, way):
    monkeypatch.setattr("gcnkit.inference.layerwise.BLOCK", 2**11)
    trained = gcnkit.fit(write_graph(data), **SETTINGS, **way)
    assert trained.metrics["test"]["accuracy"] > 0.93
    trained.save("model")
    assert json.loads(Path("model/manifest.json").read_text())["recipe"]["layer"] == "max"

    model, linked = gcnkit.load("model"), data["linked"].copy()
    assert_probabilities(model.predict(), dense_log_odds(model, data["x"], linked)[:NODES])
    assert model.embed().shape == (NODES, 1 + 16)
    assert model.explain(0)["neighbours"]

    np.savez("new.npz", x=data["x"][NODES:], edges=[[NODES, NODES], [3, 4]])
    linked[NODES, 3:5] = linked[3:5, NODES] = True
    assert_probabilities(model.predict("new.npz"), dense_log_odds(model, data["x"], linked)[NODES:])


def test_two_processes_give_the_losses_of_one(write, data):
    alone = gcnkit.fit(write_graph(data), **SETTINGS, epochs=5).metrics["history"]
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    command += [__file__, "train", "graph.npz", "--json", "--epochs=5", "--device=cpu"]
    command += [f"--{name}={value}" for name, value in SETTINGS.items()]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    together = json.loads(result.stdout)["history"]
    assert [e["loss"] for e in together] == pytest.approx([e["loss"] for e in alone], abs=1e-4)


@pytest.mark.parametrize("reading", [{"task": "link"}, {"directed": True}], ids=str)
def test_links_and_directions_take_it_under_auto(write, data, reading):
    write_graph(data)
    model = gcnkit.fit(gcnkit.read("graph.npz", **reading), layer="max", hidden=8, epochs=3)
    assert sum(isinstance(m, MaxConv) for m in model._state.predictor.network.modules()) >= 1
    assert all(
        "max layer" in t["recipe"] or "no edges" in t["recipe"] for t in model.metrics["trials"]
    )


def test_senders_and_receivers_may_be_different_nodes():
    linked = np.array([[1, 0, 1, 0, 0], [0, 0, 0, 0, 0], [0, 1, 1, 0, 1]], bool)
    rows, columns = linked.nonzero()
    matrix = Csr.of_entries(rows, columns, torch.ones(5), linked.shape)
    graph, senders, receivers = Adjacency(matrix, True, "sum"), torch.randn(5, 4), torch.randn(3, 4)
    inputs = LayerInput(senders), LayerInput(receivers)
    own, gcn, skip = MaxConv(4, 2), gcnkit.nn.GCNConv(4, 2), nn.Linear(4, 2, bias=False)
    wanted = dense_max(own.state_dict(), "", senders, receivers, linked)
    torch.testing.assert_close(own.convolve(graph, *inputs), wanted)
    wanted = torch.tensor(linked).float() @ gcn.lin(senders) + skip(receivers)
    torch.testing.assert_close(gcn.convolve(graph, *inputs, skip), wanted)


def test_a_name_that_is_not_registered_is_refused(write, data):
    with pytest.raises(InputError, match='no convolution called "min"'):
        gcnkit.fit(write_graph(data), layer="min")
    with pytest.raises(ValueError, match="name of GCNConv already"):
        register_convolution("gcn")(MaxConv)


if __name__ == "__main__":
    main()
