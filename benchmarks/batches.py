"""How long gcnkit and PyG's NeighborLoader take to the same validation accuracy, in mini-batches.

    python benchmarks/batches.py graph.npz [--epochs 5]

PyG gets the tuned allocator. gcnkit's times include each epoch's evaluation, and PyG's don't.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from itertools import accumulate
from pathlib import Path

from contenders import TUNED, pyg_lib_python


def run(name: str, command: list, environment: dict[str, str]) -> list[tuple[float, float]]:
    """After each epoch, the seconds so far and the accuracy."""
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    history = json.loads(done.stdout)["history"]
    seconds = accumulate(epoch["seconds"] for epoch in history)
    curve = list(zip(seconds, (epoch["valid"]["accuracy"] for epoch in history), strict=True))
    steps = ", ".join(f"{score:.2%} at {time:.1f} s" for time, score in curve)
    print(f"{name}: {steps}", file=sys.stderr)
    return curve


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("graph")
    parser.add_argument("--epochs", type=int, default=5)
    args = parser.parse_args()
    script = Path(__file__).with_name("batches_peer.py")
    theirs = run("PyG", [pyg_lib_python(), "-E", script, args.graph, str(args.epochs)], TUNED)
    with tempfile.TemporaryDirectory() as scratch:
        flags = f"--preset arxiv --batch-size 4096 --epochs {2 * args.epochs} --json".split()
        train = [sys.executable, "-m", "gcnkit", "train", args.graph, *flags, "--out", scratch]
        ours = run("gcnkit", train, {})
    seconds, best = max(theirs, key=lambda point: point[1])
    reached = next((time for time, score in ours if score >= best), None)
    print(f"PyG's best of {args.epochs} epochs is {best:.1%} on validation, after {seconds:.0f} s.")
    if reached:
        print(f"gcnkit has that after {reached:.0f} s, {seconds / reached:.1f} times as soon.")
    else:
        print("gcnkit doesn't reach that.")


if __name__ == "__main__":
    main()
