"""A run's checkpoints: a folder with a file for each trial, which is replaced whole.

A run is the same sequence of trials every time. So to resume, it is run again, and each trial
goes on from its file.
"""

import json
import logging
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from gcnkit.atomic import check_writable, new_file
from gcnkit.errors import GcnkitError, InputError, warn
from gcnkit.training.loop import Course, Epoch
from gcnkit.training.recipes import Recipe

log = logging.getLogger(__name__)

KEY, VERSION = "gcnkit-checkpoint", 1
INTERVAL, PATIENCE = 1.0, 50  # The least seconds between writes; and that in times a write took.
_FILES = "trial-*.safetensors"


def exists(folder: Path) -> bool:
    return any(folder.glob(_FILES))


def discard(folder: Path) -> None:
    for file in (*folder.glob(_FILES), *folder.glob(f".{_FILES}.*.tmp")):
        file.unlink()
    with suppress(OSError):  # It stays if it holds anything else.
        folder.rmdir()


class Checkpoints:
    """``identity`` tells this run's data and settings from others'."""

    def __init__(self, folder: Path, identity: str) -> None:
        check_writable(folder / _FILES)
        self._folder, self._identity, self._trials = folder, identity, 0
        self._due, self._has_failed = time.monotonic() + INTERVAL, False
        for file in folder.glob(_FILES):
            if _facts(file)["identity"] != identity:
                raise InputError(
                    f"{folder} holds an unfinished run with other data or settings.\n"
                    "Repeat that command with --resume, or pass --overwrite to start afresh."
                )

    def begin(self, asked: Recipe) -> tuple[Recipe, Course] | None:
        """Turn to the next trial, and return what is stored of it."""
        self._trials, self._asked = self._trials + 1, asdict(asked)
        if not self._file.exists() or (facts := _facts(self._file))["asked"] != self._asked:
            return None
        parts: dict[str, dict[str, Tensor]] = {}
        for key, value in safetensors.torch.load(self._file.read_bytes()).items():
            part, name = key.split("/", 1)
            parts.setdefault(part, {})[name] = value.clone()
        history = [Epoch(**epoch) for epoch in facts["history"]]
        log.info(f"Resuming from {self._file}, after epoch {len(history):,}.")
        moments = {n: (mean, parts["1"][n], parts["2"][n]) for n, mean in parts["0"].items()}
        best = facts["best_epoch"], tuple(facts["best_merit"]), parts["best"]
        return Recipe(**facts["recipe"]), Course(history, *best, parts["last"], moments)

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    @property
    def is_begun(self) -> bool:
        return self._file.exists()

    def write(self, recipe: Recipe, course: Course) -> None:
        facts = {"version": VERSION, "identity": self._identity, "asked": self._asked}
        start, course = time.monotonic(), course.on_cpu()
        facts |= {"recipe": asdict(recipe), "history": [vars(epoch) for epoch in course.history]}
        facts |= {"best_epoch": course.best_epoch, "best_merit": course.best_merit}
        parts = {"best": course.best_weights, "last": course.last_weights}
        parts |= {str(k): {n: m[k] for n, m in course.moments.items()} for k in range(3)}
        tensors = {f"{p}/{n}": t.contiguous() for p, part in parts.items() for n, t in part.items()}
        try:
            with new_file(self._file) as staged:
                staged.write_bytes(safetensors.torch.save(tensors, {KEY: json.dumps(facts)}))
        except GcnkitError as error:
            if not self._has_failed:
                warn(f"{error}\nTraining goes on, and any earlier checkpoint is kept.")
            self._has_failed = True
        now = time.monotonic()
        self._due = now + max(INTERVAL, PATIENCE * (now - start))

    @property
    def _file(self) -> Path:
        return self._folder / _FILES.replace("*", str(self._trials))


def _facts(file: Path) -> dict[str, Any]:
    try:
        with safetensors.safe_open(file, "pt") as opened:
            facts = json.loads(opened.metadata()[KEY])
        if facts["version"] <= VERSION:
            return facts
    except (OSError, ValueError, LookupError, TypeError, safetensors.SafetensorError):
        pass
    raise InputError(
        f"{file} is damaged, or is from a newer gcnkit.\nPass --overwrite to start afresh."
    )
