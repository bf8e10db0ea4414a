"""From Python, what the commands do around training and predicting."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import gcnkit
from gcnkit import DataWarning, InputError

QUICK = {"preset": "kipf", "epochs": 2}


@pytest.fixture(autouse=True)
def _example(write):
    gcnkit.example("data")


def read():
    return gcnkit.read("data")


def list_modules_after(code):
    code = f"import gcnkit, json, sys; {code}; print(json.dumps(list(sys.modules)))"
    return json.loads(subprocess.check_output([sys.executable, "-c", code]))


def test_training_starts_without_the_libraries_of_other_jobs():
    heavy = {"scipy.stats", "scipy.optimize", "sklearn", "sqlalchemy"}
    assert not heavy & set(list_modules_after("gcnkit.read, gcnkit.fit"))


def test_fit_saves_and_resumes_and_refuses_before_the_data_is_read():
    model = gcnkit.fit(read, out="model", **QUICK)
    assert model.folder == Path("model") and not Path("model.checkpoint").exists()
    with pytest.raises(InputError, match="Pass overwrite=True to replace it"):
        gcnkit.fit(pytest.fail, out="model", **QUICK)
    again = gcnkit.fit(read(), out="model", resume=True, **QUICK)
    assert again.metrics["history"] == model.metrics["history"]  # With their times.
    assert again.predict().equals(model.predict())


@pytest.mark.parametrize(
    ("train", "keywords"),
    [
        (gcnkit.fit, {"resume": True}),
        (gcnkit.fit, {"overwrite": True}),
        (gcnkit.fit, {"out": "model", "checkpoint": "kept"}),
        (gcnkit.tune, {"minutes": 1, "resume": True}),
        (gcnkit.tune, {"minutes": 1, "out": "model", "study": "kept"}),
    ],
)
def test_a_keyword_that_would_do_nothing_is_refused(train, keywords):
    with pytest.raises(InputError, match="out="):
        train(pytest.fail, **keywords)


def test_predict_writes_a_table_but_never_over_the_models_own(example_model):
    example_model.save("model")
    model = gcnkit.load("model")
    table = model.predict(out="scored.parquet")
    assert pd.read_parquet("scored.parquet")["id"].tolist() == table["id"].tolist()
    with pytest.raises(InputError, match="Pass overwrite=True to replace it, or choose another p"):
        model.embed(out="scored.parquet")
    with pytest.raises(InputError, match="would be lost"):
        model.embed(out="model/predictions.csv", overwrite=True)


def test_inspect_lists_the_questions_that_would_stop_read():
    nodes = pd.read_csv("data/nodes.csv").fillna({"label": "unknown"})
    with pytest.warns(DataWarning, match='na_values="unknown"'):
        facts = gcnkit.inspect(lambda: gcnkit.read(nodes, edges="data/edges.csv"))
    assert any('classes="unknown"' in warning for warning in facts["warnings"])
    assert gcnkit.summarize(facts).startswith("1,000 nodes")


def test_inspecting_imports_no_training():
    modules = list_modules_after("gcnkit.summarize(gcnkit.inspect(gcnkit.read('data')))")
    assert "gcnkit.data.inspection" in modules and "gcnkit.training" not in modules


def test_predicting_builds_no_task_as_it_imports_none(example_model):
    example_model.save("model")
    modules = list_modules_after("gcnkit.load('model').predict()")
    assert "gcnkit.inference" in modules
    training = {f"gcnkit.training.{name}" for name in ("tasks", "strategies", "search", "loop")}
    assert training.isdisjoint(modules)
