"""Writes on awkward file systems, and writes that are killed."""

import errno
import itertools
import os
import shutil
from pathlib import Path

import pytest

from gcnkit import GcnkitError, atomic

OLD = {"a": "old", "b": "old", "stale": "old"}
NEW = {"a": "new", "b": "new"}
MINE = {"notes": "mine"}


def fill(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def replace_files(folder):
    with atomic.new_folder(folder, outdated=["stale"]) as staged:
        fill(staged, NEW)


def contents(folder):
    return {entry.name: entry.read_text() for entry in folder.iterdir()}


def intercept_renames(monkeypatch, watch):
    for name in "rename", "replace":

        def rename(source, target, work=getattr(Path, name)):  # noqa: B008
            watch(source, target)
            return work(source, target)

        monkeypatch.setattr(Path, name, rename)


@pytest.mark.parametrize("before", [{}, OLD, OLD | MINE])
@pytest.mark.parametrize("system", ["mount point", "overlay"])
def test_a_folder_that_cannot_be_renamed_is_written(tmp_path, monkeypatch, before, system):
    folder = fill(tmp_path / "out", before)

    def refuse(source, target):
        crosses = source.is_relative_to(folder) != target.is_relative_to(folder)
        if folder in (source, target) or (system == "mount point" and crosses):
            raise OSError(errno.EXDEV, "Invalid cross-device link")

    intercept_renames(monkeypatch, refuse)
    monkeypatch.setattr(atomic, "_try_exchange", lambda a, b: False)
    replace_files(folder)
    assert contents(folder) == NEW | (MINE if "notes" in before else {})
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize("mine", [{}, MINE])
@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_kill_at_any_step_leaves_old_or_new_and_no_litter(tmp_path, mine, can_exchange):
    """A copy of the disk, taken in the middle, is what a kill would leave there."""
    disk, numbers = tmp_path / "disk", itertools.count()
    folder = fill(disk / "out", OLD | mine)

    def photograph(*arguments):
        locks = shutil.ignore_patterns("*.lock")  # Windows lets nobody read one that is held.
        shutil.copytree(disk, tmp_path / f"kill-{next(numbers)}", ignore=locks)

    with pytest.MonkeyPatch.context() as patch:
        intercept_renames(patch, photograph)
        remove = atomic._remove
        patch.setattr(atomic, "_remove", lambda path: photograph() or remove(path))
        if not can_exchange:
            patch.setattr(atomic, "_try_exchange", lambda a, b: False)
        replace_files(folder)
    outcomes = []
    for killed in tmp_path.glob("kill-*"):
        atomic.remove_leftovers(killed / "out")
        assert list(killed.iterdir()) == [killed / "out"]
        outcomes.append(contents(killed / "out"))
    assert OLD | mine in outcomes and NEW | mine in outcomes
    assert all(outcome in (OLD | mine, NEW | mine) for outcome in outcomes)


def test_a_write_under_way_is_no_leftover(tmp_path):
    dead = fill(tmp_path / ".out.0123abcd.tmp", OLD)
    another = fill(tmp_path / ".other.0123abcd.tmp", OLD)
    with atomic.new_folder(tmp_path / "out") as staged:
        fill(staged, NEW)
        atomic.remove_leftovers(tmp_path / "out")
    assert contents(tmp_path / "out") == NEW
    assert not dead.exists() and another.exists()


def test_a_folder_that_a_kill_left_under_a_hidden_name_comes_back(tmp_path):
    fill(tmp_path / ".out.0123abcd.old", OLD | MINE)
    atomic.remove_leftovers(tmp_path / "out")
    assert contents(tmp_path / "out") == OLD | MINE


def test_a_file_that_is_open_in_excel_is_named_and_nothing_changes(tmp_path, monkeypatch):
    folder = fill(tmp_path / "out", OLD | MINE)

    def refuse(source, target):
        if folder / "b" in (source, target):
            raise PermissionError(errno.EACCES, "Access is denied", str(source), None, str(target))

    intercept_renames(monkeypatch, refuse)
    with pytest.raises(GcnkitError, match="If b is open in another program"):
        replace_files(folder)
    with (
        pytest.raises(GcnkitError, match="If b is open in another program"),
        atomic.new_file(folder / "b") as staged,
    ):
        staged.write_text("new")
    assert contents(folder) == OLD | MINE


def test_a_file_that_is_a_mount_point_is_written_into(tmp_path, monkeypatch):
    def refuse(source, target):
        raise OSError(errno.EBUSY, os.strerror(errno.EBUSY))

    fill(tmp_path, {"a": "old"})
    intercept_renames(monkeypatch, refuse)
    with atomic.new_file(tmp_path / "a") as staged:
        staged.write_text("new")
    assert contents(tmp_path) == {"a": "new"}
