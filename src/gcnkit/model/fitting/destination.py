"""The ``out`` of `fit` and `tune`: the model's folder, and where the run is kept."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gcnkit.atomic import check_writable, remove_leftovers
from gcnkit.errors import InputError
from gcnkit.model.model import Model
from gcnkit.model.state import State
from gcnkit.model.storage import manifest
from gcnkit.model.storage.folder import CHECKPOINT, STUDY, check_destination
from gcnkit.model.storage.saving import save_model
from gcnkit.runtime.threads import thread_limit
from gcnkit.training.storage.snapshots import Store


@dataclass(frozen=True)
class Destination:
    folder: Path
    overwrite: bool
    resume: bool

    def prepare(self) -> None:
        """Put in order what a killed save has left there."""
        check_writable(self.folder)
        remove_leftovers(self.folder, keep=manifest.is_model)

    @property
    def resumes_model(self) -> bool:
        return self.resume and not self.overwrite and manifest.is_model(self.folder)

    @property
    def checkpoint(self) -> Store:
        return self._place_store(CHECKPOINT)

    @property
    def study(self) -> Store:
        return self._place_store(STUDY)

    def check(self) -> None:
        check_destination(self.folder, self.overwrite or self.resume)

    def check_search(self) -> None:
        """A search replaces a model unasked only when it goes on from that model's study."""
        has_study = self.study.path.exists()
        if manifest.is_model(self.folder) and not self.overwrite and self.resume != has_study:
            or_resume = ", or --resume to go on" if has_study else ""
            raise InputError(
                f"{self.folder} holds a model already.\n"
                f"Pass --overwrite to start afresh{or_resume}."
            )

    def save(self, state: State, threads: int | None) -> Path | None:
        """Where it was saved. A model whose training was cut short replaces no finished one."""
        if state.is_interrupted and manifest.is_finished_model(self.folder):
            return None
        spare_places = []
        with suppress(OSError):  # The current folder may have been removed.
            spare_places.append(self.folder.resolve().parent)
            spare_places.append(Path.cwd())
        predict = Model(state).predict
        with thread_limit(threads):
            save_model(state, predict, self.folder, self.overwrite or self.resume, spare_places)
        return self.folder

    def _place_store(self, name: str) -> Store:
        """Beside the folder; but a container's disk around a mount point may not outlast a kill."""
        folder = self.folder.resolve()
        inside = folder / name
        beside = folder.parent / f"{folder.name}{inside.suffix}"
        is_island = os.path.ismount(folder) or not os.access(folder.parent, os.W_OK)
        is_inside = inside.exists() or (folder.is_dir() and is_island and not beside.exists())
        remedy = "Pass --overwrite to start afresh, or choose another --out."
        return Store(inside if is_inside else beside, self.overwrite and not self.resume, remedy)
