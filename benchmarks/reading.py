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

KINDS = "numbers", "text ids", "weighted"


def write(path: str, kind: str, rows: int) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    rng, nodes = np.random.default_rng(0), np.arange(rows // 10)
    ids = pa.array([f"user_{k:08d}" for k in nodes] if kind == "text ids" else nodes)
    ends = np.sort(rng.integers(len(ids), size=(2, rows)), axis=0)
    columns = {"source": ids.take(ends[0]), "target": ids.take(ends[1])}
    columns |= {"weight": rng.random(rows).round(4)} if kind == "weighted" else {}
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def read(path: str) -> None:
    start = time.perf_counter()
    from gcnkit import Adjacency, read

    Adjacency.from_edges([0], [1])
    ready, before = time.perf_counter(), peak_mib()
    edges = read(edges=path).adjacency.num_edges
    end = time.perf_counter()
    print(f"{edges:12,}{end - ready:9.2f}{end - start:16.2f}{peak_mib():10.0f}{before:13.0f}")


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
        print(
            f"{'':10}{'edges':>12}{'seconds':>9}{'with start-up':>16}{'peak MiB':>10}  at start-up"
        )
        with tempfile.TemporaryDirectory() as folder:
            path, this = Path(folder, "edges.csv"), [sys.executable, __file__]
            for kind in KINDS:
                for rows in args.rows // 10, args.rows:
                    subprocess.run([*this, "--rows", str(rows), "--write", path, kind], check=True)
                    print(f"{kind:10}", end="", flush=True)
                    subprocess.run([*this, "--read", path], check=True)


if __name__ == "__main__":
    main()
