"""The time and memory that an edge CSV takes to become an `Adjacency`, at two sizes.

    python benchmarks/reading.py [--rows 10000000]

The edges are random, between a tenth as many nodes. Each file is read in a process of its own, and
its memory includes the libraries'. It needs Linux or macOS.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tables import print_table

KINDS = "Numbers as ids", "Text as ids", "With weights"


def write(path: str, kind: str, rows: int) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    rng, nodes = np.random.default_rng(0), np.arange(rows // 10)
    ids = pa.array([f"user_{k:08d}" for k in nodes] if kind == "Text as ids" else nodes)
    ends = np.sort(rng.integers(len(ids), size=(2, rows)), axis=0)
    columns = {"source": ids.take(ends[0]), "target": ids.take(ends[1])}
    columns |= {"weight": rng.random(rows).round(4)} if kind == "With weights" else {}
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def read(path: str) -> None:
    from gcnkit import Adjacency, read

    Adjacency.from_edges([0], [1])
    start = time.perf_counter()
    assert read(edges=path).adjacency.num_edges
    print(f"{time.perf_counter() - start:.1f} s, {peak_mib():,.0f} MiB")


def measure(kind: str, rows: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path, this = Path(folder, "edges.csv"), [sys.executable, __file__]
        subprocess.run([*this, "--rows", str(rows), "--write", path, kind], check=True)
        return subprocess.check_output([*this, "--read", path], text=True).strip()


def peak_mib() -> float:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=10**7)
    parser.add_argument("--write", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--read", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.write:
        write(*args.write, args.rows)
    elif args.read:
        read(args.read)
    else:
        sizes = args.rows // 10, args.rows
        rows = ([kind, *(measure(kind, size) for size in sizes)] for kind in KINDS)
        print_table(["", *(f"{size:,} rows" for size in sizes)], rows)


if __name__ == "__main__":
    main()
