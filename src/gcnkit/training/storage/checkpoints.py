"""A run's checkpoints: a folder with a file for each trial, which is replaced whole.

A run is the same sequence of trials every time. So to resume, it is run again, and each trial
goes on from its file.
"""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from torch import Tensor

from gcnkit.atomic import check_writable, is_hidden_work, new_file
from gcnkit.errors import GcnkitError, InputError, warn
from gcnkit.training.loop import Epoch, TrainState
from gcnkit.training.recipe import Recipe
from gcnkit.training.storage.recipes import recipe_from_json, recipe_to_json
from gcnkit.training.storage.snapshots import (
    Identity,
    Snapshot,
    Store,
    explaining_refusal,
    read_snapshot,
    write_snapshot,
)

log = logging.getLogger(__name__)

KEY = "gcnkit-checkpoint"
INTERVAL, PATIENCE = 1.0, 50  # The least seconds between writes; and that in times a write took.
# `torchrun` kills its workers 30 seconds after Ctrl-C. An epoch of fewer seconds than this ends in
# time to be written then. A longer one may not, so the one before it is always written.
LONG_EPOCH = 5.0
_FILES = "trial-*.safetensors"
_FINISHED = "finished"  # Names a run that has handed over its model, which is yet to be saved.


def exist(folder: Path) -> bool:
    return any(folder.glob(_FILES))


def discard(folder: Path) -> None:
    leftovers = filter(is_hidden_work, folder.glob(f".{_FILES}.*"))
    with suppress(OSError):  # The folder stays if it holds anything else.
        for file in (*folder.glob(_FILES), *leftovers, folder / _FINISHED):
            file.unlink(missing_ok=True)
        folder.rmdir()


class Checkpoints:
    def __init__(self, store: Store, identity: Identity) -> None:
        check_writable(store.path / _FILES)
        self._folder, self._remedy, self._identity = store.path, store.remedy, identity
        self._trials, self._has_failed = 0, False
        if store.is_fresh or self._read_finished() not in (None, self._mark):
            discard(self._folder)
        for file in self._folder.glob(_FILES):
            with explaining_refusal(file, self._remedy):
                self._check_identity(read_snapshot(file, KEY))
        self._due = time.monotonic() + INTERVAL

    def begin(
        self, asked: Recipe, verify: Callable[[Recipe, TrainState], None]
    ) -> tuple[Recipe, TrainState] | None:
        """Turn to the next trial, and return what is stored of it.

        ``verify`` must vouch for a file that has no checksum.
        """
        self._trials, self._asked = self._trials + 1, asked
        if not self._file.exists():
            return None
        with explaining_refusal(self._file, self._remedy):
            snapshot = read_snapshot(self._file, KEY)
            if recipe_from_json(snapshot.facts["asked"]) != asked:
                return None
            recipe, train_state = (
                recipe_from_json(snapshot.facts["recipe"]),
                _unpack_train_state(snapshot),
            )
            if not snapshot.has_checksum:
                verify(recipe, train_state)
        log.info(f"Resuming from {self._file}, after epoch {len(train_state.history):,}.")
        return recipe, train_state

    def is_due_after(self, epoch: Epoch) -> bool:
        return time.monotonic() >= self._due or epoch.seconds >= LONG_EPOCH

    @property
    def is_begun(self) -> bool:
        return self._file.exists()

    def write(self, recipe: Recipe, train_state: TrainState) -> None:
        start, train_state = time.monotonic(), train_state.on_cpu()
        facts = {
            "identity": self._identity.run,
            "data": self._identity.data,
            "asked": recipe_to_json(self._asked),
            "recipe": recipe_to_json(recipe),
            "history": [vars(epoch) for epoch in train_state.history],
            "best_epoch": train_state.best_epoch,
            "best_merit": train_state.best_merit,
        }
        parts = {"best": train_state.best_weights, "last": train_state.last_weights}
        parts |= {str(k): {n: m[k] for n, m in train_state.moments.items()} for k in range(3)}
        tensors = {f"{p}/{n}": t for p, part in parts.items() for n, t in part.items()}
        try:
            write_snapshot(self._file, KEY, Snapshot(facts, tensors))
        except GcnkitError as error:
            if not self._has_failed:
                warn(f"{error}\nTraining goes on, and any earlier checkpoint is kept.")
            self._has_failed = True
        now = time.monotonic()
        self._due = now + max(INTERVAL, PATIENCE * (now - start))

    def mark_finished(self) -> None:
        """The same run may still resume from the folder, and any other may now take it over."""
        if not exist(self._folder):
            return
        try:
            with new_file(self._folder / _FINISHED) as staged:
                staged.write_bytes(self._mark)
        except GcnkitError:
            discard(self._folder)

    def discard_if_finished(self) -> None:
        """Nothing is removed if another run has taken the folder over."""
        if self._read_finished() == self._mark:
            discard(self._folder)

    def _check_identity(self, snapshot: Snapshot) -> None:
        if snapshot.facts["identity"] != self._identity.run:
            raise InputError(
                f"{self._folder} holds an unfinished run with other data or settings.\n"
                f"To go on with that run, repeat it as it was. {self._remedy}"
            )
        snapshot.check_data(self._identity)

    def _read_finished(self) -> bytes | None:
        try:
            return (self._folder / _FINISHED).read_bytes()
        except OSError:
            return None

    @property
    def _mark(self) -> bytes:
        return f"{self._identity.run} {self._identity.data}\n".encode()

    @property
    def _file(self) -> Path:
        return self._folder / _FILES.replace("*", str(self._trials))


def _unpack_train_state(snapshot: Snapshot) -> TrainState:
    parts: dict[str, dict[str, Tensor]] = {}
    for key, value in snapshot.tensors.items():
        part, name = key.split("/", 1)
        parts.setdefault(part, {})[name] = value
    facts = snapshot.facts
    return TrainState(
        history=[Epoch(**epoch) for epoch in facts["history"]],
        best_epoch=facts["best_epoch"],
        best_merit=tuple(facts["best_merit"]),
        best_weights=parts["best"],
        last_weights=parts["last"],
        moments={n: (mean, parts["1"][n], parts["2"][n]) for n, mean in parts["0"].items()},
    )
