from dataclasses import replace

import dense
import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from dense import assert_near, exact_state

from gcnkit import Adjacency
from gcnkit.kernels import reference
from gcnkit.kernels.activation import Dropout
from gcnkit.training import whole_graph
from gcnkit.training.classification import Classification
from gcnkit.training.loop import train
from gcnkit.training.recipes import ARXIV, KIPF, build_network

NODES, WIDTH, CLASSES, SEED = 120, 21, 3, 4
SMALL = replace(ARXIV, hidden=19, epochs=6)
RECIPES = {
    "arxiv": SMALL,
    "kipf": replace(KIPF, epochs=6, weight_decay=0.05),
    "skips, mean": replace(SMALL, skip=True, normalization="mean", weight_decay=0.05),
    "sum": replace(SMALL, normalization="sum", layers=4),
    "directed": replace(SMALL, directed=True, normalization="mean"),
    "directed kipf": replace(KIPF, epochs=6, weight_decay=0.05, directed=True),
    "one layer": replace(SMALL, layers=1, skip=True),
}


def masks(recipe, step):
    keys = np.random.SeedSequence([SEED, step]).generate_state(recipe.layers, np.uint64)
    for layer, key in enumerate(torch.from_numpy(keys.view(np.int64))):
        rate = recipe.dropout if layer or recipe.drop_input else 0
        columns = torch.arange(recipe.hidden if layer else WIDTH)
        yield reference.kept(Dropout(rate, key), torch.arange(NODES)[:, None], columns) / (1 - rate)


@pytest.mark.parametrize("recipe", RECIPES.values(), ids=RECIPES)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("reorder", [False, True])
def test_every_shortcut_leaves_the_loss_curve_as_it_is(monkeypatch, recipe, form, reorder):
    monkeypatch.setattr(whole_graph, "CACHED_FLOATS", 0 if reorder else 2**60)
    ends, weight = dense.random_edges(NODES, 500)
    x = torch.randn(NODES, WIDTH) * (torch.rand(NODES, WIDTH) < 0.5)
    labels, split = torch.randint(-1, CLASSES, (NODES,)), torch.randint(3, (NODES,))
    network = build_network(recipe, WIDTH, CLASSES, SEED)
    state = exact_state(network)
    learned = {name: state[name] for name, _ in network.named_parameters()}

    adjacency = Adjacency.from_edges(*ends, NODES, weight, directed=True)
    task = Classification(labels.numpy(), split.numpy())
    steps = whole_graph.WholeGraph(network, recipe, adjacency, form(x.numpy()), task, SEED)
    history, _ = train(network, recipe, steps, lambda epoch: None)

    prepare = dense.directions if recipe.directed else dense.normalized
    a = prepare(dense.matrix(ends, weight, NODES), recipe.normalization)
    x = F.normalize(x.double(), p=1) if recipe.unit_rows else x.double()
    rows, groups = (split == 0) & (labels >= 0), []
    for name, value in learned.items():
        decays = ".0." in name or not recipe.decay_first_only
        groups.append({"params": [value], "weight_decay": recipe.weight_decay * decays})
    optimizer = torch.optim.Adam(groups, recipe.lr)
    for epoch in history:
        logits = dense.network(state, a, x, recipe.layers, masks=list(masks(recipe, epoch.epoch)))
        loss = F.cross_entropy(logits[rows], labels[rows])
        assert_near(torch.tensor(epoch.loss), loss, 1e-4)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert len(history) == 6
