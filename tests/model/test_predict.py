import dense
import numpy as np
import pandas as pd
import pytest
import torch
from pandas.testing import assert_frame_equal

import gcnkit
from gcnkit import DataWarning, InputError

LINKS = pd.DataFrame({"source": ["a", "p0003", "a"], "target": ["p0001", "b", "b"]})


@pytest.fixture
def new_nodes(tables):
    return tables[0][:2].drop(columns="label").assign(id=["a", "b"])


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.filterwarnings("ignore:.*different weight")
def test_new_nodes_score_as_in_one_dense_pass_over_the_joined_graph(write, directed):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(60, 5)).astype("f4"), rng.integers(3, size=50)
    (old, old_weight), (new, new_weight) = (
        dense.random_edges(50, 200),
        dense.random_edges(61, 199, 1),
    )
    np.savez("old.npz", edges=old, weight=old_weight, x=x[:50], y=y)
    np.savez("new.npz", edges=new, weight=new_weight, x=x[50:])
    gcnkit.fit(gcnkit.read("old.npz", directed=directed), "arxiv", epochs=5).save("model")
    model = gcnkit.load("model")
    scored = model.predict("new.npz")

    stored, added = dense.matrix(old, old_weight, 60), dense.matrix(new, new_weight, 60)
    if not directed:
        stored, added = stored.maximum(stored.T), added.maximum(added.T)
    a = torch.where(added > 0, added, stored) / stored[stored > 0].quantile(0.5)
    a = dense.directions(a) if directed else dense.normalized(a, "symmetric")
    predictor = model._state.predictor
    logits = dense.network(
        dense.exact_state(predictor.network), a, torch.tensor(x).double(), 3, False
    )
    expected = (logits * predictor.postprocessing.calibration.scale).softmax(1)
    assert scored["id"].tolist() == list(range(50, 60))
    dense.assert_near(torch.tensor(scored.filter(like="p_").to_numpy()), expected[50:])

    table = pd.DataFrame(x[50:]).assign(id=range(50, 60))
    links = pd.DataFrame({"from": new[0], "to": new[1], "weight": new_weight})
    assert_frame_equal(model.predict(table, links), scored)
    with pytest.raises(InputError, match='no column "weight"'):
        model.predict(table, links.drop(columns="weight"))
    with pytest.raises(InputError, match="4 columns beside the id"):
        model.predict(table.drop(columns=2), links)


def test_new_rows_are_encoded_as_the_stored_ones_were(tables):
    nodes, edges = tables
    nodes["split"] = np.resize(["train", "valid"], len(nodes))
    nodes.loc[1990:, ["label", "split"]] = ""
    touching = edges.isin(nodes["id"][1990:].tolist()).any(axis=1)
    whole = gcnkit.fit(gcnkit.read(nodes, edges=edges), epochs=1, lr=0.0, preset="kipf")
    part = gcnkit.fit(gcnkit.read(nodes[:1990], edges=edges[~touching]), "kipf", epochs=1, lr=0.0)
    expected = whole.embed()[1990:].reset_index(drop=True)
    assert_frame_equal(part.embed(nodes[1990:], edges[touching]), expected)


def test_columns_may_come_in_any_order_and_case(example_model, new_nodes):
    shuffled = new_nodes.iloc[:, ::-1].rename(columns=str.upper).assign(extra=1)
    assert_frame_equal(
        example_model.predict(shuffled, LINKS), example_model.predict(new_nodes, LINKS)
    )


def test_an_unseen_category_counts_as_a_blank(example_model, new_nodes):
    with pytest.warns(DataWarning, match='row 1: the model doesn\'t know the "venue" "blog"'):
        unseen = example_model.predict(new_nodes.assign(venue="blog"), LINKS)
    assert_frame_equal(unseen, example_model.predict(new_nodes.assign(venue=""), LINKS))


def test_boolean_labels_come_back_as_booleans(tables, tmp_path):
    nodes = tables[0].assign(label=tables[0]["label"] == "physics")
    gcnkit.fit(gcnkit.read(nodes, edges=tables[1]), epochs=20).save(tmp_path)
    scored = gcnkit.load(tmp_path).predict()
    is_right = scored["prediction"] == nodes["label"]
    assert scored["prediction"].dtype == bool
    assert is_right[scored["split"] == "test"].mean() > 0.88  # Always False scores 0.77.


def test_edges_alone_rescore_the_stored_nodes_and_change_no_model(example_model, tables):
    before = example_model.predict()
    assert_frame_equal(example_model.predict(edges=tables[1][:50]), before)
    after = example_model.predict(edges=pd.DataFrame({"source": ["p0000"], "target": ["p0001"]}))
    assert after["id"].equals(before["id"])
    assert after["confidence"][1] != before["confidence"][1]
    assert_frame_equal(example_model.predict(), before)


def test_unknown_ends_can_be_added_as_nodes(example_model, new_nodes):
    scored = example_model.predict(new_nodes[:1], LINKS, unknown_nodes="add")
    assert scored["id"].tolist() == ["a", "b"]


def test_new_nodes_without_edges_get_a_warning(example_model, new_nodes):
    with pytest.warns(DataWarning, match="2 of the new nodes have no edges"):
        example_model.predict(new_nodes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="pages"), 'no column "pages"'),
        (lambda t: t.drop(columns="id"), 'no column "id"'),
        (lambda t: t.assign(id=["a", "p0007"]), 'row 2: the id "p0007" is in the model already'),
        (lambda t: t.assign(pages=["3", "many"]), 'row 2: "pages" holds numbers.*"many"'),
        (lambda t: t[:1], 'row 2: target "b" is not an id in the node table or the model'),
    ],
)
def test_bad_new_nodes_are_refused(example_model, new_nodes, change, message):
    with pytest.raises(InputError, match=message):
        example_model.predict(change(new_nodes), LINKS)
