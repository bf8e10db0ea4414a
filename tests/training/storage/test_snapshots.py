"""Checkpoints and studies, damaged and whole.

``saved/1`` was written by gcnkit 0.1.0, whose format has no checksum, and is never made again.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors
import safetensors.torch
import torch
from pandas.testing import assert_frame_equal

import gcnkit
from gcnkit import InputError
from gcnkit.model.storage.folder import read_folder
from gcnkit.training import recipe
from gcnkit.training.storage import checkpoints

SAVED = Path(__file__).with_name("saved") / "1"
SMALL = {"preset": "arxiv", "layers": 2, "hidden": 4, "epochs": 9, "device": "cpu"}
SEARCH = {"minutes": 0.01, "layers": 2, "hidden": 4, "epochs": 9, "lr": 0.1, "device": "cpu"}


def read_graph(kind="nodes", test_label=None):
    ids = np.arange(96)
    nodes = pd.DataFrame({"id": ids, "a": (ids % 3 + ids % 5) / 4, "b": (ids * 7 % 11) / 8})
    edges = pd.DataFrame({"source": ids, "target": (ids + 3) % 96})
    rows = ids // 4 if kind == "graphs" else ids
    nodes["split"] = np.array(["train", "train", "valid", "test"])[rows % 4]
    nodes["label"] = np.array(list("xyz"))[rows % 3]
    if test_label:
        nodes.loc[nodes["split"] == "test", "label"] = test_label
    if kind == "nodes":
        return gcnkit.read(nodes, edges=edges)
    edges = edges.assign(target=ids ^ 1, graph=rows)
    return gcnkit.read(nodes.assign(graph=rows), edges=edges, graph="graph")


@pytest.fixture(autouse=True)
def epochs(write, monkeypatch):
    """Those that are run."""
    run, rate = [], recipe.Optimization.lr_at
    monkeypatch.setattr(
        recipe.Optimization, "lr_at", lambda recipe, epoch: run.append(epoch) or rate(recipe, epoch)
    )
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    monkeypatch.setattr(checkpoints, "PATIENCE", 0)
    shutil.copytree(SAVED, "old")
    return run


def rewrite(path, change):
    with safetensors.safe_open(path, "pt") as file:
        [(key, text)] = file.metadata().items()
    facts, tensors = json.loads(text), safetensors.torch.load(Path(path).read_bytes())
    change(facts, tensors)
    Path(path).write_bytes(safetensors.torch.save(tensors, {key: json.dumps(facts)}))


def negating(prefix):
    def negate(facts, tensors):
        names = [n for n in tensors if n.startswith(prefix) and tensors[n].ndim == 2]
        assert names
        tensors[names[-1]] = -tensors[names[-1]]

    return negate


@pytest.mark.parametrize("kind", ["nodes", "graphs"])
def test_a_checkpoint_without_a_checksum_resumes(epochs, kind):
    resumed = gcnkit.fit(read_graph(kind), checkpoint=f"old/{kind}", **SMALL)
    assert epochs[0] == 7
    unbroken = gcnkit.fit(read_graph(kind), **SMALL)
    assert_frame_equal(resumed.predict(), unbroken.predict(), atol=1e-2)


@pytest.mark.parametrize("part", ["best/", "last/", "1/"])
def test_damage_is_found_without_a_checksum(part):
    rewrite("old/nodes/trial-1.safetensors", negating(part))
    with pytest.raises(InputError, match="is damaged"):
        gcnkit.fit(read_graph(), checkpoint="old/nodes", **SMALL)


def test_other_test_labels_are_found_without_a_digest():
    with pytest.raises(InputError, match="data has changed"):
        gcnkit.fit(read_graph(test_label="x"), checkpoint="old/nodes", **SMALL)


@pytest.mark.parametrize(
    ("added", "message"),
    [
        ({"heads": 4}, 'newer gcnkit: this one doesn\'t know "heads"'),
        ({"layer": "mine"}, 'needs the convolution "mine", which is not registered'),
    ],
)
def test_what_this_gcnkit_lacks_is_no_damage(added, message):
    rewrite("old/nodes/trial-1.safetensors", lambda facts, _: facts["recipe"].update(added))
    with pytest.raises(InputError, match=message):
        gcnkit.fit(read_graph(), checkpoint="old/nodes", **SMALL)


def test_a_study_without_a_checksum_resumes_unless_it_is_damaged(caplog):
    shutil.copy("old/study", "damaged")
    with caplog.at_level("INFO", "gcnkit"):
        gcnkit.tune(read_graph(), study="old/study", **SEARCH)
    assert "Resuming" in caplog.text
    rewrite("damaged", negating(""))
    with pytest.raises(InputError, match="is damaged"):
        gcnkit.tune(read_graph(), study="damaged", **SEARCH)


@pytest.mark.parametrize("kind", ["checkpoint", "study"])
def test_the_checksum_covers_the_last_bit_and_the_facts(kind):
    def run():
        if kind == "study":
            return gcnkit.tune(read_graph(), study="kept", **SEARCH)
        return gcnkit.fit(read_graph(), checkpoint="kept", **SMALL)

    run()
    file = Path("kept" if kind == "study" else "kept/trial-1.safetensors")
    whole = file.read_bytes()
    file.write_bytes(whole[:-4] + bytes([whole[-4] ^ 1]) + whole[-3:])
    with pytest.raises(InputError, match="checksum doesn't match"):
        run()
    for changed, message in (
        ({"best_epoch": 0}, "checksum doesn't match"),
        ({"version": 1}, "checksum doesn't match"),
        ({"version": 3}, "newer gcnkit"),
    ):
        file.write_bytes(whole)
        rewrite(file, lambda facts, tensors, changed=changed: facts.update(changed))
        with pytest.raises(InputError, match=message):
            run()


def test_a_finished_fit_yields_its_folder_and_a_save_removes_it(epochs):
    graph = read_graph()
    first = gcnkit.fit(graph, seed=0, checkpoint="kept", **SMALL)
    second = gcnkit.fit(graph, seed=1, checkpoint="kept", **SMALL)
    assert_frame_equal(second.predict(), gcnkit.fit(graph, seed=1, **SMALL).predict())
    first.save("first")
    epochs.clear()
    gcnkit.fit(graph, seed=1, checkpoint="kept", **SMALL)
    assert not epochs
    second.save("second")
    assert not Path("kept").exists()


def test_an_unfinished_fit_keeps_its_folder_and_names_a_remedy_that_python_has():
    with pytest.raises(InputError, match="Remove that folder") as raised:
        gcnkit.fit(read_graph(), seed=1, checkpoint="old/nodes", **SMALL)
    assert "overwrite" not in str(raised.value)
    assert Path("old/nodes/trial-1.safetensors").exists()


def test_a_finished_model_without_a_digest_is_compared_with_the_data():
    state = read_folder(Path("old/model"), torch.device("cpu"))
    assert gcnkit.fit(read_graph(), out="old/model", resume=True, **SMALL).metrics == state.metrics
    with pytest.raises(InputError, match="data has changed"):
        gcnkit.fit(read_graph(test_label="x"), out="old/model", resume=True, **SMALL)
