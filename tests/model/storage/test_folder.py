import errno
import json
import os
import re
import sys
import tempfile
from contextlib import contextmanager
from functools import reduce
from operator import getitem
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import gcnkit
from gcnkit import DataWarning, GcnkitError, InputError, atomic
from gcnkit.model.answering.output import write_table
from gcnkit.model.storage import folder, manifest, saving

FILES = {*folder.NEEDED, "manifest.json", "predictions.csv", "report.html"}


@pytest.fixture(autouse=True)
def spare(tmp_path_factory, monkeypatch):
    """Where a model goes that can't be saved."""
    place = tmp_path_factory.mktemp("spare")
    monkeypatch.setattr(tempfile, "tempdir", str(place))
    return place


@pytest.fixture
def saved(example_model, tmp_path):
    example_model.save(tmp_path / "model")
    return tmp_path / "model"


def raising(error):
    def fail(*arguments):
        raise error

    return fail


def contents(path):
    return {file: file.is_file() and file.read_bytes() for file in path.rglob("*")}


def test_a_loaded_model_is_the_saved_one(example_model, saved):
    assert {file.name for file in saved.iterdir()} == FILES
    assert len({file.stat().st_mode for file in saved.iterdir()}) == 1
    (saved / "predictions.csv").unlink()
    loaded = gcnkit.load(saved)
    assert loaded.metrics == example_model.metrics
    assert_frame_equal(loaded.predict(), example_model.predict(), check_exact=True)


def test_a_model_is_replaced_only_on_request_and_other_files_stay(example_model, saved):
    (saved / "notes.txt").write_text("mine")
    (saved / "metrics.json").write_text("broken")
    with pytest.raises(InputError, match="overwrite=True"):
        example_model.save(saved)
    example_model.save(saved, overwrite=True)
    assert gcnkit.load(saved).metrics == example_model.metrics
    assert (saved / "notes.txt").read_text() == "mine"
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize("target", ["app", "app/manifest.json"])
def test_overwrite_replaces_nothing_but_a_model(example_model, tmp_path, target):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/manifest.json").write_text('{"name": "my app"}')
    before = contents(tmp_path)
    with pytest.raises(InputError, match="not a gcnkit model"):
        example_model.save(tmp_path / target, overwrite=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("step", ["write", "flush", "rename"])
def test_a_failed_save_leaves_the_old_model_and_keeps_the_new(
    example_model, saved, spare, monkeypatch, step
):
    owner, name = {
        "write": (folder, "_write_arrays"),
        "flush": (atomic, "_flush"),
        "rename": (Path, "rename"),
    }[step]
    before, work = contents(saved.parent), getattr(owner, name)

    def fail_here(path, *arguments):
        if path.is_relative_to(saved.parent):
            raise OSError(errno.ENOSPC, "No space left on device")
        return work(path, *arguments)

    monkeypatch.setattr(owner, name, fail_here)
    with pytest.raises(GcnkitError, match="No space left") as raised:
        example_model.save(saved, overwrite=True)
    assert contents(saved.parent) == before
    [copy] = spare.iterdir()
    assert f"kept in {copy}" in str(raised.value)
    assert gcnkit.load(copy).metrics == example_model.metrics


@pytest.mark.skipif(sys.platform != "linux", reason="It needs /dev/full")
def test_a_disk_that_fills_within_the_features_is_called_full():
    with pytest.raises(OSError, match="No space left"):
        folder._write_matrix(Path("/dev/full"), np.zeros((1000, 100)))


def test_the_model_is_kept_even_if_its_predictions_are_what_fails(
    example_model, tmp_path, spare, monkeypatch
):
    monkeypatch.setattr(gcnkit.Model, "predict", raising(MemoryError()))
    with pytest.raises(GcnkitError, match=r"(?s)not enough memory.*kept in"):
        example_model.save(tmp_path / "model")
    assert gcnkit.load(next(spare.iterdir())).metrics == example_model.metrics


def test_the_model_is_saved_before_a_picture_can_end_the_process(example_model, saved, monkeypatch):
    (saved / "metrics.json").write_text("the old model's")
    monkeypatch.setattr(saving, "embedding_map", raising(SystemExit()))
    with pytest.raises(SystemExit):
        example_model.save(saved, overwrite=True)
    assert gcnkit.load(saved).metrics == example_model.metrics
    assert not (saved / "report.html").exists()


def test_a_failed_picture_costs_only_the_report(example_model, tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "embedding_map", raising(RuntimeError("no fonts")))
    with pytest.warns(DataWarning, match="without its report.*no fonts"):
        example_model.save(tmp_path / "model")
    assert {file.name for file in (tmp_path / "model").iterdir()} == FILES - {"report.html"}


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems' names are always Unicode")
def test_a_path_need_not_be_utf_8(example_model, tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9") / "model"
    example_model.save(path)
    assert_frame_equal(gcnkit.load(path).predict(), example_model.predict(), check_exact=True)


@contextmanager
def editing(saved, *path):
    """The object at ``path`` in the manifest, which gets good checksums afterwards."""
    content = manifest.read_manifest(saved, [])
    yield reduce(getitem, path, content)
    manifest.write_manifest(saved, content, folder.NEEDED)


FIRST_COLUMN = "features", "columns", 0


@pytest.mark.parametrize(
    "path", [["recipe"], ["readout"], ["features"], FIRST_COLUMN, ["features", "conventions"], []]
)
def test_a_field_from_a_newer_gcnkit_is_no_damage(saved, path):
    with editing(saved, *path) as part:
        part["heads"] = 4
    with pytest.raises(InputError, match=r'newer gcnkit: this one doesn.t know "heads"'):
        gcnkit.load(saved)


@pytest.mark.parametrize(
    ("path", "key"), [(FIRST_COLUMN, "kind"), (["recipe"], "normalization"), ([], "task")]
)
def test_a_word_from_a_newer_gcnkit_is_no_damage(saved, path, key):
    with editing(saved, *path) as part:
        part[key] = "novel"
    with pytest.raises(InputError, match=r'newer gcnkit: this one doesn.t know "novel"'):
        gcnkit.load(saved)


def test_a_convolution_that_is_not_registered_is_named(saved):
    with editing(saved, "recipe") as recipe:
        recipe["layer"] = "mine"
    with pytest.raises(InputError, match='needs the convolution "mine", which is not registered'):
        gcnkit.load(saved)


def test_a_missing_key_gets_no_default_from_its_class(saved):
    with editing(saved, "readout") as calibration:
        del calibration["scale"]
    with pytest.raises(InputError, match=r'"readout\.scale" is missing'):
        gcnkit.load(saved)


def test_a_value_of_another_type_is_named(saved):
    with editing(saved, "recipe") as recipe:
        recipe["skip"] = "false"
    with pytest.raises(InputError, match=r'"recipe\.skip" is not true or false'):
        gcnkit.load(saved)


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        OSError(errno.ENOMEM, "mmap"),
        RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes"),
    ],
)
def test_too_little_memory_is_no_damage(saved, monkeypatch, error):
    monkeypatch.setattr(folder, "restore_dataset", raising(error))
    with pytest.raises(GcnkitError, match="not enough memory to load"):
        gcnkit.load(saved)


