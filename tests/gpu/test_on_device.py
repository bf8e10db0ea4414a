"""The layers and the trainer on a GPU, or on its stand-in, give the CPU's results."""

from copy import deepcopy
from unittest.mock import Mock

import dense
import numpy as np
import pytest
import torch
from dense import assert_near
from gin import Gin

import gcnkit
from gcnkit import Adjacency, nn
from gcnkit.inference import layerwise
from gcnkit.inference.explaining import gradients
from gcnkit.training import recipe, trial
from gcnkit.training.search import choice
from gcnkit.training.strategies import capture

NODES = 40


@pytest.fixture(autouse=True)
def _no_baseline_network(monkeypatch):
    """Its hundreds of epochs would take minutes under Triton's interpreter."""
    monkeypatch.setattr(choice, "features_only", lambda *arguments: None)


@pytest.fixture
def graph(tmp_path):
    def make(density=1.0, directed=False):
        rng = np.random.default_rng(0)
        x = rng.random((NODES, 12)) * (rng.random((NODES, 12)) < density)
        edges = dense.random_edges(NODES, 150)[0].numpy()
        np.savez(tmp_path / "graph.npz", edges=edges, x=x, y=np.arange(NODES) % 3)
        return gcnkit.read(tmp_path / "graph.npz", directed=directed)

    return make


def losses(model):
    return torch.tensor([epoch["loss"] for epoch in model.metrics["history"]])


def probabilities(model):
    return torch.tensor(model.predict().filter(like="p_").to_numpy())


def check_layer(layer, gpu, *inputs):
    """Floating-point inputs get gradients too."""
    results = []
    for device in "cpu", gpu:
        module = deepcopy(layer).to(device)
        given = [i.to(device, copy=True) if torch.is_tensor(i) else i for i in inputs]
        leaves = [t.requires_grad_() for t in given if torch.is_tensor(t) and t.is_floating_point()]
        out = module(*given)
        assert out.device.type == torch.device(device).type
        out.square().sum().backward()
        results.append([out, *(t.grad for t in (*leaves, *module.parameters()))])
    for expected, actual in zip(*results, strict=True):
        assert_near(actual.cpu(), expected, 1e-4, floor=10)


@pytest.mark.parametrize("form", ["edge_index", "weighted", "dense", "adjacency"])
@pytest.mark.parametrize("layer", ["GCNConv", "GCN"])
def test_convolutions(gpu, both_sizes, layer, form):
    ends, weight = dense.random_edges(NODES, 150)
    forms = {
        "edge_index": [ends],
        "weighted": [ends, weight][: 1 + (layer == "GCNConv")],
        "dense": [dense.matrix(ends, weight, NODES).float()],
        "adjacency": [Adjacency.from_edges(*ends, NODES, weight, directed=True)],
    }
    module = nn.GCNConv(9, 5) if layer == "GCNConv" else nn.GCN(9, 7, 3, 2, dropout=0)
    check_layer(module, gpu, torch.randn(NODES, 9), *forms[form])


def test_batches_partitions_and_edge_importance(gpu):
    adjacency = Adjacency.from_edges(*dense.random_edges(9, 20)[0], 9)
    check_layer(nn.GraphConv(4, 3), gpu, torch.randn(2, 9, 4), adjacency.normalized("mean"))
    check_layer(nn.GraphConv(4, 3), gpu, torch.randn(2, 4, 3, 9), torch.rand(9, 9))
    check_layer(Partitioned(adjacency.partition("spatial", 0)), gpu, torch.randn(2, 9, 4))


class Partitioned(torch.nn.Module):
    def __init__(self, parts):
        super().__init__()
        self.importances = torch.nn.ModuleList(map(nn.EdgeImportance, parts))
        self.conv = nn.PartitionedConv(4, 3, len(parts))

    def forward(self, x):
        return self.conv(x, [importance() for importance in self.importances])


def test_dropout_in_a_layer_follows_the_seed(gpu):
    network = nn.GCN(9, 7, 3, 2, dropout=0.5).to(gpu)
    inputs, outs = (torch.randn(NODES, 9).to(gpu), dense.random_edges(NODES, 150)[0].to(gpu)), []
    for seed in 1, 1, 2:
        torch.manual_seed(seed)
        outs.append(network(*inputs).tolist())
    assert outs[0] == outs[1] != outs[2]


def test_dropout_on_clips_has_the_cpus_masks(gpu):
    network = nn.STGCN(2, 3, [(0, 1), (1, 2)], widths=(4, 4), kernel_size=3, dropout=0.5)
    clips, outs = torch.randn(2, 2, 5, 3), []
    for device in "cpu", gpu:
        torch.manual_seed(1)
        outs.append(deepcopy(network).to(device)(clips.to(device)).cpu())
    assert_near(*outs, 1e-4)


