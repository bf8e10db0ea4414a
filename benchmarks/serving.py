"""The time that ``gcnkit serve`` takes for one new node, and how it holds up under load.

    python benchmarks/serving.py MODEL graph.npz [--clients 16 --minutes 5]

Each new node copies the features and the edges of a random stored one, so it meets hubs as often
as real nodes do. Under load, a tenth of the requests are bad, and every other answer is compared
with that of `Model.predict`. It needs Linux, and httpx.
"""

import argparse
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pandas as pd
from tables import print_table

import gcnkit

Body = dict[str, Any]
CHECKED = 100  # Different requests under load.


def make_bodies(graph: Path, count: int) -> list[Body]:
    with np.load(graph) as data:
        x, (source, target) = data["x"], data["edges"]
    return [
        {
            "nodes": [
                {f"x{k}": value for k, value in enumerate(x[twin].tolist())} | {"id": len(x)}
            ],
            "edges": [{"source": len(x), "target": end} for end in target[source == twin].tolist()],
        }
        for twin in np.random.default_rng(0).choice(np.unique(source), count)
    ]


def spoil(body: Body, way: int) -> Body:
    node = body["nodes"][0]
    return [
        body | {"nodes": [node | {"x3": "tall"}]},
        body | {"nodes": [node | {"id": 5}]},
        body | {"edges": [{"source": node["id"], "target": "nobody"}]},
        {"nodes": "nodes.csv"},
    ][way]


def time_calls(address: str, bodies: list[Body]) -> list[float]:
    """In milliseconds: the median, 90% and 99%. The first call loads kernels, and is left out."""
    seconds = []
    with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
        for body in bodies:
            start = time.perf_counter()
            client.post("/predict", json=body).raise_for_status()
            seconds.append(time.perf_counter() - start)
    return (1000 * np.quantile(seconds[1:], [0.5, 0.9, 0.99])).tolist()


def call_until(end: float, address: str, cases: list[tuple[Body, pd.Series]], seed: int) -> Counter:
    rng, outcomes = np.random.default_rng(seed), Counter()
    with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
        while time.monotonic() < end:
            body, wanted = cases[rng.integers(len(cases))]
            if rng.random() < 0.1:
                status = client.post("/predict", json=spoil(body, rng.integers(4))).status_code
                outcomes[
                    "bad requests refused" if status == 422 else f"WRONG: {status} for bad input"
                ] += 1
            elif (response := client.post("/predict", json=body)).is_success:
                (found,) = response.json()["predictions"]
                gap = max(abs(found[name] - value) for name, value in wanted.items())
                outcomes["right answers" if gap < 1e-4 else "WRONG: another answer"] += 1
            else:
                outcomes[f"WRONG: {response.status_code}"] += 1
    return outcomes


def read_mib(pid: int) -> int:
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


def put_under_load(address: str, pid: int, bodies: list[Body], args: argparse.Namespace) -> None:
    model = gcnkit.load(args.model)
    tables = [model.predict(*map(pd.DataFrame, body.values())) for body in bodies]
    cases = list(zip(bodies, (table.filter(like="p_").iloc[0] for table in tables), strict=True))
    end, memory = time.monotonic() + 60 * args.minutes, []
    with ThreadPoolExecutor(args.clients) as pool:
        calls = [pool.submit(call_until, end, address, cases, k) for k in range(args.clients)]
        for _ in range(10):
            time.sleep(6 * args.minutes)
            memory.append(read_mib(pid))
        outcomes = sum((call.result() for call in calls), Counter())
    counts = ", ".join(f"{count:,} {name}" for name, count in sorted(outcomes.items()))
    print(f"With {args.clients} clients for {60 * args.minutes:.0f} s: {counts}.")
    print(f"The server stayed between {min(memory):,} and {max(memory):,} MiB.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("graph", type=Path)
    parser.add_argument("--calls", type=int, default=1000)
    parser.add_argument("--clients", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=5)
    args = parser.parse_args()
    bodies = make_bodies(args.graph, args.calls + 1)
    command = [sys.executable, "-m", "gcnkit", "serve", args.model, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://[\d.]+:\d+", server.stderr.readline())[0]
            row = [*time_calls(address, bodies), read_mib(server.pid)]
            print_table(["Median, ms", "90%", "99%", "The server's MiB"], [row])
            if args.clients:
                put_under_load(address, server.pid, bodies[:CHECKED], args)
        finally:
            server.terminate()


if __name__ == "__main__":
    main()
