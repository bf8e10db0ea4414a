"""A few new nodes are scored from their surroundings alone."""

from dataclasses import replace

import dense
import numpy as np
import pytest
import torch
from dense import assert_near

import gcnkit
from gcnkit.inference.passes import WholePass
from gcnkit.inference.smoothing import Smoothing
from gcnkit.metrics.calibration import Calibration
from gcnkit.model.model import Model
from gcnkit.training.recipe import ARXIV, PRESETS

OLD, NEW = 600, 4


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("layers", "steps", "density"), [(1, 0, 1), (3, 0, 0.1), (2, 2, 1)])
@pytest.mark.filterwarnings("ignore:.*different weight")
@pytest.mark.parametrize("rewired", [False, True])
def test_they_get_what_a_dense_pass_over_all_gives(
    write, monkeypatch, rewired, directed, layers, steps, density
):
    rng, count = np.random.default_rng(0), OLD + NEW
    x = (rng.normal(size=(count, 9)) * (rng.random((count, 9)) < density)).astype("f4")
    old, y = rng.integers(OLD, size=(2, 650)), rng.integers(3, size=OLD)
    old[1, :60] = old[0, :60]  # Self loops, in every ring.
    new = np.array([[600, 601, 17, 601, 603], [5, 600, 602, 9, 40]])
    new[:, 3] = (5, 9) if rewired else new[:, 3]  # An edge between stored nodes.
    weights = rng.random(650) + 0.1, rng.random(5) + 0.1
    np.savez("old.npz", edges=old, weight=weights[0], x=x[:OLD], y=y)
    np.savez("new.npz", edges=new, weight=weights[1], x=x[OLD:])
    monkeypatch.setitem(PRESETS, "arxiv", ARXIV.replace(hidden=8, skip=True, label_features=True))
    graph = gcnkit.read("old.npz", directed=directed)
    state = gcnkit.fit(graph, "arxiv", layers=layers, epochs=5, normalization="symmetric")._state
    smoothing = Smoothing(0.6, steps) if steps else None
    predictor = state.predictor.with_postprocessing(
        calibration=Calibration(1.5), smoothing=smoothing
    )
    Model(replace(state, predictor=predictor)).save("model")

    monkeypatch.setattr(WholePass, "__init__", None)
    model = gcnkit.load("model")
    scored, vectors = model.predict("new.npz"), model.embed("new.npz")

    a = dense.matrix(torch.tensor(np.hstack([old, new])), torch.tensor(np.hstack(weights)), count)
    a /= predictor.architecture.weight_unit
    a = (
        dense.directions(a, "symmetric")
        if directed
        else dense.normalized(a.maximum(a.T), "symmetric")
    )
    targets = torch.eye(3).double()[np.pad(y, (0, NEW))]
    trained = torch.tensor(np.pad(state.dataset.split == 0, (0, NEW)))
    p, given = (
        dense.exact_state(predictor.network),
        {"hints": dense.label_features(targets, trained)},
    )
    logits = dense.network(p, a, torch.tensor(x).double(), layers, False, **given)
    hidden = dense.network(p, a, torch.tensor(x).double(), max(layers - 1, 1), False, **given)
    if layers > 1:
        hidden = predictor.network.bns[-1].eval()(hidden.float()).relu()
    if steps:
        shares = start = torch.where(trained[:, None], targets, logits.softmax(1))
        both = sum(a) if directed else a
        for _ in range(steps):
            mean = (both @ shares) / both.sum(1, keepdim=True)
            shares = 0.4 * start + 0.6 * torch.where(mean.isnan(), start, mean)
        logits = shares.log()
    assert_near(torch.tensor(scored.filter(like="p_").to_numpy()), (1.5 * logits).softmax(1)[OLD:])
    assert vectors["id"].tolist() == scored["id"].tolist() == list(range(OLD, count))
    assert_near(torch.tensor(vectors.filter(like="dim_").to_numpy()), hidden[OLD:])