def test_a_device_without_embedding_bag(gpu, monkeypatch):
    monkeypatch.setattr(torch.nn.functional, "embedding_bag", Mock(side_effect=NotImplementedError))
    check_layer(nn.GCNConv(9, 5), gpu, torch.randn(NODES, 9), *dense.random_edges(NODES, 150))


@pytest.mark.parametrize(
    ("preset", "density", "directed"),
    [("arxiv", 1, False), ("kipf", 0.1, False), ("arxiv", 1, True)],
)
def test_training_gives_the_cpus_losses(gpu, graph, preset, density, directed):
    data, settings = graph(density, directed), {"hidden": 8, "epochs": capture.WARM_UP + 3}
    there, here = (gcnkit.fit(data, preset, device=d, **settings) for d in (gpu, "cpu"))
    assert_near(losses(there), losses(here), 1e-4)


@pytest.mark.parametrize(("density", "batch_size"), [(0.1, None), (1, 16)])
def test_another_convolution_gives_the_cpus_results(gpu, graph, monkeypatch, density, batch_size):
    monkeypatch.setattr(layerwise, "BLOCK", 200)
    epochs = 1 if batch_size else capture.WARM_UP + 2
    settings = {"layer": "test-gin", "hidden": 8, "epochs": epochs, "batch_size": batch_size}
    data = graph(density, directed=bool(batch_size))
    there, here = (gcnkit.fit(data, "kipf", device=d, **settings) for d in (gpu, "cpu"))
    assert_near(losses(there), losses(here), 1e-4)
    assert_near(probabilities(there), probabilities(here), 1e-3)


def test_a_convolutions_own_dropout_follows_the_seed(gpu, graph, monkeypatch):
    monkeypatch.setattr(Gin, "rate", 0.5)
    settings = {"layer": "test-gin", "layers": 1, "dropout": 0, "lr": 0, "device": gpu}
    epochs = capture.WARM_UP + 3
    first, again = (losses(gcnkit.fit(graph(), "kipf", epochs=epochs, **settings)) for _ in "12")
    assert torch.equal(first, again)
    assert len(first.unique()) == epochs


@pytest.mark.parametrize("kind", ["rare", "quantity", "flags"])
def test_each_task_trains_with_hints_and_is_explained(gpu, tmp_path, monkeypatch, kind):
    x = np.random.default_rng(0).normal(size=(NODES, 3))
    y = {"rare": np.arange(NODES) % 5 == 0, "quantity": x[:, 0], "flags": x > 0}[kind]
    np.savez(tmp_path / "graph.npz", edges=dense.random_edges(NODES, 150)[0].numpy(), x=x, y=y)
    hinted = recipe.KIPF.replace(label_features=True, consistency=20.0 * (kind == "rare"))
    monkeypatch.setitem(recipe.PRESETS, "kipf", hinted)
    monkeypatch.setattr(gradients, "POINTS", (2,))
    data, epochs = gcnkit.read(tmp_path / "graph.npz"), capture.WARM_UP + 2
    there, here = (gcnkit.fit(data, "kipf", epochs=epochs, device=d) for d in (gpu, "cpu"))
    assert_near(losses(there), losses(here), 1e-4)
    for mine, theirs in zip(there.metrics["history"], here.metrics["history"], strict=True):
        assert mine["valid"] == pytest.approx(theirs["valid"], abs=1e-4)
    effects = [model.explain(1)["own_features"] for model in (there, here)]
    assert effects[0] == pytest.approx(effects[1], abs=1e-3)


def test_a_seed_repeats_and_a_model_loads_on_the_other_device(gpu, graph, tmp_path):
    models = [gcnkit.fit(graph(), "kipf", epochs=2, device=d) for d in (gpu, gpu, "cpu")]
    assert torch.equal(probabilities(models[0]), probabilities(models[1]))
    for model, other in (models[0], "cpu"), (models[2], gpu):
        model.save(tmp_path / "model", overwrite=True)
        assert_near(probabilities(gcnkit.load(tmp_path / "model", other)), probabilities(model))


@pytest.mark.parametrize(("preset", "density"), [("arxiv", 1), ("kipf", 0.1)])
def test_an_epoch_fetches_only_its_scores(pretence, kernels, graph, monkeypatch, preset, density):
    copies, train, replays = [], trial.train, []
    note = lambda epoch: copies.append((pretence.downloads, pretence.uploads))  # noqa: E731
    monkeypatch.setattr(trial, "train", lambda *args: train(*args[:-1], note))
    replay = torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda g: replays.append(replay(g)))
    gcnkit.fit(graph(density), preset, hidden=8, epochs=capture.WARM_UP + 2, device="meta")
    assert (np.diff(copies, axis=0) == 1).all()  # The scores come down, and dropout's keys go up.
    assert len(replays) == 2 * (kernels == "triton")
