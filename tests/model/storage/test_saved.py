"""Models that were saved in each released format still load, and give the same answers.

The folders under ``saved`` are never made again. For a new format, run this file as a program.
"""

from pathlib import Path

import databases
import members
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gcnkit
from gcnkit.model.storage.manifest import FORMAT_VERSION, read_manifest

SAVED = Path(__file__).with_name("saved")
COLLECTIONS = {"graph": members.rings_and_chains, "signal": members.signals, "clip": members.clips}
OPTIONS = {
    "classify": {"label": "kind"},
    "regress": {"label": "size", "task": "regress", "directed": True, "ignore": "day"},
    "multilabel": {"label": ["a", "b"], "weight": "strength"},
    "link": {"task": "link"},
    "graph": {"graph": "graph"},
    "signal": {"graph": "graph"},
    "clip": {"graph": "graph", "time": "frame"},
    "database": {"future": "any:orders", "horizon": "30d"},
}


def tables(name, count, first=0):
    if name in COLLECTIONS:
        nodes, edges = COLLECTIONS[name](count, first)
        return nodes, edges if name == "graph" or not first else None
    rng, ids = np.random.default_rng(first), np.arange(first, first + count)
    nodes = pd.DataFrame({"id": ids, "size": rng.normal(size=count), "kind": ids % 3})
    nodes["colour"] = rng.choice(["red", "green"], count)
    nodes["day"] = (np.datetime64("2020-01-01") + rng.integers(900, size=count)).astype(str)
    nodes["text"] = [" ".join(rng.choice(["ab", "cd", "ef", "gh"], 5)) for _ in ids]
    nodes["a"], nodes["b"] = rng.integers(2, size=(2, count))
    edges = pd.DataFrame({"source": ids, "target": (ids + 1 + ids % 4) % 30})
    return nodes, edges.assign(strength=1 + ids % 2) if name == "multilabel" else edges


def read_example(name):
    if name == "database":
        return databases.read(databases.make_tables(0, 9), **OPTIONS[name])
    nodes, edges = tables(name, 12 if name in COLLECTIONS else 30)
    return gcnkit.read(nodes, edges=edges, **OPTIONS[name])


def predictions(model, name, folder):
    if name == "database":
        return model.predict(at="2024-05-05")
    new = [pd.read_csv(path) for path in sorted(folder.glob("new_*.csv"), reverse=True)]
    return model.predict(*new, top=1 if name == "link" else None)


@pytest.mark.parametrize("folder", sorted(SAVED.glob("*/*")), ids=lambda path: path.name)
def test_a_saved_model_answers_as_it_did(folder):
    model, kinds = gcnkit.load(folder), {"prediction": str, "split": str}
    found = {"predictions": model.predict(), "scored": predictions(model, folder.name, folder)}
    for name, frame in found.items():
        wanted = pd.read_csv(folder / f"{name}.csv", keep_default_na=False, dtype=kinds)
        numbers = list(frame.select_dtypes(float).dropna(axis=1))
        assert_frame_equal(
            frame[numbers], wanted[numbers].astype(float), check_dtype=False, atol=1e-4
        )
        assert frame.iloc[:, 0].tolist() == wanted.iloc[:, 0].tolist()


@pytest.mark.parametrize("folder", sorted(SAVED.glob("1/*")), ids=lambda path: path.name)
def test_an_old_model_that_is_saved_again_keeps_its_answers(folder, tmp_path):
    old = gcnkit.load(folder)
    old.save(tmp_path / "again")
    assert read_manifest(tmp_path / "again", [])["format_version"] == FORMAT_VERSION
    new = gcnkit.load(tmp_path / "again")
    assert_frame_equal(new.predict(), old.predict(), check_exact=True)
    scored = [predictions(model, folder.name, folder) for model in (new, old)]
    assert_frame_equal(*scored, check_exact=True)


@pytest.mark.parametrize("name", OPTIONS)
def test_a_manifest_is_written_as_the_current_format_has_it(name, tmp_path):
    folder = SAVED / str(FORMAT_VERSION) / name
    gcnkit.load(folder).save(tmp_path / "again")
    written = read_manifest(tmp_path / "again", [])
    assert written == read_manifest(folder, []) | {"gcnkit_version": gcnkit.__version__}


def test_the_current_format_has_a_model_of_each_task():
    assert {path.name for path in (SAVED / str(FORMAT_VERSION)).iterdir()} == set(OPTIONS)


if __name__ == "__main__":
    for name in OPTIONS:
        model = gcnkit.fit(read_example(name), layers=2, hidden=4, epochs=3)
        model.save(folder := SAVED / str(FORMAT_VERSION) / name)
        (folder / "report.html").unlink()
        for part, table in zip(("nodes", "edges"), tables(name, 2, 100), strict=True):
            if table is not None and name != "database":
                table.to_csv(folder / f"new_{part}.csv", index=False)
        predictions(model, name, folder).to_csv(folder / "scored.csv", index=False)
