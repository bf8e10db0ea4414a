"""Run ``gcnkit train``, or ``gcnkit tune``, on public data sets, and print the means over seeds.

python benchmarks/accuracy.py DATA_FOLDER [NAME ...] [--seeds 3] [--tune MINUTES]
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Each one's arguments, with paths inside the data folder.
DATA = {
    "cora": "planetoid/cora",
    "citeseer": "planetoid/citeseer",
    "pubmed": "planetoid/pubmed",
    "facebook": "facebook/facebook_target.csv --edges facebook/facebook_edges.csv "
    "--features facebook/facebook.json --label page_type",
    "lastfm": "lastfm/target.csv --edges lastfm/edges.csv",
    "amazon_computers": "amazon_computers/nodes.csv.gz --edges amazon_computers/edges.csv.gz "
    "--features amazon_computers/features.npz",
    "coauthor_cs": "coauthor_cs/nodes.csv.gz --edges coauthor_cs/edges.csv.gz "
    "--features coauthor_cs/features.npz",
    "minesweeper": "heterophilous/minesweeper.npz",
    "msr": "msr_action3d/clips.csv.gz --edges msr_action3d/bones.csv --id joint --graph clip "
    "--time frame --label action --split split --center 3",
    "molesol": "molesol/atoms.parquet molesol/graphs.parquet --edges molesol/bonds.parquet "
    "--graph graph --label log_solubility",
    "mutag": "tu/MUTAG --folds 10",
    "proteins": "tu/PROTEINS --folds 10",
    "cora-links": "planetoid/cora --task link",
}


def run(folder: Path, command: list[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        words = [sys.executable, "-m", "gcnkit", *command, "--out", f"{scratch}/model", "--json"]
        start = time.perf_counter()
        done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
        seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(done.stderr)
    metrics = json.loads(done.stdout)
    key = metrics["held_out"]["score"]
    return {
        **{name: metrics["test"][name] for name in (key, "accuracy") if name in metrics["test"]},
        **{f"{name}, {key}": scores[key] for name, scores in metrics["baselines"].items()},
        "calibration_error": metrics["held_out"].get("calibration_error", float("nan")),
        "trials": len(metrics["trials"]),
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(DATA), help=", ".join(DATA))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--tune", metavar="MINUTES")
    options = parser.parse_args()
    command = ["tune", "--minutes", options.tune] if options.tune else ["train"]
    for name in options.names:
        runs = []
        for seed in range(options.seeds):
            runs.append(run(options.folder, [*command, *DATA[name].split(), "--seed", str(seed)]))
            print(f"{name}, seed {seed}: {json.dumps(runs[-1])}", file=sys.stderr, flush=True)
        print(name)
        for key in runs[0]:
            values = [one[key] for one in runs]
            spread = f"{min(values):.4f} to {max(values):.4f}"
            print(f"  {key:28} {statistics.mean(values):9.4f}  ({spread})", flush=True)


if __name__ == "__main__":
    main()
