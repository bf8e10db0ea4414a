import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from pandas.testing import assert_frame_equal

import gcnkit
from gcnkit import DataWarning, InputError

rng = np.random.default_rng(0)
IDS, LABELS = [f"n{k}" for k in rng.permutation(120)], np.arange(120) % 3
NODES = pd.DataFrame({"id": IDS, "label": LABELS, "size": rng.normal(size=120)})
EDGES = pd.DataFrame({"source": IDS[3:], "target": IDS[:-3]})
X = (rng.random((120, 20)) < 0.1).astype("f4")
TOKENS = {key: np.flatnonzero(row).tolist() for key, row in sorted(zip(IDS, X, strict=True))}


def save(kind, rows):
    if kind == "json":
        Path("x.json").write_text(json.dumps(TOKENS))
    elif kind == "npz":
        sp.save_npz("x.npz", sp.csr_array(X[rows]))
    else:
        np.save("x.npy", X[rows])
    return f"x.{kind}"


@pytest.mark.parametrize("kind", ["npy", "npz", "json"])
def test_features_reach_their_nodes_in_training_and_in_prediction(write, kind):
    graph = gcnkit.read(NODES[:100], edges=EDGES[:97], features=save(kind, slice(100)))
    gcnkit.fit(graph, "kipf", epochs=3).save("model")
    model = gcnkit.load("model")
    stored = sp.csr_array(model._state.dataset.feature_matrix).toarray()[:, 1:]
    assert sorted(stored.T.tolist()) == sorted(X[:100].T.tolist())

    # Twins of stored nodes, with twins of their edges, get their scores.
    twins, links = NODES[:100].assign(id=NODES["id"] + "t"), EDGES[:97] + "t"
    tokens = {f"{key}t": value for key, value in TOKENS.items()}
    scored = model.predict(twins, links, features=tokens if kind == "json" else f"x.{kind}")
    assert_frame_equal(scored.filter(like="p_"), model.predict().filter(like="p_"), atol=1e-6)
    with pytest.raises(InputError, match="features="):
        model.predict(twins, links)


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (X[:50], "has 50 rows, but there are 120 nodes"),
        (np.where(X, np.nan, 0), "is nan"),
        (sp.csr_matrix(X) * np.inf, "is inf"),
        ({"other": [1]}, "none of the ids"),
        ({"n1": {"a": 1}}, '"n1" is not a list of tokens'),
        (NODES, "Columns go in the node table"),
    ],
)
def test_bad_features(features, message):
    with pytest.raises(InputError, match=message):
        gcnkit.read(NODES, edges=EDGES, features=features)


def test_nodes_without_tokens_get_a_warning():
    with pytest.warns(DataWarning, match="no tokens for 119 of the nodes"):
        gcnkit.read(NODES, edges=EDGES, features={"n1": ["a"]})


def test_a_matrix_needs_an_order():
    with pytest.raises(InputError, match="in no order"):
        gcnkit.read(edges=EDGES, features=X)
