from dataclasses import replace

import dense
import numpy as np
import pytest
import scipy.sparse as sp
import torch
import torch.nn.functional as F
from dense import assert_near, exact_state

from gcnkit import Adjacency
from gcnkit.data.records.examples import Examples
from gcnkit.data.records.labels import Classes, Flags, Quantities
from gcnkit.kernels import reference
from gcnkit.kernels.activation import Dropout
from gcnkit.objectives import objective_for
from gcnkit.runtime.seeding import seed_weights
from gcnkit.training.loop import TrainState, train
from gcnkit.training.recipe import ARXIV, KIPF
from gcnkit.training.strategies import consistency, full_batch, shards

NODES, WIDTH, CLASSES, SEED = 120, 21, 3, 4
SMALL = ARXIV.replace(hidden=19, epochs=6)
RECIPES = {
    "arxiv": SMALL,
    "kipf": KIPF.replace(epochs=6, weight_decay=0.05),
    "skips, mean": SMALL.replace(skip=True, normalization="mean", weight_decay=0.05),
    "sum": SMALL.replace(normalization="sum", layers=4),
    "directed": SMALL.replace(directed=True, normalization="mean"),
    "directed kipf": KIPF.replace(epochs=6, weight_decay=0.05, directed=True),
    "one layer": SMALL.replace(layers=1, skip=True),
    "hints": SMALL.replace(skip=True, label_features=True, self_loops=False, normalization="mean"),
    "directed hints": SMALL.replace(directed=True, label_features=True, drop_input=True),
    "consistency": KIPF.replace(epochs=6, weight_decay=0.05, consistency=2),
    "consistency, shared first layer": SMALL.replace(batch_norm=False, consistency=2),
}


def masks(recipe, step):
    """Each layer's, with dropout's gain; and that of the hints."""
    keys = np.random.SeedSequence([SEED, step]).generate_state(
        recipe.architecture.layers + 1, np.uint64
    )
    rates = [
        recipe.architecture.dropout * recipe.architecture.drop_input,
        *[recipe.architecture.dropout] * (recipe.architecture.layers - 1),
        0.5,
    ]
    widths = [WIDTH, *[recipe.architecture.hidden] * (recipe.architecture.layers - 1), 1]
    for key, rate, width in zip(torch.from_numpy(keys.view(np.int64)), rates, widths, strict=True):
        places = torch.arange(NODES)[:, None], torch.arange(width)
        yield reference.keep_mask(Dropout(rate, key), *places) / (1 - rate)


def classes(split):
    codes = torch.randint(-1, CLASSES, (NODES,))
    targets = F.one_hot(codes.clamp(min=0)).double().masked_fill(codes[:, None] < 0, torch.nan)
    return Classes(codes.numpy(), list("abc")), targets, F.cross_entropy


def quantities(split):
    values = (1e6 + 50 * torch.randn(NODES).double()).masked_fill(
        torch.rand(NODES) < 0.2, torch.nan
    )
    seen = values[(split == 0) & ~values.isnan()]
    targets = (values[:, None] - seen.mean()) / seen.std(correction=0)
    return Quantities(values.numpy(), ["a"]), targets, F.mse_loss


def flags(split):
    values = torch.randint(-1, 2, (NODES, CLASSES), dtype=torch.int8)
    targets = values.double().masked_fill(values < 0, torch.nan)

    def loss(logits, truth):
        return F.binary_cross_entropy_with_logits(logits[truth >= 0], truth[truth >= 0])

    return Flags(values.numpy(), list("abc")), targets, loss


@pytest.mark.parametrize(
    ("name", "kind"),
    [(n, classes) for n in RECIPES]
    + [(n, k) for n in ("arxiv", "hints") for k in (quantities, flags)],
)
@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("reorder", [False, True])
def test_every_shortcut_leaves_the_loss_curve_as_it_is(monkeypatch, name, kind, form, reorder):
    monkeypatch.setattr(shards, "CACHED_FLOATS", 0 if reorder else 2**60)
    monkeypatch.setattr(consistency, "RAMP", 4)
    recipe, (ends, weight) = RECIPES[name], dense.random_edges(NODES, 500)
    x = torch.randn(NODES, WIDTH) * (torch.rand(NODES, WIDTH) < 0.5)
    labels, targets, criterion = kind(split := torch.randint(3, (NODES,)))
    with seed_weights(SEED):
        network = recipe.architecture.build_network(WIDTH, targets.shape[1])
    state = exact_state(network)
    learned = {name: state[name] for name, _ in network.named_parameters()}

    adjacency = Adjacency.from_edges(*ends, NODES, weight, directed=True)
    objective = objective_for(Examples.of_each(NODES, label=labels, split=split.numpy()))
    train_state = TrainState()
    for stop in 3, 6:  # Stopping and going on changes nothing either.
        shard = shards.Shard.whole(recipe.architecture, adjacency, form(x.numpy()), objective)
        strategy = full_batch.FullBatch(network, recipe, shard, SEED)
        train(
            network,
            replace(recipe.optimization, epochs=stop),
            strategy,
            train_state,
            lambda epoch: None,
        )

    a, how = dense.matrix(ends, weight, NODES), recipe.architecture.normalization
    a = (
        dense.directions(a, how)
        if recipe.architecture.directed
        else dense.normalized(a, how, recipe.architecture.self_loops)
    )
    x = F.normalize(x.double(), p=1) if recipe.architecture.unit_rows else x.double()
    trained, groups = (split == 0) & ~targets.isnan().all(1), []
    for name, value in learned.items():
        decays = ".0." in name or not recipe.optimization.decay_first_only
        groups.append(
            {"params": [value], "weight_decay": recipe.optimization.weight_decay * decays}
        )
    optimizer = torch.optim.Adam(groups, recipe.optimization.lr)
    for epoch in train_state.history:
        *dropped, shown = masks(recipe, epoch.epoch)
        hints = (
            dense.label_features(targets, trained) * shown
            if recipe.architecture.label_features
            else None
        )
        rows = trained & (shown[:, 0] == 0) if recipe.architecture.label_features else trained
        logits = dense.network(state, a, x, recipe.architecture.layers, masks=dropped, hints=hints)
        loss = criterion(logits[rows], targets[rows])
        if recipe.optimization.consistency:
            surer = (4 * dense.network(state, a, x, recipe.architecture.layers)).softmax(1).detach()
            gaps = (logits.softmax(1) - surer).square().sum(1)
            loss = loss + recipe.optimization.consistency * min(epoch.epoch / 4, 1) * gaps.mean()
        assert_near(torch.tensor(epoch.loss), loss, 1e-4)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert len(train_state.history) == 6
