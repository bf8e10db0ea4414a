"""What a search has found so far, in one file that is replaced whole after each trial."""

import math
from dataclasses import dataclass, field
from typing import Any

from gcnkit.errors import GcnkitError, InputError, warn
from gcnkit.training.loop import Epoch, TrainState
from gcnkit.training.recipe import Recipe
from gcnkit.training.storage import schema
from gcnkit.training.storage.history import HISTORY
from gcnkit.training.storage.records import RECIPE, upgrade_recipe_from_1
from gcnkit.training.storage.schema import (
    FLAG,
    INTEGER,
    NUMBER,
    OBJECT,
    TEXT,
    Field,
    Json,
    ListOf,
    OrNull,
)
from gcnkit.training.storage.snapshots import (
    Damaged,
    Identity,
    Snapshot,
    SnapshotFormat,
    Store,
    explaining_refusal,
)
from gcnkit.training.storage.verification import TOLERANCE, check_weights
from gcnkit.training.tasks.base import Task, Trial
from gcnkit.training.trial import validate_trial


@dataclass(frozen=True)
class Record:
    recipe: Recipe
    error: float | None  # On validation. None, if the trial was pruned or failed.
    curve: list[list[float]]  # Some epochs, each with the best score by then. Less is better.
    shown: dict[str, Any] | None  # For the report.


@dataclass(frozen=True, kw_only=True)
class StudyFacts:
    run: str  # This and the next are an `Identity`.
    data: str | None
    started: bool
    records: list[Record]
    recipe: Recipe  # This and the rest are the best trial's.
    history: list[Epoch]
    best_epoch: int


RECORD = schema.Record(
    Record,
    {
        "recipe": RECIPE,
        "error": OrNull(NUMBER),
        "curve": ListOf(ListOf(NUMBER)),
        "shown": OrNull(OBJECT),
    },
)
STUDY = schema.Record(
    StudyFacts,
    {
        "fingerprint": Field("run", TEXT),
        "data": OrNull(TEXT),
        "started": FLAG,
        "records": ListOf(RECORD),
        "recipe": RECIPE,
        "history": HISTORY,
        "best_epoch": INTEGER,
    },
)


def _upgrade_from_1(facts: Json) -> Json:
    def upgrade_recipe_in(holder: Json) -> Json:
        return {**holder, "recipe": upgrade_recipe_from_1(holder["recipe"])}

    records = [upgrade_recipe_in(record) for record in facts["records"]]
    return {"data": None, **upgrade_recipe_in(facts), "records": records}


_FORMAT = SnapshotFormat("gcnkit-study", STUDY, _upgrade_from_1)


@dataclass
class Study:
    store: Store | None
    identity: Identity
    records: list[Record] = field(default_factory=list)
    best: Trial | None = None
    started: bool = False  # Whether `auto`'s own search has been run to its end.
    _has_failed: bool = False

    def resume(self, task: Task) -> None:
        """Take up what the store holds, unless it is to start afresh."""
        if self.store is None or not self.store.path.exists():
            return
        path = self.store.path
        if not _FORMAT.recognises(path):  # Even a fresh start replaces no file but a study.
            raise InputError(
                f"{path} is damaged, or is no gcnkit study.\nRemove it, or choose another place."
            )
        if self.store.is_fresh:
            return
        with explaining_refusal(path, self.store.remedy):
            snapshot = _FORMAT.read(path)
            if snapshot.facts.run != self.identity.run:
                raise InputError(
                    f"{path} holds a search with other data or settings.\n{self.store.remedy}"
                )
            self.identity.check_data(snapshot.facts.data)
            self._restore(task, snapshot)

    def save(self) -> None:
        best = self.best
        if self.store is None or best is None:
            return
        facts = StudyFacts(
            run=self.identity.run,
            data=self.identity.data,
            started=self.started,
            records=self.records,
            recipe=best.recipe,
            history=best.train_state.history,
            best_epoch=best.train_state.best_epoch,
        )
        weights = best.predictor.network.state_dict()
        try:
            _FORMAT.write(self.store.path, facts, weights)
        except GcnkitError as error:
            if not self._has_failed:
                warn(f"{error}\nThe search goes on, and any earlier study is kept.")
            self._has_failed = True

    def _restore(self, task: Task, snapshot: Snapshot[StudyFacts]) -> None:
        facts = snapshot.facts
        self.started = facts.started
        self.records = facts.records
        if not snapshot.has_checksum:
            check_weights(task, facts.recipe, snapshot.tensors, facts.history[facts.best_epoch - 1])
        network = task.build_network(facts.recipe)
        network.load_state_dict(snapshot.tensors)
        train_state = TrainState(facts.history, facts.best_epoch)
        self.best = validate_trial(task, facts.recipe, network, train_state)
        if not snapshot.has_checksum:
            self._check_error(self.best)

    def _check_error(self, best: Trial) -> None:
        """The best trial is no worse than any on record. This notices more than accuracy does."""
        errors = [record.error for record in self.records if record.error is not None]
        least = min(errors, default=math.inf)
        if not best.valid.errors.mean() <= least * (1 + TOLERANCE["float32"]) + 1e-6:
            raise Damaged("its weights don't give the error that it records")
