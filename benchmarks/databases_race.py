"""How long PyG takes to its best validation score on a database, and gcnkit to that score.

    python benchmarks/databases_race.py DATA_FOLDER [NAME ...]

Both clocks start after the imports, and before the tables are read.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path
from unittest import mock

import sklearn.ensemble  # noqa: F401  (So that no import is timed.)
from contenders import pyg_lib_python
from databases import TASKS
from tables import print_table

import gcnkit
from gcnkit.model.fitting import fit  # noqa: F401
from gcnkit.training import loop


def run_peer(minutes: float, folder: Path, table: str, targets: Path) -> list[dict]:
    script = Path(__file__).with_name("databases_peer.py")
    command = [pyg_lib_python(), "-E", script, folder, table, targets, f"--minutes={minutes}"]
    output = subprocess.check_output(command, text=True)
    return [json.loads(line) for line in output.splitlines()]


def run_own(folder: Path, table: str, targets: Path) -> tuple[list[dict], dict]:
    """The epochs of the first network that is trained, and the whole run."""
    epochs, make_epoch = [], loop.Epoch

    def record(*values: float, **scores: dict) -> loop.Epoch:
        if values[0] == len(epochs) + 1:
            seconds = time.perf_counter() - start
            epochs.append({"seconds": seconds, "valid": scores["valid"]["roc_auc"]})
        return make_epoch(*values, **scores)

    start = time.perf_counter()
    with mock.patch.object(loop, "Epoch", record):
        model = gcnkit.fit(gcnkit.read(folder / "tables", table=table, targets=targets))
    whole = {"seconds": time.perf_counter() - start, "valid": model.metrics["valid"]["roc_auc"]}
    return epochs[: len(model.metrics["history"])], whole


def race(databases: Path, name: str, minutes: float) -> list[object]:
    database, table, _, targets = TASKS[name]
    folder = databases / database
    given = folder, table, folder / "targets" / targets
    theirs = run_peer(minutes, *given)
    best = max(theirs, key=lambda epoch: epoch["valid"])
    epochs, whole = run_own(*given)
    first = next((each for each in [*epochs, whole] if each["valid"] >= best["valid"]), None)
    reached = (first["seconds"], best["seconds"] / first["seconds"]) if first else ("Never", "")
    ending = 100 * whole["valid"], whole["seconds"]
    return [name, len(theirs), 100 * best["valid"], best["seconds"], *reached, *ending]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=["driver-dnf", "household-churn"])
    parser.add_argument("--minutes", type=float, default=5, help="for PyG's ten epochs, at most")
    options = parser.parse_args()
    header = "", "PyG's epochs", "Its best", "After, s", "gcnkit has that after, s", "Times as fast"
    rows = (race(options.folder, name, options.minutes) for name in options.names)
    print_table([*header, "gcnkit ends at", "After, s"], rows)


if __name__ == "__main__":
    main()
