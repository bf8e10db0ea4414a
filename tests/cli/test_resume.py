"""Runs that are killed, interrupted, or short of disk."""

import json
import signal
import tempfile
from pathlib import Path

import members
import pandas as pd
import pytest
from typer.testing import CliRunner

import gcnkit
from gcnkit import atomic
from gcnkit.cli.commands import app
from gcnkit.data.example import example_tables
from gcnkit.report import page
from gcnkit.training import loop, recipe
from gcnkit.training.search import auto
from gcnkit.training.storage import checkpoints

PLAIN = "data --preset arxiv --hidden 8 --epochs 12"
RUNS = {
    "whole graph": (PLAIN, [7]),
    "batches": (f"{PLAIN} --batch-size 64", [7]),
    "a search": ("data", [9, 30]),
    "folds": (f"{PLAIN} --folds 2", [55]),
    "links": (f"{PLAIN} --task link", [7]),
    "clips": ("clips.csv --edges bones.csv --graph graph --time frame --hidden 4 --epochs 3", [3]),
}


class Killed(BaseException):
    pass


@pytest.fixture(autouse=True)
def _data(write, monkeypatch):
    Path("data").mkdir()
    for name, table in example_tables(200).items():
        table.to_csv(f"data/{name}", index=False)
    for name, table in zip(("clips.csv", "bones.csv"), members.clips(20), strict=True):
        table.to_csv(name, index=False)
    monkeypatch.setattr(tempfile, "tempdir", str(Path.cwd()))
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    monkeypatch.setattr(checkpoints, "PATIENCE", 0)
    monkeypatch.setattr(atomic, "_flush", lambda path: None)
    monkeypatch.setattr(page, "report", lambda *arguments: "")
    monkeypatch.setattr(auto, "LEAST_EPOCHS", 50)
    monkeypatch.setattr(auto, "TRIAL_EPOCHS", 12)
    monkeypatch.setattr(auto, "FINAL_EPOCHS", (20, 20))
    monkeypatch.setattr(recipe.Optimization, "is_exhausted", lambda r, epoch, best: epoch >= 20)


def train(arguments, at=None, event=None):
    """``event`` happens at the start of an epoch. Returns the result, and the epochs that ran."""
    epochs, rate = [], recipe.Optimization.lr_at

    def counting(recipe, epoch):
        epochs.append(epoch)
        if len(epochs) == at:
            event()
        return rate(recipe, epoch)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recipe.Optimization, "lr_at", counting)
        return CliRunner().invoke(
            app, ["train", *arguments.split()], catch_exceptions=False
        ), epochs


def kill():
    raise Killed


def press_ctrl_c():
    signal.raise_signal(signal.SIGINT)


