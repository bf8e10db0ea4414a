"""Labels and features that are given as arrays."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import torch

import gcnkit
from gcnkit import InputError

RING = nx.cycle_graph(6)
ADJACENCY = nx.to_numpy_array(RING)
CLASSES = [0, 0, 1, 2, 1, 2]
X = np.arange(12, dtype=np.float32).reshape(6, 2)


@pytest.mark.parametrize(
    "sources",
    [
        {"data": ADJACENCY},
        {"data": RING},
        {"edges": sp.csr_array(ADJACENCY)},
        {"edges": np.array(RING.edges).T},
        {"data": pd.DataFrame({"id": range(6)}), "edges": nx.to_pandas_edgelist(RING)},
    ],
)
@pytest.mark.parametrize("form", [list, np.array, torch.tensor, pd.Series, np.eye(3).__getitem__])
def test_labels_and_features_follow_the_nodes(sources, form):
    graph = gcnkit.read(**sources, features=X, label=form(CLASSES))
    assert graph.labels.codes.tolist() == CLASSES
    assert graph.features.matrix.tolist() == X.tolist()
    assert graph.adjacency.to_dense().tolist() == ADJACENCY.tolist()


def test_a_file_of_labels_and_blanks(write):
    np.save("y.npy", np.array(["a", "b", "", "a", "b", "a"]))
    for label in "y.npy", ["a", "b", None, "a", "b", "a"]:
        assert gcnkit.read(ADJACENCY, label=label).labels.codes.tolist() == [0, 1, -1, 0, 1, 0]


@pytest.mark.parametrize(
    ("label", "message"),
    [(np.arange(5), "5 labels, but.*6 rows"), (pd.Series(CLASSES)[::-1], "orders may differ")],
)
def test_labels_that_do_not_line_up(label, message):
    with pytest.raises(InputError, match=message):
        gcnkit.read(ADJACENCY, label=label)


def test_the_callers_arrays_may_change_after_reading():
    x, y, signals = X.copy(), np.linspace(0.1, 0.9, 6), np.ones((4, 6, 2), np.float32)
    graph = gcnkit.read(ADJACENCY, features=x, label=y)
    collection = gcnkit.read(signals, edges=ADJACENCY, label=[0, 1, 0, 1])
    for array in x, y, signals:
        array.fill(0)
    assert graph.features.matrix.tolist() == X.tolist()
    assert graph.labels.values.all()
    assert collection.features.matrix.all()