@pytest.mark.parametrize("name", sorted(FILES - {"predictions.csv", "report.html"}))
@pytest.mark.parametrize("damage", ["cut", "change", "remove"])
def test_damage_to_any_file_is_found(saved, name, damage):
    content = (saved / name).read_bytes()
    if damage == "remove":
        (saved / name).unlink()
    elif damage == "cut":
        (saved / name).write_bytes(content[: len(content) // 2])
    else:
        # A number's first digit. Another last digit of a timing may spell the very same float.
        rest = re.sub(rb"\d", lambda d: b"2" if d[0] == b"1" else b"1", content[60:], count=1)
        (saved / name).write_bytes(content[:60] + rest)
    changed = damage == "change" and name != "manifest.json"
    with pytest.raises(InputError, match=f"{name} has been changed" if changed else name):
        gcnkit.load(saved)


def test_other_line_ends_are_no_damage(saved):
    for file in saved.glob("*.json"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert len(gcnkit.load(saved).predict()) == 2000


def test_a_newer_format_asks_for_an_upgrade(saved):
    content = json.loads((saved / "manifest.json").read_text())
    (saved / "manifest.json").write_text(json.dumps(content | {"format_version": 99}))
    with pytest.raises(InputError, match=r"(?s)newer gcnkit, in format version 99.*Upgrade"):
        gcnkit.load(saved)


def test_parts_that_do_not_fit_are_refused_despite_good_checksums(saved):
    content = manifest.read_manifest(saved, [])
    manifest.write_manifest(saved, content | {"classes": ["one", "two"]}, folder.NEEDED)
    with pytest.raises(InputError, match="don't fit together"):
        gcnkit.load(saved)


def test_formulas_stay_text_in_csv_and_exact_in_parquet(tmp_path):
    frame = pd.DataFrame({"id": ["=1+1", "@a", "-1", "+2.5", 'a,"b"\n', "-x"], "p_a,b": -0.5})
    with pytest.warns(DataWarning, match=r"3 ids or labels.*\.parquet"):
        write_table(frame, tmp_path / "out.csv")
    expected = frame.assign(id=["'=1+1", "'@a", "-1", "+2.5", 'a,"b"\n', "'-x"])
    assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), expected)
    write_table(frame, tmp_path / "out.parquet")
    assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), frame)


def test_a_killed_saves_whole_model_stays_until_another_is_saved(example_model, saved):
    hidden = saved.rename(saved.with_name(".model.0123abcd.tmp"))
    folder.check_destination(saved, overwrite=False)
    assert hidden.exists()
    example_model.save(saved)
    assert list(saved.parent.iterdir()) == [saved]
