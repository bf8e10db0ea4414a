"""What a search has found so far, in one file that is replaced whole after each trial."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch

from gcnkit.atomic import new_file
from gcnkit.errors import InputError
from gcnkit.training.loop import Course, Epoch
from gcnkit.training.predictor import Predictor
from gcnkit.training.problem import Problem, Trial
from gcnkit.training.recipes import Recipe
from gcnkit.training.trial import judged_trial

KEY, VERSION = "gcnkit-study", 1


@dataclass(frozen=True)
class Record:
    recipe: dict[str, Any]
    error: float | None  # On validation. None, if the trial was pruned or failed.
    curve: list[list[float]]  # Some epochs, each with the best score by then. Less is better.
    shown: dict[str, Any] | None  # For the report.


@dataclass
class Study:
    path: Path | None
    fingerprint: str
    records: list[Record] = field(default_factory=list)
    best: Trial | None = None
    started: bool = False  # Whether `auto`'s own search has been run to its end.

    @staticmethod
    def opened(
        path: Path | None, problem: Problem, overrides: dict[str, Any], fresh: bool
    ) -> "Study":
        study = Study(path, problem.identity(overrides))
        if path is None or not path.exists():
            return study
        try:
            with safetensors.safe_open(path, "pt") as file:
                stored = json.loads(file.metadata()[KEY])
            if not fresh:
                study._restore(problem, stored, safetensors.torch.load_file(path))
        except InputError:
            raise
        except (
            OSError,
            ValueError,
            LookupError,
            TypeError,
            RuntimeError,
            safetensors.SafetensorError,
        ):
            raise InputError(
                f"{path} is damaged, or is no gcnkit study.\nRemove it, or choose another --out."
            ) from None
        return study

    def save(self) -> None:
        if self.path is None or (best := self.best) is None:
            return
        stored = {
            "version": VERSION,
            "fingerprint": self.fingerprint,
            "started": self.started,
            "records": [asdict(record) for record in self.records],
            "recipe": asdict(best.recipe),
            "history": [vars(epoch) for epoch in best.course.history],
            "best_epoch": best.course.best_epoch,
        }
        weights = best.predictor.network.state_dict()
        with new_file(self.path) as staged:
            staged.write_bytes(safetensors.torch.save(weights, {KEY: json.dumps(stored)}))

    def _restore(self, problem: Problem, stored: dict[str, Any], weights: dict[str, Any]) -> None:
        if (stored["version"], stored["fingerprint"]) != (VERSION, self.fingerprint):
            cause = "a newer gcnkit" if stored["version"] > VERSION else "other data or settings"
            raise InputError(
                f"{self.path} holds a search with {cause}.\n"
                "Pass --overwrite to start afresh, or choose another --out."
            )
        self.started, self.records = stored["started"], [Record(**r) for r in stored["records"]]
        recipe, history = Recipe(**stored["recipe"]), [Epoch(**e) for e in stored["history"]]
        network = problem.network(recipe)
        network.load_state_dict(weights)
        course = Course(history, stored["best_epoch"])
        self.best = judged_trial(problem, Predictor(network, recipe), course)
