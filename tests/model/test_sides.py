"""Edges between two kinds of thing."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gcnkit
from gcnkit import InputError

SMALL = {"preset": "kipf", "epochs": 3}


def loans(readers=30, books=20, first_book=0):
    rng = np.random.default_rng(0)
    pairs = [(r, first_book + b) for r in range(readers) for b in rng.choice(books, 5, False)]
    return pd.DataFrame(pairs, columns=["reader_id", "bookId"])


def test_overlapping_numbers_of_two_things_are_asked_about():
    with pytest.raises(InputError, match=r"(?s)reader_id.*bookId.*bipartite=True.*bipartite=False"):
        gcnkit.read(edges=loans(), task="link")
    apart = gcnkit.read(edges=loans(), task="link", bipartite=True)
    assert (apart.num_nodes, apart.adjacency.num_edges) == (50, 150)
    assert gcnkit.read(edges=loans(), task="link", bipartite=False).num_nodes == 30
    assert gcnkit.read(edges=loans(first_book=100), task="link").num_nodes == 50


@pytest.mark.parametrize(
    "names",
    [
        ("source", "target"),
        ("user_1", "user_2"),
        ("userA", "userB"),
        ("from_account", "to_account"),
        ("user_id", "friend_id"),
        ("citing", "cited"),
        ("txId1", "txId2"),
        ("u", "v"),
    ],
)
def test_two_names_for_one_thing_raise_no_question(names):
    assert gcnkit.read(edges=loans().set_axis(names, axis=1), task="link").num_nodes == 30


def test_links_come_back_with_their_own_ids(tmp_path):
    edges = loans()
    gcnkit.fit(gcnkit.read(edges=edges, task="link", bipartite=True), **SMALL).save(tmp_path / "m")
    model = gcnkit.load(tmp_path / "m")
    best = model.predict(top=15)
    everything = {(str(r), str(b)) for r in range(30) for b in range(20)}
    known = set(edges.astype(str).itertuples(index=False, name=None))
    assert set(zip(best["source"], best["target"], strict=True)) == everything - known
    assert_frame_equal(model.predict(pairs=best), best, atol=1e-5)
    new = pd.DataFrame({"reader_id": [1, 2], "bookId": 25})
    for_book = model.predict(pd.DataFrame({"bookId": [25]}), new, top=40)
    assert set(for_book["target"]) == {"25"} and len(for_book) == 28


def test_the_other_side_needs_no_rows_and_takes_no_features_or_labels():
    readers = pd.DataFrame({"reader_id": range(30), "age": np.arange(30) % 7, "label": [0, 1] * 15})
    edges = loans().query("reader_id >= 20")  # Only the node table shows the clash.
    with pytest.raises(InputError, match="bipartite=True"):
        gcnkit.read(readers, edges=edges)
    model = gcnkit.fit(gcnkit.read(readers, edges=edges, bipartite=True), **SMALL)
    scored = model.predict()
    assert scored["id"][:30].tolist() == list(map(str, range(30)))
    assert set(scored["id"][30:]) == {f"bookId:{book}" for book in edges["bookId"]}
    assert set(scored["split"][30:]) == {""}
    new = pd.DataFrame({"reader_id": 30, "bookId": [3, 30]})
    assert model.predict(readers[:1].assign(reader_id=30), new)["id"].tolist() == ["30"]


@pytest.mark.parametrize("directed", [False, True])
def test_a_new_edge_may_be_listed_either_way(directed):
    edges = loans(first_book=100).set_axis(["source", "target"], axis=1)
    model = gcnkit.fit(gcnkit.read(edges=edges, task="link", directed=directed), **SMALL)
    nodes = pd.DataFrame({"id": [50, 500]})
    forward = pd.DataFrame({"source": [0, 1, 50], "target": 500})
    backward = forward.rename(columns={"source": "target", "target": "source"})
    best = model.predict(nodes, forward, top=8)
    assert_frame_equal(model.predict(nodes, backward, top=8), best)
    assert ((best["source"] < 100) != (best["target"] < 100)).all()
    with pytest.raises(InputError, match="two nodes of one side"):
        model.predict(edges=pd.DataFrame({"source": [0], "target": [1]}), top=1)
