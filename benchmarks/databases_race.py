"""How long PyG takes to its best validation score on a database, and gcnkit to that score.

    python benchmarks/databases_race.py DATA_FOLDER PYTHON_WITH_PYG_LIB [NAME ...]

Both clocks start after the imports, and before the tables are read.
"""

import argparse
import json
import subprocess
import time
from pathlib import Path
from unittest import mock

import sklearn.ensemble  # noqa: F401  (So that no import is timed.)
from databases import TASKS

import gcnkit
from gcnkit.model import fit  # noqa: F401
from gcnkit.training import loop


def run_peer(python: str, minutes: float, folder: Path, table: str, targets: Path) -> list[dict]:
    script = Path(__file__).with_name("databases_peer.py")
    command = [python, "-E", script, folder, table, targets, f"--minutes={minutes}"]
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("python")
    parser.add_argument("names", nargs="*", default=["driver-dnf", "household-churn"])
    parser.add_argument("--minutes", type=float, default=5, help="for PyG's ten epochs, at most")
    options = parser.parse_args()
    for name in options.names:
        database, table, _, targets = TASKS[name]
        folder = options.folder / database
        given = folder, table, folder / "targets" / targets
        theirs = run_peer(options.python, options.minutes, *given)
        best = max(theirs, key=lambda epoch: epoch["valid"])
        epochs, whole = run_own(*given)
        print(f"{name}: PyG's best is {best['valid']:.4f}, after {best['seconds']:.1f} s")
        print(f"  Its epochs score {[round(epoch['valid'], 4) for epoch in theirs]}")
        first = next((each for each in [*epochs, whole] if each["valid"] >= best["valid"]), None)
        for title, run in ("first has that score", first), ("ends", whole):
            if run is None:
                print("  gcnkit doesn't reach that score")
                continue
            times = f"{run['seconds']:.1f} s, {best['seconds'] / run['seconds']:.1f} times as fast"
            print(f"  gcnkit {title} after {times}, with {run['valid']:.4f}", flush=True)


if __name__ == "__main__":
    main()
