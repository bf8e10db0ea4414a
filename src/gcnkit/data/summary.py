"""Facts about a graph that bear on how well a model can do on it."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from gcnkit.data.datasets.base import Graph
from gcnkit.data.records.labels import Classes
from gcnkit.errors import quoted

SHOWN_CLASSES = 6


@dataclass(frozen=True)
class Summary:
    nodes: int
    edges: int
    directed: bool
    weighted: bool
    repeated_edges: int  # Rows that list an edge again; if it is undirected, in either direction.
    self_loops: int
    components: int
    largest_component: int
    isolated_nodes: int
    classes: dict[str, int]
    unlabelled: int
    homophily: float | None  # The share of edges between labelled nodes that join one class.
    homophily_by_chance: float | None
    members: dict[str, int]  # How many graphs, signals or clips there are, under that word.
    member_sizes: list[int]  # The least, the median and the most nodes, or frames.

    @property
    def labelled(self) -> int:
        return sum(self.classes.values())

    def lines(self, classes: int = SHOWN_CLASSES) -> list[str]:
        kind = ("directed" if self.directed else "undirected") + ", weighted" * self.weighted
        lines = [
            f"{self.nodes:,} nodes and {self.edges:,} {kind} edges. Repeated edges: "
            f"{self.repeated_edges:,}. Self loops: {self.self_loops:,}.",
            f"Components: {self.components:,}, the largest with "
            f"{self.largest_component / self.nodes:.1%} of the nodes. "
            f"Isolated nodes: {self.isolated_nodes:,}.",
        ]
        unit = next(iter(self.members), "nodes")
        if unit in ("graphs", "clips"):
            least, median, most = self.member_sizes
            sizes = f"{least:,} to {most:,} {'frames' if unit == 'clips' else 'nodes'}"
            lines = [
                f"{self.members[unit]:,} {unit}, of {sizes}; the median is {median:,}.",
                lines[0],
            ]
        elif self.members:
            lines = [f"{self.members[unit]:,} {unit} on one graph.", lines[0]]
        if ranked := sorted(self.classes.items(), key=lambda item: -item[1]):
            shares = ", ".join(f"{quoted(k)} {n / self.labelled:.1%}" for k, n in ranked[:classes])
            rest = f" and {len(ranked) - classes:,} more" if len(ranked) > classes else ""
            unlabelled = f"{unit.capitalize()} without a label: {self.unlabelled:,}."
            lines.append(f"Classes: {shares}{rest}. {unlabelled}")
        if self.homophily is not None:
            lines.append(
                f"Neighbours share a label on {self.homophily:.1%} of edges. "
                f"By chance, {self.homophily_by_chance:.1%} would."
            )
        return lines

    def doubts(self) -> list[str]:
        """What may be a slip in the files, though it need not be."""
        found = []
        if self.isolated_nodes > self.nodes / 2:
            found.append("Most nodes have no edge. Check that the edge table is complete.")
        if self.classes and max(self.classes.values()) >= 0.9 * self.labelled:
            found.append("One class has 90% of the labels or more, so accuracy will say little.")
        chance = self.homophily_by_chance
        if (
            self.homophily is not None
            and chance
            and abs(self.homophily - chance) < 0.03 * (1 - chance)
        ):
            found.append(
                "Neighbours share a label about as often as any two nodes do. If they should be "
                "alike, check that the edges and the nodes use the same ids."
            )
        return found


def summarise(graph: Graph) -> Summary:
    edges, pattern, count = graph.edges, graph.adjacency.matrix.pattern, graph.num_nodes
    links = sp.csr_array(
        (np.ones(len(pattern.columns)), pattern.columns, pattern.starts), pattern.shape
    )
    # In a symmetric matrix the strong components are the weak ones, and need no transpose.
    _, component = connected_components(links, connection="weak" if edges.directed else "strong")
    del links
    sizes, loops = np.bincount(component), int(np.count_nonzero(edges.source == edges.target))
    labels = graph.labels if isinstance(graph.labels, Classes) else Classes(np.full(count, -1), [])
    codes, names = labels.codes, labels.classes
    members = np.bincount(codes[codes >= 0], minlength=len(names))

    rows, codes = pattern.rows(), np.full(count, -1) if graph.members else codes
    a, b = codes[rows], codes[pattern.columns]
    known = (a >= 0) & (b >= 0) & (rows != pattern.columns)
    a, b = a[known], b[known]
    shares = [np.bincount(ends, minlength=len(names)) / max(len(ends), 1) for ends in (a, b)]
    return Summary(
        nodes=count,
        edges=graph.adjacency.num_edges,
        directed=edges.directed,
        weighted=edges.weight is not None,
        repeated_edges=len(edges.source) - loops - graph.adjacency.num_edges,
        self_loops=loops,
        components=len(sizes),
        largest_component=int(sizes.max()),
        isolated_nodes=int(np.count_nonzero(sizes == 1)),
        classes={str(name): int(size) for name, size in zip(names, members, strict=True)},
        unlabelled=int(np.count_nonzero(~graph.labels.known)) if graph.labels else len(graph.ids),
        homophily=float((a == b).mean()) if len(a) else None,
        homophily_by_chance=float(shares[0] @ shares[1]) if len(a) else None,
        members={f"{graph._unit}s": len(graph.ids)} if graph.members else {},
        member_sizes=[]
        if not graph.members
        else np.quantile(graph.members.sizes, [0, 0.5, 1], method="lower").tolist(),
    )


def degrees(graph: Graph) -> np.ndarray:
    """Each node's edges, in either direction."""
    pattern = graph.adjacency.matrix.pattern
    rows = pattern.rows()
    ends = (rows, pattern.columns) if graph.edges.directed else (rows,)
    return np.sum(
        [np.bincount(e[rows != pattern.columns], minlength=graph.num_nodes) for e in ends], 0
    )
