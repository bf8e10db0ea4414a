"""The time that a loaded model of a graph file takes to score one new node.

    python benchmarks/new_node.py MODEL graph.npz

Each new node copies the features and the edges of a random stored one, so it meets hubs as often
as real nodes do. It is given as two data frames.
"""

import argparse
import time

import numpy as np
import pandas as pd

import gcnkit


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("graph")
    parser.add_argument("--calls", type=int, default=100)
    args = parser.parse_args()
    model, seconds = gcnkit.load(args.model), []
    with np.load(args.graph) as data:
        x, (source, target) = data["x"], data["edges"]
    for twin in np.random.default_rng(0).choice(np.unique(source), args.calls + 1):
        nodes = pd.DataFrame(x[[twin]]).add_prefix("x").assign(id=len(x))
        edges = pd.DataFrame({"source": len(x), "target": target[source == twin]})
        start = time.perf_counter()
        model.predict(nodes, edges=edges)
        seconds.append(time.perf_counter() - start)
    middle, slow = 1000 * np.quantile(seconds[1:], [0.5, 0.9])
    print(f"First call {seconds[0]:.2f} s. Then a median of {middle:.0f} ms; 90% in {slow:.0f} ms.")


if __name__ == "__main__":
    main()
