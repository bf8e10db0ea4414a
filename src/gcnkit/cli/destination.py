"""The ``--out`` of a command that trains: the model's folder, and where the run is kept."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gcnkit.atomic import check_writable, expand_home, remove_leftovers
from gcnkit.model.model import Model
from gcnkit.model.state import State
from gcnkit.model.storage import manifest
from gcnkit.model.storage.folder import CHECKPOINT, STUDY, check_destination
from gcnkit.model.storage.saving import save_model
from gcnkit.training.storage.snapshots import Store


@dataclass(frozen=True)
class Destination:
    folder: Path
    overwrite: bool
    resume: bool

    @staticmethod
    def prepare(out: Path, overwrite: bool, resume: bool) -> "Destination":
        """With what a killed save has left there put in order."""
        folder = expand_home(out)
        check_writable(folder)
        remove_leftovers(folder, keep=manifest.is_model)
        return Destination(folder, overwrite, resume)

    @property
    def has_model(self) -> bool:
        return manifest.is_model(self.folder)

    @property
    def checkpoint(self) -> Store:
        return self._store(CHECKPOINT)

    @property
    def study(self) -> Store:
        return self._store(STUDY)

    def check(self) -> None:
        check_destination(self.folder, self.overwrite or self.resume)

    def save(self, state: State) -> bool:
        """Whether it was saved: a model whose training was cut short replaces no finished one."""
        if state.metrics["training"]["interrupted"] and manifest.is_finished_model(self.folder):
            return False
        spare_places = []
        with suppress(OSError):  # The current folder may have been removed.
            spare_places.append(self.folder.resolve().parent)
            spare_places.append(Path.cwd())
        predict = Model(state).predict
        save_model(state, predict, self.folder, self.overwrite or self.resume, spare_places)
        return True

    def _store(self, name: str) -> Store:
        """Beside the folder; but a container's disk around a mount point may not outlast a kill."""
        folder = self.folder.resolve()
        inside = folder / name
        beside = folder.parent / f"{folder.name}{inside.suffix}"
        is_island = os.path.ismount(folder) or not os.access(folder.parent, os.W_OK)
        is_inside = inside.exists() or (folder.is_dir() and is_island and not beside.exists())
        remedy = "Pass --overwrite to start afresh, or choose another --out."
        return Store(inside if is_inside else beside, self.overwrite and not self.resume, remedy)
