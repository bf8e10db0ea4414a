"""Run a command, and print its time and the peak memory of each process that it starts. For Linux.

    python benchmarks/scaling.py gcnkit train graph.npz --preset arxiv --batch-size 4096 --json

Where the command prints a model's metrics, its losses and seconds an epoch are shown too.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil


def memory(process: int) -> tuple[int, int]:
    """In MiB: the most that was ever resident, and what no file backs at this moment."""
    fields = (line.split() for line in Path(f"/proc/{process}/status").read_text().splitlines())
    sizes = {field[0]: int(field[1]) // 1024 for field in fields if field[-1] == "kB"}
    return sizes["VmHWM:"], sizes["RssAnon:"] + sizes["RssShmem:"]


def main() -> None:
    peaks: dict[int, tuple[int, int]] = {}
    with tempfile.TemporaryFile("w+") as out:
        start, child = time.perf_counter(), subprocess.Popen(sys.argv[1:], stdout=out)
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
        print(f"Exit status {child.returncode}, after {time.perf_counter() - start:.0f} s.")
        for resident, unbacked in peaks.values():
            print(f"A process peaked at {resident:,} MiB, and at {unbacked:,} MiB without files.")
        out.seek(0)
        with suppress(ValueError, KeyError):
            metrics = json.load(out)
            print(f"{metrics['epoch_seconds']:.3f} s an epoch. Test: {metrics['test']}")
            print("Losses:", *(f"{epoch['loss']:.6f}" for epoch in metrics["history"][:10]))


if __name__ == "__main__":
    main()
