"""Generated graphs in which the cause of the label is known."""

import numpy as np
import pandas as pd


def nodes_and_edges(count=1000, degree=3, seed=0):
    """Random edges, and the random columns a to e."""
    rng = np.random.default_rng(seed)
    nodes = pd.DataFrame(rng.normal(size=(count, 5)), columns=list("abcde"))
    nodes.insert(0, "id", [f"n{k}" for k in range(count)])
    ends = nodes["id"].to_numpy()[rng.integers(count, size=(degree * count, 2))]
    return nodes, pd.DataFrame(ends, columns=["source", "target"])


def around(nodes, edges, column):
    """Each node's mean of a column, over its neighbours."""
    both = pd.concat([edges, edges.rename(columns={"source": "target", "target": "source"})])
    both = both.drop_duplicates().assign(
        value=lambda t: t["source"].map(nodes.set_index("id")[column])
    )
    return nodes["id"].map(both.groupby("target")["value"].mean()).fillna(0)


def noise(nodes, size):
    return size * np.random.default_rng(99).normal(size=len(nodes))
