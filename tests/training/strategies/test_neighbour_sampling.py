"""Mini-batches of nodes, and the pass that goes layer by layer."""

import json
from pathlib import Path

import dense
import numpy as np
import pytest
import scipy.sparse as sp
import torch
from dense import assert_near, exact_state

import gcnkit
from gcnkit import Adjacency
from gcnkit.data.records.examples import Examples
from gcnkit.data.records.labels import Classes
from gcnkit.graph import sampling
from gcnkit.graph.sampling import Sampler
from gcnkit.inference import layerwise
from gcnkit.inference.inputs import network_graphs
from gcnkit.objectives import objective_for
from gcnkit.runtime import resources, scratch
from gcnkit.training.recipe import ARXIV
from gcnkit.training.search import choice
from gcnkit.training.strategies.neighbour_sampling import NeighbourSampling
from gcnkit.training.tasks.kinds import nodes

NODES = 90
SMALL = ARXIV.replace(hidden=11, dropout=0, batch_size=8)
RECIPES = {
    "plain": SMALL,
    "skips": SMALL.replace(skip=True, self_loops=False, normalization="mean"),
    "directed": SMALL.replace(directed=True),
    "narrow, unit rows": SMALL.replace(hidden=3, unit_rows=True, layers=2),
    "one layer": SMALL.replace(layers=1, skip=True),
}


def test_a_node_alone_in_a_batch_has_the_whole_graphs_degrees():
    path = Adjacency.from_edges([0, 1], [1, 2]).normalized()
    taken, ((matrix,),) = Sampler([path], 10).draw(np.array([0]), 1, np.random.default_rng(0))
    assert taken.tolist() == [0, 1]
    assert (matrix @ torch.tensor([1.0, 2, 4])[taken]).item() == pytest.approx(1.3165, abs=1e-4)


def test_sampled_sums_are_right_on_average(monkeypatch):
    monkeypatch.setattr(sampling, "FANOUT", 2)
    ends, weight = dense.random_edges(30, 200)
    graph = Adjacency.from_edges(*ends, 30, weight, directed=True).normalized()
    sampler, rng, seeds = Sampler([graph], 30), np.random.default_rng(0), np.array([0, 7, 3])
    total = torch.zeros(3, 30)
    for _ in range(2000):
        taken, ((matrix,),) = sampler.draw(seeds, 1, rng)
        assert len(taken) <= 9
        total[:, taken] += matrix.to_dense() / 2000
    torch.testing.assert_close(total, graph.to_dense()[seeds], rtol=0.3, atol=1e-6)


