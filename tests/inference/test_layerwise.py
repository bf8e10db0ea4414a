"""For a few rows, a pass computes only the nodes that they depend on."""

import dense
import numpy as np
import pytest
import torch
from dense import assert_near

from gcnkit import Adjacency
from gcnkit.inference import layerwise
from gcnkit.inference.inputs import network_graphs
from gcnkit.nn.models.layer import Layer
from gcnkit.nn.models.propagation import InMemory
from gcnkit.training.recipe import ARXIV, Overrides

NODES = 900


@pytest.mark.parametrize("layer", ["gcn", "sage", "gat", "gin"])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("depth", "width"), [(3, 5), (2, 20), (1, 5)])
def test_they_get_what_the_whole_graph_gives_them(monkeypatch, layer, directed, depth, width):
    settings = {"hidden": 8, "skip": True, "label_features": True, "directed": directed}
    architecture = ARXIV.replace(**settings, **Overrides(layer=layer).to_settings()).architecture
    ends, _ = dense.random_edges(NODES, 1000)
    graphs = network_graphs(Adjacency.from_edges(*ends, NODES, directed=directed), architecture)
    network = architecture.build_network(width, 3).eval()
    x, labels = torch.randn(NODES, width), torch.randn(NODES, 4)
    with torch.no_grad():
        wanted = network(x, InMemory([graphs] * 3), labels, depth)

    sent, send = [], Layer.send_and_keep
    monkeypatch.setattr(Layer, "send_and_keep", lambda *a: sent.append(len(a[1].z)) or send(*a))
    monkeypatch.setattr(layerwise, "BLOCK", 32)
    monkeypatch.setattr(
        layerwise.Layerwise,
        "_make_store",
        lambda _, like: like.new_full((NODES, like.shape[1]), torch.nan),
    )
    rows = np.array([700, 3, 899, 3, 0, 41, 512])
    found = layerwise.Layerwise(network, architecture, graphs, x.numpy()).run(rows, labels, depth)
    assert_near(found, wanted[rows])
    assert sum(sent) < depth * NODES / 2
