"""On many rows, the baseline on the features alone trains in batches."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

import gcnkit
from gcnkit.training.tasks import baselines


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_batches_learn_what_full_steps_do(monkeypatch, form):
    rng, count = np.random.default_rng(0), 3000
    x = rng.normal(size=(count, 6)).astype(np.float32)
    y = (x[:, 0] * x[:, 1] > 0).astype(int)  # No linear model finds that.
    nodes = pd.DataFrame({"id": range(count), "label": y})
    edges = pd.DataFrame(rng.integers(count, size=(count, 2)), columns=["source", "target"])
    graph = gcnkit.read(nodes, edges=edges, features=form(x))
    whole = gcnkit.fit(graph, "kipf", epochs=1).metrics
    monkeypatch.setattr(baselines, "BATCH_SIZE", 200)
    batched = gcnkit.fit(graph, "kipf", epochs=1).metrics
    assert all("batches of 200" in trial["recipe"] for trial in batched["trials"])
    found, wanted = (run["baselines"]["features_only"]["accuracy"] for run in (batched, whole))
    assert found > max(wanted - 0.02, 0.9)
