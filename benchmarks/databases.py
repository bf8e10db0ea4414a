"""Run ``gcnkit train`` on public databases, and print the means over seeds.

    python benchmarks/databases.py DATA_FOLDER [NAME ...] [--seeds 3]

Each database is a folder with ``tables`` and ``targets``. No schema is given. It needs Linux.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# The database, the table, the score that is quoted, and the file of targets.
TASKS = {
    "driver-top3": ("f1", "drivers", "roc_auc", "driver-top3.csv.gz"),
    "driver-dnf": ("f1", "drivers", "roc_auc", "driver-dnf.csv.gz"),
    "driver-position": ("f1", "drivers", "mae", "driver-position.csv.gz"),
    "household-churn": ("journey", "households", "roc_auc", "household-churn.parquet"),
    "household-spend": ("journey", "households", "mae", "household-spend.parquet"),
    "user-badge": ("stats", "users", "roc_auc", "user-badge.parquet"),
    "user-posts": ("stats", "users", "roc_auc", "user-posts.parquet"),
    "flu": ("flu_japan", "regions", "rmse", "cases.csv.gz"),
    "acm": ("acm", "paper", "accuracy", None),
    "dblp": ("dblp", "author", "accuracy", None),
}


def run_train(words: list[str]) -> tuple[dict, float, float]:
    """The metrics, and the whole command's seconds and peak GiB."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "gcnkit", "train", *words, "--json"]
        start = time.perf_counter()
        process = subprocess.Popen(
            [*command, "--out", f"{scratch}/model"],
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"This failed: {' '.join(command)}")
        return json.loads(output), time.perf_counter() - start, usage.ru_maxrss / 2**20


def report_runs(name: str, words: list[str], key: str, seeds: int) -> None:
    runs = [run_train([*words, "--seed", str(seed)]) for seed in range(seeds)]
    metrics, seconds, memory = zip(*runs, strict=True)
    scores = [each["test"][key] for each in metrics]
    spread = f"{min(scores):.4f} to {max(scores):.4f}"
    print(f"{name}: {key} {statistics.mean(scores):.4f} ({spread})", end="")
    print(f", at most {max(seconds):.0f} s and {max(memory):.1f} GiB")
    for baseline in (name for name, found in metrics[0]["baselines"].items() if key in found):
        mean = statistics.mean(each["baselines"][baseline][key] for each in metrics)
        print(f"  {baseline:14} {mean:.4f}", flush=True)


def list_words(folder: Path, name: str) -> list[str]:
    database, table, _, targets = TASKS[name]
    words = [str(folder / database / "tables"), "--table", table]
    return [*words, "--targets", str(folder / database / "targets" / targets)] if targets else words


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(TASKS), help=", ".join(TASKS))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    for name in options.names:
        words, key = list_words(options.folder, name), TASKS[name][2]
        report_runs(name, words, key, options.seeds)


if __name__ == "__main__":
    main()
