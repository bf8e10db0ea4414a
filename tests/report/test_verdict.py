"""A baseline that clearly beats the model is said to, whatever else the verdict says."""

import numpy as np
import pandas as pd
import pytest

import gcnkit
from gcnkit.report.verdict import _comparisons

WIN, TIE, LOSS = [0.1, 0.2], [-0.1, 0.1], [-0.2, -0.1]
DEFEAT = "The model is worse than label propagation"


def compare(uses_edges=True, **gains):
    gains = {name: gain for name, gain in gains.items() if gain}
    baselines = {name: {"accuracy": 0.5} for name in gains}
    held = {"gain": gains, "score": "accuracy", "unit": "node"}
    metrics = {"held_out": held, "baselines": baselines}
    return " ".join(_comparisons(metrics, "accuracy", uses_edges))


@pytest.mark.parametrize("uses_edges", [True, False])
@pytest.mark.parametrize("trees", [WIN, LOSS, None])
@pytest.mark.parametrize("majority", [WIN, TIE, LOSS])
def test_a_clear_loss_is_called_one_and_nothing_else_is(majority, trees, uses_edges):
    for spread in (WIN, TIE, LOSS):
        said = compare(uses_edges, majority=majority, trees=trees, label_propagation=spread)
        assert (DEFEAT in said) == (spread is LOSS)
        assert ("worse than the majority" in said) == (majority is LOSS)
        if spread is LOSS:
            assert "nothing clear" not in said and "nor do the features" not in said


def test_a_tie_with_label_propagation_is_said():
    assert "adds nothing clear" in compare(majority=WIN, trees=WIN, label_propagation=TIE)


def test_a_network_that_has_hardly_trained_loses_to_label_propagation():
    rng = np.random.default_rng(0)
    ids = np.arange(1000)
    nodes = pd.DataFrame({"id": ids, "noise": rng.normal(size=1000), "label": ids % 2 == 0})
    source = rng.integers(1000, size=4000)
    target = 2 * rng.integers(500, size=4000) + source % 2
    graph = gcnkit.read(nodes, edges=pd.DataFrame({"source": source, "target": target}))
    metrics = gcnkit.fit(graph, preset="arxiv", hidden=8, epochs=2).metrics
    assert metrics["baselines"]["label_propagation"]["accuracy"] > metrics["test"]["accuracy"] + 0.2
    assert DEFEAT in " ".join(metrics["verdict"])
