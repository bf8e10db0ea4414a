"""What a search has found so far, in one file that is replaced whole after each trial."""

import math
from dataclasses import dataclass, field
from typing import Any

import safetensors

from gcnkit.errors import GcnkitError, InputError, warn
from gcnkit.training.loop import Epoch, TrainState
from gcnkit.training.recipe import Recipe
from gcnkit.training.storage.recipes import recipe_from_json, recipe_to_json
from gcnkit.training.storage.snapshots import (
    Damaged,
    Identity,
    Snapshot,
    Store,
    explaining_refusal,
    read_facts,
    read_snapshot,
    write_snapshot,
)
from gcnkit.training.storage.verification import TOLERANCE, check_weights
from gcnkit.training.tasks.base import Task, Trial
from gcnkit.training.trial import validate_trial

KEY = "gcnkit-study"


@dataclass(frozen=True)
class Record:
    recipe: Recipe
    error: float | None  # On validation. None, if the trial was pruned or failed.
    curve: list[list[float]]  # Some epochs, each with the best score by then. Less is better.
    shown: dict[str, Any] | None  # For the report.


def _record_to_json(record: Record) -> dict[str, Any]:
    recipe = recipe_to_json(record.recipe)
    return {"recipe": recipe, "error": record.error, "curve": record.curve, "shown": record.shown}


def _record_from_json(stored: dict[str, Any]) -> Record:
    recipe = recipe_from_json(stored["recipe"])
    return Record(recipe, stored["error"], stored["curve"], stored["shown"])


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
        if self.store is None or not (path := self.store.path).exists():
            return
        try:  # Even a fresh start replaces no file but a study.
            read_facts(path, KEY)
        except (ValueError, LookupError, TypeError, safetensors.SafetensorError):
            raise InputError(
                f"{path} is damaged, or is no gcnkit study.\nRemove it, or choose another place."
            ) from None
        if self.store.is_fresh:
            return
        with explaining_refusal(path, self.store.remedy):
            snapshot = read_snapshot(path, KEY)
            if snapshot.facts["fingerprint"] != self.identity.run:
                raise InputError(
                    f"{path} holds a search with other data or settings.\n{self.store.remedy}"
                )
            snapshot.check_data(self.identity)
            self._restore(task, snapshot)

    def save(self) -> None:
        if self.store is None or (best := self.best) is None:
            return
        facts = {
            "fingerprint": self.identity.run,
            "data": self.identity.data,
            "started": self.started,
            "records": [_record_to_json(record) for record in self.records],
            "recipe": recipe_to_json(best.recipe),
            "history": [vars(epoch) for epoch in best.train_state.history],
            "best_epoch": best.train_state.best_epoch,
        }
        weights = best.predictor.network.state_dict()
        try:
            write_snapshot(self.store.path, KEY, Snapshot(facts, weights))
        except GcnkitError as error:
            if not self._has_failed:
                warn(f"{error}\nThe search goes on, and any earlier study is kept.")
            self._has_failed = True

    def _restore(self, task: Task, snapshot: Snapshot) -> None:
        facts, weights = snapshot.facts, snapshot.tensors
        self.started = facts["started"]
        self.records = [_record_from_json(record) for record in facts["records"]]
        recipe = recipe_from_json(facts["recipe"])
        train_state = TrainState(
            [Epoch(**epoch) for epoch in facts["history"]], facts["best_epoch"]
        )
        if not snapshot.has_checksum:
            check_weights(task, recipe, weights, train_state.history[train_state.best_epoch - 1])
        network = task.build_network(recipe)
        network.load_state_dict(weights)
        self.best = validate_trial(task, recipe, network, train_state)
        if not snapshot.has_checksum:
            self._check_error(self.best)

    def _check_error(self, best: Trial) -> None:
        """The best trial is no worse than any on record. This notices more than accuracy does."""
        least = min((r.error for r in self.records if r.error is not None), default=math.inf)
        if not best.valid.errors.mean() <= least * (1 + TOLERANCE["float32"]) + 1e-6:
            raise Damaged("its weights don't give the error that it records")