@pytest.fixture
def _ctrl_c():
    """A test run in the background starts with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def predictions(folder):
    return Path(folder, "predictions.csv").read_bytes()


@pytest.mark.parametrize("name", RUNS)
def test_a_killed_run_resumes_to_the_same_predictions(name):
    arguments, kills = RUNS[name]
    whole = train(f"{arguments} --out unbroken")[1]
    for at in kills:
        with pytest.raises(Killed):
            train(f"{arguments} --resume", at, kill)
    result, rest = train(f"{arguments} --resume")
    assert result.exit_code == 0 and len(rest) == len(whole) - sum(at - 1 for at in kills)
    assert predictions("model") == predictions("unbroken")
    assert not Path("model.checkpoint").exists()


@pytest.mark.usefixtures("_ctrl_c")
def test_ctrl_c_keeps_the_best_model_so_far_and_can_be_resumed():
    result, _ = train(PLAIN, 5, press_ctrl_c)
    metrics = gcnkit.load("model").metrics
    assert result.exit_code == 1 and "interrupted" in result.stdout
    assert len(metrics["history"]) == 5 and metrics["training"]["interrupted"]
    assert train(f"{PLAIN} --resume")[1][0] == 6
    train(f"{PLAIN} --out unbroken")
    assert predictions("model") == predictions("unbroken")

    result, epochs = train(f"{PLAIN} --resume --json")
    assert not epochs and json.loads(result.stdout) == gcnkit.load("model").metrics
    assert train(f"{PLAIN} --resume --lr 0.5")[0].exit_code == 2


def test_a_checkpoint_refuses_other_data_and_settings_and_damage():
    with pytest.raises(Killed):
        train(PLAIN, 3, kill)
    for change in "--seed 1", "--dropout 0.1", "--directed":
        assert "other data or settings" in train(f"{PLAIN} --resume {change}")[0].stderr
    Path("model.checkpoint/trial-1.safetensors").write_bytes(b"cut short")
    assert "damaged" in train(f"{PLAIN} --resume")[0].stderr
    assert train(f"{PLAIN} --overwrite")[1][0] == 1


def test_a_full_disk_leaves_the_last_checkpoint():
    def full(path):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        result, _ = train(PLAIN, 4, lambda: patch.setattr(atomic, "_flush", full))
    assert result.exit_code == 1 and "No space" in result.stderr and not Path("model").exists()
    assert [file.name for file in Path("model.checkpoint").iterdir()] == ["trial-1.safetensors"]
    assert train(f"{PLAIN} --resume")[1][0] == 4


@pytest.mark.usefixtures("_ctrl_c")
def test_ctrl_c_replaces_no_finished_model():
    train(PLAIN)
    finished = predictions("model")
    result, _ = train(f"{PLAIN} --seed 1 --overwrite", 5, press_ctrl_c)
    assert result.exit_code == 1 and "stays as it was" in result.stderr
    assert predictions("model") == finished and "Saved" not in result.stdout
    assert train(f"{PLAIN} --seed 1 --overwrite --resume")[1][0] == 6
    assert predictions("model") != finished


@pytest.mark.usefixtures("_ctrl_c")
def test_after_ctrl_c_the_checkpoint_is_written_before_the_loop_ends(monkeypatch):
    copy, is_written = loop._copy_weights, Path("model.checkpoint").exists
    monkeypatch.setattr(checkpoints, "INTERVAL", 1e6)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            loop, "_copy_weights", lambda network: kill() if is_written() else copy(network)
        )
        with pytest.raises(Killed):
            train(PLAIN, 5, press_ctrl_c)
    assert train(PLAIN)[1][0] == 6


def test_a_long_epoch_is_always_kept_as_a_launcher_may_not_wait_for_the_next(monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL", 1e6)
    monkeypatch.setattr(checkpoints, "LONG_EPOCH", 0)
    with pytest.raises(Killed):
        train(PLAIN, 5, kill)
    assert train(PLAIN)[1][0] == 5


def edit(name, change):
    table = pd.read_csv(f"data/{name}.csv")
    change(table).to_csv(f"data/{name}.csv", index=False)


CHANGES = {
    "one number": ("nodes", lambda t: t.assign(pages=t["pages"] + (t.index == 7))),
    "a unit": ("nodes", lambda t: t.assign(pages=2 * t["pages"])),
    "the classes' names": ("nodes", lambda t: t.assign(label=t["label"].str.upper())),
    "one edge": ("edges", lambda t: t[1:]),
}


@pytest.mark.parametrize("change", CHANGES)
def test_changed_data_resumes_neither_a_finished_run_nor_a_killed_one(change):
    train(PLAIN)
    with pytest.raises(Killed):
        train(f"{PLAIN} --out killed", 3, kill)
    edit(*CHANGES[change])
    for out in "model", "killed":
        result, epochs = train(f"{PLAIN} --out {out} --resume")
        assert result.exit_code == 2 and not epochs
        assert "data has changed" in result.stderr or "other data" in result.stderr


def test_the_same_data_in_other_bytes_is_finished_already():
    train(PLAIN)
    nodes = Path("data/nodes.csv")
    nodes.write_bytes(nodes.read_bytes().replace(b"\n", b"\r\n"))
    assert "finished already" in train(f"{PLAIN} --resume")[0].stderr


def test_a_failed_save_names_a_copy_of_the_model():
    def take_the_place():
        Path("model").write_text("mine")

    result, _ = train(PLAIN, 3, take_the_place)
    [copy] = Path.cwd().glob("model-rescued-*")
    assert result.exit_code == 1 and f"kept in {copy}" in result.stderr
    assert len(gcnkit.load(copy).metrics["history"]) == 12
    assert Path("model").read_text() == "mine"


def test_on_a_mount_point_the_checkpoint_lies_inside(monkeypatch):
    Path("model/lost+found").mkdir(parents=True)
    monkeypatch.setattr("os.path.ismount", lambda path: Path(path).name == "model")
    with pytest.raises(Killed):
        train(PLAIN, 5, kill)
    assert not Path("model.checkpoint").exists()
    assert train(PLAIN)[1][0] == 5
    assert not list(Path("model").glob("*.checkpoint")) and Path("model/lost+found").exists()