def test_a_deep_batch_stays_within_its_room_and_keeps_its_row_sums():
    graph = Adjacency.from_edges(*dense.random_edges(2000, 30_000)[0], 2000).normalized("mean")
    taken, layers = Sampler([graph], 150).draw(np.arange(8), 12, np.random.default_rng(0))
    assert len(set(taken)) == len(taken) <= 150
    assert_near(layers[0][0].to_dense().sum(1), torch.ones(layers[0][0].num_nodes))


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_with_every_neighbour_a_batch_is_exact_and_so_is_each_evaluation(monkeypatch, name, form):
    monkeypatch.setattr(sampling, "FANOUT", NODES)
    monkeypatch.setattr(layerwise, "BLOCK", 80)
    monkeypatch.setattr(scratch, "LARGE", 1)
    recipe, (ends, weight) = RECIPES[name], dense.random_edges(NODES, 200)
    x, batch = torch.randn(NODES, 7) * (torch.rand(NODES, 7) < 0.6), np.array([50, 0, 89, 4])
    adjacency = Adjacency.from_edges(*ends, NODES, weight, directed=True)
    network = recipe.architecture.build_network(7, 3).eval()
    for bn in network.bns:
        bn.running_mean.normal_()
    labels = Classes(np.arange(NODES) % 3, list("abc"))
    objective = objective_for(Examples.of_each(NODES, label=labels, split=np.arange(NODES) // 30))
    strategy = NeighbourSampling(network, recipe, adjacency, form(x.numpy()), objective, 0)
    strategy.prepare(1)
    found, state = strategy.batch_logits(batch), exact_state(network)

    a, how = dense.matrix(ends, weight, NODES), recipe.architecture.normalization
    a = (
        dense.directions(a, how)
        if recipe.architecture.directed
        else dense.normalized(a, how, recipe.architecture.self_loops)
    )
    rows = (
        torch.nn.functional.normalize(x.double(), p=1)
        if recipe.architecture.unit_rows
        else x.double()
    )
    wanted = dense.network(state, a, rows, recipe.architecture.layers, training=False)
    assert_near(found, wanted[batch])
    found.square().sum().backward()
    wanted[batch].square().sum().backward()
    for key, parameter in network.named_parameters():
        if parameter.requires_grad:
            assert_near(parameter.grad, state[key].grad)
    assert_near(strategy.logits(), wanted)
    graphs = network_graphs(adjacency, recipe.architecture)
    whole = layerwise.Layerwise(network, recipe.architecture, graphs, form(x.numpy()))
    assert_near(whole.run(batch), wanted[batch])


@pytest.mark.parametrize(("size", "layers", "epochs", "floor"), [(1, 2, 1, 0.7), (64, 3, 6, 0.85)])
def test_batches_learn_with_batch_norm(tables, monkeypatch, size, layers, epochs, floor):
    """Without the edges, a network scores 0.5."""
    monkeypatch.setattr(choice, "features_only", lambda *arguments: None)
    graph = gcnkit.read(tables[0], edges=tables[1])
    model = gcnkit.fit(graph, "arxiv", hidden=16, layers=layers, epochs=epochs, batch_size=size)
    assert model.metrics["test"]["accuracy"] > floor


def test_a_graph_that_would_not_fit_is_refused_with_a_batch_size_that_does(write, monkeypatch):
    rng, count = np.random.default_rng(0), 60_000
    data = {"x": rng.normal(size=(count, 4)), "y": rng.integers(2, size=count)}
    parts = {"train": np.arange(200), "valid": np.arange(200, 300), "test": np.arange(300, 400)}
    np.savez("graph.npz", edges=rng.integers(count, size=(2, count)), **data, **parts)
    monkeypatch.setattr(scratch, "LARGE", 2**16)
    monkeypatch.setattr(nodes, "_free_memory", lambda device: 2**27)
    with pytest.raises(gcnkit.InputError, match="Pass batch_size=1024"):
        gcnkit.fit(gcnkit.read("graph.npz"), "arxiv", epochs=1)
    gcnkit.fit(gcnkit.read("graph.npz"), "arxiv", epochs=1, batch_size=1024).save("model")
    assert json.loads(Path("model/manifest.json").read_text())["training"]["mode"] == "mini-batches"
    loaded = gcnkit.load("model")
    assert np.array_equal(loaded._state.dataset.feature_matrix, data["x"].astype("f4"))


@pytest.mark.parametrize(
    ("line", "folder", "limit", "stat"),
    [
        ("0::/a/b", "a", "memory.max", "anon 300\nfile 9000\n"),
        ("4:memory:/gone", "memory", "memory.limit_in_bytes", "total_rss 200\ntotal_shmem 100\n"),
    ],
)
def test_free_memory_is_within_the_containers(tmp_path, monkeypatch, line, folder, limit, stat):
    (tmp_path / folder).mkdir()
    for name, text in {
        "own": line,
        f"{folder}/{limit}": "1000",
        f"{folder}/memory.stat": stat,
    }.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(resources, "_GROUPS", tmp_path)
    monkeypatch.setattr(resources, "_OWN_GROUPS", tmp_path / "own")
    assert resources.free_memory() == 700


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
def test_large_features_are_mapped_and_outlive_their_file(write, monkeypatch, save, order):
    monkeypatch.setattr(scratch, "LARGE", 1000)
    x = np.random.default_rng(0).random((99, 7), "f4").copy(order)
    save("graph.npz", edges=[[0], [1]], x=x)
    found = base = gcnkit.read("graph.npz").features.matrix
    write("graph.npz", "")
    scratch.page_out(found)
    while isinstance(base, np.ndarray):
        base = base.base
    assert isinstance(base, scratch._Mapped) and np.array_equal(found, x)
