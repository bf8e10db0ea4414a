import numpy as np
import pandas as pd
import planted
import pytest

import gcnkit
from gcnkit import InputError


@pytest.mark.parametrize("cause", ["flag", "word"])
def test_a_planted_neighbour_and_its_column_come_first(cause):
    """A node is exposed when one of its neighbours is a carrier."""
    nodes, edges = planted.nodes_and_edges(degree=2)
    nodes["carrier"] = planted.noise(nodes, 1) > 1.4
    nodes["label"] = np.where(planted.around(nodes, edges, "carrier") > 0, "exposed", "safe")
    carriers, table, column = set(nodes["id"][nodes["carrier"]]), nodes, "carrier"
    if cause == "word":
        tags = [
            [f"t{k % 41}", f"u{k % 43}"] + ["fever"] * on for k, on in enumerate(nodes["carrier"])
        ]
        table, column = nodes[["id", "label"]].assign(tags=tags), "tags has fever"
    model = gcnkit.fit(gcnkit.read(table, edges=edges))
    sure = model.predict().query("split == 'test' and p_exposed > 0.9")["id"]
    found = [model.explain(node) for node in sure[~sure.isin(carriers)][:10]]
    assert len(found) == 10
    for one in found:
        first = one["neighbours"][0]
        assert first["id"] in carriers and first["hops"] == 1 and first["effect"] > 0
        assert one["columns"][0]["name"] == column


def test_a_planted_column_of_a_quantity_comes_first_with_its_size():
    nodes, edges = planted.nodes_and_edges()
    nodes["label"] = 500 + 30 * nodes["c"] + planted.noise(nodes, 10)
    node = nodes.loc[(nodes["c"] + 1.5).abs().idxmin()]
    found = gcnkit.fit(gcnkit.read(nodes, edges=edges)).explain(node["id"])
    assert (found["columns"][0]["name"], found["confidence"]) == ("c", None)
    assert found["columns"][0]["effect"] == pytest.approx(-45, abs=6)
    assert found["evidence"] == pytest.approx(found["prediction"])


def test_effects_add_up_to_the_log_odds(example_model):
    for _, row in (
        example_model.predict().query("split == 'test' and confidence < 0.99")[:3].iterrows()
    ):
        found = example_model.explain(row["id"], top=10_000)
        parts = found["own_features"], found["neighbours_features"], found["training_labels"]
        assert found["prediction"] == row["prediction"]
        assert 1 / (1 + np.exp(-found["evidence"])) == pytest.approx(row["confidence"], abs=1e-4)
        assert sum(parts) == pytest.approx(found["evidence"] - found["baseline"], abs=0.05)
        assert pd.DataFrame(found["columns"])["effect"].sum() == pytest.approx(sum(parts[:2]))


def test_an_unknown_id_is_refused(example_model):
    with pytest.raises(InputError, match='"nobody" is not an id in the model'):
        example_model.explain("nobody")
