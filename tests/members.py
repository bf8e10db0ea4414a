"""Generated collections, as a node table and an edge table."""

import numpy as np
import pandas as pd


def rings_and_chains(count, first=0):
    """Only the edges tell the two kinds apart."""
    rng, nodes, edges = np.random.default_rng(first), [], []
    for k in range(first, first + count):
        size, ring = int(rng.integers(4, 9)), k % 2
        facts = {"graph": f"g{k}", "label": ["chain", "ring"][ring], "size": size}
        nodes += [facts | {"id": n, "noise": rng.normal()} for n in range(size)]
        edges += [(f"g{k}", n, (n + 1) % size) for n in range(size - 1 + ring)]
    return pd.DataFrame(nodes), pd.DataFrame(edges, columns=["graph", "source", "target"])


def signals(count, first=0):
    """On a path of six nodes, a bump at one end or at the other."""
    rng = np.random.default_rng(first)
    rows = [
        (f"s{k}", n, "ab"[k % 2], rng.normal(2.0 * (n == 5 * (k % 2)), 0.3))
        for k in range(first, first + count)
        for n in range(6)
    ]
    path = pd.DataFrame({"source": range(5), "target": range(1, 6)})
    return pd.DataFrame(rows, columns=["graph", "id", "label", "value"]), path


def clips(count, first=0):
    """The last of four joints rises or sinks, in clips of different lengths."""
    rng, rows = np.random.default_rng(first), []
    for k in range(first, first + count):
        frames, way = int(rng.integers(6, 11)), 1 - 2 * (k % 2)
        for t, joint in np.ndindex(frames, 4):
            x, y = rng.normal([joint, way * (joint == 3) * (t / frames - 0.5)], 0.03)
            rows.append((f"c{k}", t, joint, ["up", "down"][k % 2], x, y))
    bones = pd.DataFrame({"source": [0, 1, 2], "target": [1, 2, 3]})
    return pd.DataFrame(rows, columns=["graph", "frame", "id", "label", "x", "y"]), bones
