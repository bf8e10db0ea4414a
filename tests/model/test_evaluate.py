import numpy as np
import pandas as pd
import pytest

import gcnkit
from gcnkit import DataWarning, InputError

LINKS = pd.DataFrame({"source": [f"new{k}" for k in range(40)], "target": "p0001"})


@pytest.fixture
def new_nodes(tables):
    return tables[0][:40].assign(id=LINKS["source"])


def test_without_nodes_the_scores_are_those_of_training(example_model):
    found, metrics = example_model.evaluate(), example_model.metrics
    assert found["accuracy"] == metrics["test"]["accuracy"] and found["valid"] == metrics["valid"]
    assert found["interval"] == metrics["held_out"]["interval"]


def test_new_nodes_are_scored_where_they_have_labels(example_model, new_nodes):
    known = new_nodes["label"] != ""
    right = example_model.predict(new_nodes, LINKS)["prediction"] == new_nodes["label"]
    found = example_model.evaluate(new_nodes, LINKS)
    assert (found["rows"], found["accuracy"]) == (known.sum(), right[known].mean())
    respelled = new_nodes.assign(topic=new_nodes["label"].str.upper()).drop(columns="label")
    assert example_model.evaluate(respelled, LINKS, label="topic") == found
    with pytest.raises(InputError, match='no column "label"'):
        example_model.evaluate(respelled, LINKS)
    with pytest.raises(InputError, match="no labelled row"):
        example_model.evaluate(new_nodes.assign(label=""), LINKS)


def test_an_unseen_class_counts_as_a_mistake(example_model, new_nodes):
    with pytest.warns(DataWarning, match='no class "art". Such rows, 40 in all'):
        found = example_model.evaluate(new_nodes.assign(label="art"), LINKS)
    assert (found["accuracy"], found["recall"]) == (0, {"art": 0})


def test_labels_that_arrive_later_score_stored_nodes(example_model, tables):
    scored = example_model.predict()[::-1].assign(label="physics")
    later = scored[scored["split"] == ""]
    found = example_model.evaluate(later[["id", "label"]])
    assert found["accuracy"] == (later["prediction"] == "physics").mean()


def test_rows_that_the_model_was_fitted_to_are_left_out_and_counted(example_model, tables):
    found = example_model.evaluate(tables[0])
    assert found["left_out"] == 1434
    assert found["accuracy"] == example_model.metrics["test"]["accuracy"]
    with pytest.raises(InputError, match="fitted to all of these rows"):
        example_model.evaluate(tables[0][example_model.predict()["split"] == "train"])


@pytest.mark.parametrize("sparse", [False, True])
def test_changed_columns_of_stored_nodes_are_used(sparse):
    rng = np.random.default_rng(0)
    nodes = pd.DataFrame({"id": range(400), "spend": rng.normal(size=400)})
    nodes["town"] = [f"t{k}" for k in rng.integers(40 if sparse else 2, size=400)]
    nodes["label"] = nodes["spend"] + rng.normal(0, 0.3, 400) > 0
    loops = pd.DataFrame({"source": [0], "target": [1]})
    model = gcnkit.fit(gcnkit.read(nodes, edges=loops), "arxiv", layers=1, epochs=60, lr=0.1)
    later = nodes.assign(spend=-nodes["spend"], label=~nodes["label"])
    assert model.evaluate(later)["accuracy"] > 0.8
    assert model.evaluate(later.drop(columns="town")) == model.evaluate(later)
    assert model.evaluate(later[["id", "label"]])["accuracy"] < 0.2


@pytest.mark.parametrize("task", ["classify", "regress", "multilabel"])
def test_each_task_is_saved_loaded_and_evaluated_on_arrays(write, task):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(330, 3))
    y = {"classify": x.argmax(1), "regress": x.sum(1), "multilabel": x > 0}[task]
    np.savez("old.npz", edges=rng.integers(300, size=(2, 300)), x=x[:300], y=y[:300])
    np.savez("new.npz", edges=[range(300, 330), range(30)], x=x[300:], y=y[300:])
    (model := gcnkit.fit(gcnkit.read("old.npz"), epochs=60)).save("model")
    loaded = gcnkit.load("model")
    pd.testing.assert_frame_equal(loaded.predict(), model.predict(), check_exact=True)
    assert loaded.explain(7) == model.explain("7")
    assert loaded.evaluate("new.npz")["r2" if task == "regress" else "accuracy"] > 0.75
