"""A run's checkpoints: a folder with a file for each trial, which is replaced whole.

A run is the same sequence of trials every time. So to resume, it is run again, and each trial
goes on from its file.
"""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from gcnkit.atomic import check_writable, is_hidden_work, new_file
from gcnkit.errors import GcnkitError, InputError, warn
from gcnkit.training.loop import Epoch, TrainState
from gcnkit.training.recipe import Recipe
from gcnkit.training.storage.history import HISTORY
from gcnkit.training.storage.records import RECIPE, upgrade_recipe_from_1
from gcnkit.training.storage.schema import (
    INTEGER,
    NUMBER,
    TEXT,
    Field,
    Json,
    ListOf,
    OrNull,
    Record,
)
from gcnkit.training.storage.snapshots import (
    Identity,
    Snapshot,
    SnapshotFormat,
    Store,
    explaining_refusal,
)

log = logging.getLogger(__name__)

INTERVAL = 1.0  # The least seconds between writes.
PATIENCE = 50  # The same, in times that a write took.
# `torchrun` kills its workers 30 seconds after Ctrl-C. An epoch of fewer seconds than this ends in
# time to be written then. A longer one may not, so the one before it is always written.
LONG_EPOCH = 5.0
_FILES = "trial-*.safetensors"
_FINISHED = "finished"  # Names a run that has handed over its model, which is yet to be saved.


@dataclass(frozen=True, kw_only=True)
class CheckpointFacts:
    run: str  # This and the next are an `Identity`.
    data: str | None
    asked: Recipe  # Before the task settled what depends on the data and the machine.
    recipe: Recipe
    history: list[Epoch]
    best_epoch: int
    best_merit: tuple[float, float]


CHECKPOINT = Record(
    CheckpointFacts,
    {
        "identity": Field("run", TEXT),
        "data": OrNull(TEXT),
        "asked": RECIPE,
        "recipe": RECIPE,
        "history": HISTORY,
        "best_epoch": INTEGER,
        "best_merit": ListOf(NUMBER, tuple),
    },
)


def _upgrade_from_1(facts: Json) -> Json:
    return {
        "data": None,
        **facts,
        "asked": upgrade_recipe_from_1(facts["asked"]),
        "recipe": upgrade_recipe_from_1(facts["recipe"]),
    }


_FORMAT = SnapshotFormat("gcnkit-checkpoint", CHECKPOINT, _upgrade_from_1)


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
        self._folder = store.path
        self._remedy = store.remedy
        self._identity = identity
        self._trials = 0
        self._has_failed = False
        if store.is_fresh or self._read_finished() not in (None, self._mark):
            discard(self._folder)
        for file in self._folder.glob(_FILES):
            with explaining_refusal(file, self._remedy):
                self._check_identity(_FORMAT.read(file).facts)
        self._due = time.monotonic() + INTERVAL

    def begin(
        self, asked: Recipe, verify: Callable[[Recipe, TrainState], None]
    ) -> tuple[Recipe, TrainState] | None:
        """Turn to the next trial, and return what is stored of it.

        ``verify`` must vouch for a file that has no checksum.
        """
        self._trials += 1
        self._asked = asked
        if not self._file.exists():
            return None
        with explaining_refusal(self._file, self._remedy):
            snapshot = _FORMAT.read(self._file)
            if snapshot.facts.asked != asked:
                return None
            recipe = snapshot.facts.recipe
            train_state = _unpack_train_state(snapshot)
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
        start = time.monotonic()
        facts = CheckpointFacts(
            run=self._identity.run,
            data=self._identity.data,
            asked=self._asked,
            recipe=recipe,
            history=train_state.history,
            best_epoch=train_state.best_epoch,
            best_merit=train_state.best_merit,
        )
        try:
            _FORMAT.write(self._file, facts, _pack_tensors(train_state.on_cpu()))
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

    def _check_identity(self, facts: CheckpointFacts) -> None:
        if facts.run != self._identity.run:
            raise InputError(
                f"{self._folder} holds an unfinished run with other data or settings.\n"
                f"To go on with that run, repeat it as it was. {self._remedy}"
            )
        self._identity.check_data(facts.data)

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


def _pack_tensors(train_state: TrainState) -> dict[str, Tensor]:
    """Each is named by its part and its parameter. Parts 0, 1 and 2 are Adam's."""
    tensors = {f"best/{name}": value for name, value in train_state.best_weights.items()}
    tensors |= {f"last/{name}": value for name, value in train_state.last_weights.items()}
    for name, (mean, square, steps) in train_state.moments.items():
        tensors |= {f"0/{name}": mean, f"1/{name}": square, f"2/{name}": steps}
    return tensors


def _unpack_train_state(snapshot: Snapshot[CheckpointFacts]) -> TrainState:
    parts: dict[str, dict[str, Tensor]] = {}
    for key, value in snapshot.tensors.items():
        part, name = key.split("/", 1)
        parts.setdefault(part, {})[name] = value
    means = parts["0"]
    squares = parts["1"]
    steps = parts["2"]
    return TrainState(
        history=snapshot.facts.history,
        best_epoch=snapshot.facts.best_epoch,
        best_merit=snapshot.facts.best_merit,
        best_weights=parts["best"],
        last_weights=parts["last"],
        moments={name: (means[name], squares[name], steps[name]) for name in means},
    )
