"""Seconds an epoch and peak memory in each mode of training, on a graph and on a larger one.

    python benchmarks/scaling.py graph.npz larger.npz

It needs Linux.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from tables import print_table

BATCHES = "--batch-size", "4096", "--epochs", "2"
LAUNCHER = "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"


def memory(process: int) -> tuple[int, int]:
    """In MiB: the most that was ever resident, and what no file backs at this moment."""
    fields = (line.split() for line in Path(f"/proc/{process}/status").read_text().splitlines())
    sizes = {field[0]: int(field[1]) // 1024 for field in fields if field[-1] == "kB"}
    return sizes["VmHWM:"], sizes["RssAnon:"] + sizes["RssShmem:"]


def watch(command: list[str]) -> tuple[dict, list[tuple[int, int]]]:
    """The metrics that it prints, and the peaks of each process that it starts, in their order."""
    peaks: dict[int, tuple[int, int]] = {}
    with tempfile.TemporaryFile("w+") as out:
        child = subprocess.Popen(command, stdout=out, stderr=subprocess.DEVNULL)
        processes, looked = [], 0.0
        while child.poll() is None:
            with suppress(OSError, KeyError, psutil.Error):
                if time.perf_counter() > looked + 1:
                    found = psutil.Process(child.pid).children(recursive=True)
                    processes, looked = [child.pid, *(p.pid for p in found)], time.perf_counter()
                for process in filter(lambda pid: Path(f"/proc/{pid}").exists(), processes):
                    resident, unbacked = memory(process)
                    peaks[process] = resident, max(unbacked, peaks.get(process, (0, 0))[1])
            time.sleep(0.02)
        if child.returncode:
            sys.exit(f"This failed: {' '.join(command)}")
        out.seek(0)
        return json.load(out), [peaks[process] for process in sorted(peaks)]


def measure(mode: str, graph: str, flags: tuple[str, ...], launcher: tuple[str, ...] = ()) -> list:
    with tempfile.TemporaryDirectory() as scratch:
        train = "-m", "gcnkit", "train", graph, "--preset", "arxiv", "--json", *flags
        metrics, peaks = watch([sys.executable, *launcher, *train, "--out", f"{scratch}/model"])
    workers = peaks[1:3] if launcher else peaks[:1]
    cells = ("; ".join(f"{peak:,}" for peak in kind) for kind in zip(*workers, strict=True))
    return [mode, metrics["nodes"], metrics["epoch_seconds"], *cells]


def main() -> None:
    graphs, whole = sys.argv[1:3], ("--epochs", "4")
    runs = [("Whole graph", graph, whole) for graph in graphs]
    runs += [("Batches of 4,096", graph, BATCHES) for graph in graphs]
    runs += [("Two processes: the leader; the other", graphs[0], whole, LAUNCHER)]
    header = "Mode", "Nodes", "Seconds an epoch", "MiB", "MiB that no file backs"
    print_table(header, (measure(*run) for run in runs))


if __name__ == "__main__":
    main()
