"""Several processes, on loopback. Run as a program, this file is one of them."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import gcnkit
from gcnkit.graph import sampling
from gcnkit.model.decision import Decision
from gcnkit.model.fitting.fit import FitOptions, train_model
from gcnkit.ops import conv, dispatch
from gcnkit.training import recipe
from gcnkit.training.context import Execution
from gcnkit.training.launching import leading_processes
from gcnkit.training.search import choice

NODES = 150
ON_CPU = Execution(threads=1, device="cpu", progress=False)
PLAIN = 13  # This width takes PyTorch's own operators, as a GPU does by default.
SMALL = recipe.ARXIV.replace(hidden=12, epochs=10)
# With every neighbour drawn, only the order of the sums differs between processes.
ONE_BATCH = SMALL.replace(batch_size=NODES, batch_norm=False, dropout=0)
# A recipe, the kind of label, the share of filled features, and whether edges are directed.
CASES = {
    "arxiv": (SMALL, "class", 1, False),
    "kipf": (recipe.KIPF.replace(epochs=10, consistency=5.0), "rare", 0.1, False),
    "hints": (
        SMALL.replace(skip=True, label_features=True, normalization="mean"),
        "flags",
        1,
        False,
    ),
    "plain": (SMALL.replace(hidden=PLAIN, skip=True), "class", 1, False),
    "directed": (SMALL.replace(patience=2, lr=0.1), "quantity", 1, True),
    "batches": (ONE_BATCH, "class", 1, False),
    "sparse batches": (ONE_BATCH.replace(unit_rows=True), "flags", 0.1, False),
    "directed batches": (ONE_BATCH.replace(layer="sage"), "quantity", 1, True),
}

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="gloo's loopback is set for Linux")


def save_graph(kind="class", density=1):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(NODES, 9))
    y = {"class": x[:, :3].argmax(1), "rare": x[:, 0] > 0.8, "flags": x[:, :3] > 0}.get(
        kind, x[:, 0]
    )
    x = x * (rng.random(x.shape) < density)
    np.savez("graph.npz", edges=rng.integers(NODES, size=(2, 400)), x=x, y=y)


def largest_gaps(context):
    """Between the team's figures and one process's, in each case."""
    choice.features_only, gaps = lambda *arguments: None, {}
    for name, (recipe.PRESETS["arxiv"], kind, density, directed) in CASES.items():
        save_graph(kind, density)
        graph = gcnkit.read("graph.npz", directed=directed)
        unset = dict.fromkeys(["loss", "like", "folds"])
        options = FitOptions(
            preset="arxiv", seed=0, overrides=recipe.Overrides(), decision=Decision(), **unset
        )
        both = (
            train_model(graph, options, ON_CPU, context),
            gcnkit.fit(graph, "arxiv", device="cpu"),
        )
        figures = [
            [[e["loss"], *e["valid"].values(), *e["test"].values()] for e in m.metrics["history"]]
            for m in both
        ]
        gaps[name] = np.abs(np.subtract(*figures)).max()
    return gaps


def start(count, *arguments):
    """As torchrun would, but with nobody to end the others when one dies."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "GLOO_SOCKET_IFNAME": "lo"}
    shared |= {"WORLD_SIZE": count, "LOCAL_WORLD_SIZE": count, "CUDA_VISIBLE_DEVICES": ""}
    return [
        subprocess.Popen(
            [sys.executable, *arguments],
            env=os.environ | {k: str(v) for k, v in (shared | {"RANK": rank}).items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in range(count)
    ]


def test_three_processes_give_the_losses_and_scores_of_one(write):
    outputs = [process.communicate(timeout=120) for process in start(3, __file__)]
    assert outputs[0][0], outputs
    gaps = json.loads(outputs[0][0])
    assert list(gaps) == list(CASES) and max(gaps.values()) < 1e-4, gaps


def test_sampled_batches_learn_over_two_processes(write, tables):
    for name, table in zip(["nodes.csv", "edges.csv"], tables, strict=True):
        table.to_csv(name, index=False)
    flags = "--preset arxiv --hidden 16 --epochs 6 --batch-size 63 --json"
    started = start(2, "-m", "gcnkit", "train", "nodes.csv", "--edges", "edges.csv", *flags.split())
    outputs = [process.communicate(timeout=120) for process in started]
    assert outputs[0][0], outputs
    metrics = json.loads(outputs[0][0])
    assert metrics["training"]["processes"] == 2 and metrics["training"]["batch_size"] == 63
    assert metrics["test"]["accuracy"] > 0.85
    best = metrics["history"][metrics["best_epoch"] - 1]
    assert best["valid"]["accuracy"] == pytest.approx(metrics["valid"]["accuracy"])


def test_when_one_dies_the_other_stops_with_a_message(write):
    save_graph()
    arguments = "train", "graph.npz", "--preset", "kipf", "--epochs", "100000"
    leader, other = start(2, "-m", "gcnkit", *arguments)
    try:
        while not Path("model.checkpoint/trial-1.safetensors").exists():
            assert leader.stderr.readline()
        other.send_signal(signal.SIGKILL)
        errors = leader.communicate(timeout=60)[1]
    finally:
        leader.kill()
        other.kill()
        other.communicate()
    assert leader.returncode == 1 and "Another process has stopped" in errors, errors[-999:]
    assert "Traceback" not in errors


if __name__ == "__main__":
    # PyTorch's collectives for objects read them with this.
    torch.distributed.distributed_c10d._unpickler = None
    sampling.FANOUT = NODES
    fused = dispatch.fused_kernels
    dispatch.fused_kernels = conv.fused_kernels = lambda first, *others, **narrow: (
        None if first.shape[-1] == PLAIN else fused(first, *others, **narrow)
    )
    with leading_processes(ON_CPU) as (context, _):
        print(json.dumps(largest_gaps(context)))
