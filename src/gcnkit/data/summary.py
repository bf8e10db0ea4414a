"""Facts about a graph that bear on how well a model can do on it."""

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from gcnkit.data.datasets import (
    Collection,
    DatabaseDataset,
    Dataset,
    NodeDataset,
)
from gcnkit.data.records.labels import Classes, Labels
from gcnkit.errors import pluralise, quote
from gcnkit.graph import Adjacency

SHOWN_CLASSES = 6


@dataclass(frozen=True, kw_only=True)
class Summary:
    nodes: int
    edges: int
    directed: bool
    weighted: bool = False
    repeated_edges: int = (
        0  # Rows that list an edge again; if it is undirected, in either direction.
    )
    self_loops: int = 0
    components: int = 0
    largest_component: int = 0
    isolated_nodes: int = 0
    classes: dict[str, int]
    unlabelled: int
    homophily: float | None = None  # The share of edges between labelled nodes that join one class.
    homophily_by_chance: float | None = None
    members: dict[str, int]  # How many graphs, signals or clips there are, under that word.
    # The least, the median and the most nodes, or frames.
    member_sizes: list[int] = field(default_factory=list)

    @property
    def labelled(self) -> int:
        return sum(self.classes.values())

    def lines(self) -> list[str]:
        kind = "directed" if self.directed else "undirected"
        if self.weighted:
            kind += ", weighted"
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
        return lines + self._describe_labels(unit)

    def _describe_labels(self, unit: str) -> list[str]:
        lines = []
        if ranked := sorted(self.classes.items(), key=lambda item: -item[1]):
            shown, others = ranked[:SHOWN_CLASSES], ranked[SHOWN_CLASSES:]
            shares = ", ".join(f"{quote(k)} {n / self.labelled:.1%}" for k, n in shown)
            rest = f" and {len(others):,} more" if others else ""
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


def summarise(dataset: Dataset) -> Summary:
    classes = _count_classes(dataset.examples.label)
    if isinstance(dataset, DatabaseDataset):
        return _summarise_database(dataset, classes)
    edges = dataset.edges
    adjacency = dataset.adjacency
    labels = dataset.examples.label
    components = _component_sizes(adjacency)
    loops = int(np.count_nonzero(edges.source == edges.target))
    homophily, by_chance = None, None
    if isinstance(labels, Classes) and isinstance(dataset, NodeDataset):
        homophily, by_chance = _measure_homophily(adjacency, labels)
    members = {}
    member_sizes = []
    if isinstance(dataset, Collection):
        members = {f"{dataset.unit}s": len(dataset.ids)}
        member_sizes = np.quantile(dataset.sizes, [0, 0.5, 1], method="lower").tolist()
    return Summary(
        nodes=dataset.num_nodes,
        edges=adjacency.num_edges,
        directed=edges.directed,
        weighted=edges.weight is not None,
        repeated_edges=len(edges.source) - loops - adjacency.num_edges,
        self_loops=loops,
        components=len(components),
        largest_component=int(components.max()),
        isolated_nodes=int(np.count_nonzero(components == 1)),
        classes=classes,
        unlabelled=int(np.count_nonzero(~labels.known)) if labels else len(dataset.ids),
        homophily=homophily,
        homophily_by_chance=by_chance,
        members=members,
        member_sizes=member_sizes,
    )


@dataclass(frozen=True, kw_only=True)
class DatabaseSummary(Summary):
    """Its nodes are the rows of all tables, and its edges their references."""

    num_tables: int = 0

    def lines(self) -> list[str]:
        sizes = f"{self.nodes:,} rows in {pluralise(self.num_tables, 'table')}"
        lines = [f"{sizes}, with {pluralise(self.edges, 'reference')}."]
        if examples := self.members["examples"]:
            lines.append(f"{pluralise(examples, 'example')}.")
        return lines + self._describe_labels("examples")


def _summarise_database(dataset: DatabaseDataset, classes: dict[str, int]) -> Summary:
    labels = dataset.examples.label
    return DatabaseSummary(
        nodes=dataset.num_nodes,
        edges=len(dataset.edges.source),
        directed=True,
        classes=classes,
        unlabelled=int(np.count_nonzero(~labels.known)) if labels else len(dataset.examples),
        members={"examples": len(dataset.examples)},
        num_tables=len(dataset.database.tables),
    )


def _count_classes(labels: Labels | None) -> dict[str, int]:
    if not isinstance(labels, Classes):
        return {}
    counts = np.bincount(labels.codes[labels.known], minlength=len(labels.classes))
    return dict(zip(labels.names, counts.tolist(), strict=True))


def _component_sizes(adjacency: Adjacency) -> np.ndarray:
    pattern = adjacency.matrix.pattern
    entries = np.ones(len(pattern.columns)), pattern.columns, pattern.starts
    # In a symmetric matrix the strong components are the weak ones, and need no transpose.
    connection = "weak" if adjacency.directed else "strong"
    _, component = connected_components(sp.csr_array(entries, pattern.shape), connection=connection)
    return np.bincount(component)


def _measure_homophily(adjacency: Adjacency, labels: Classes) -> tuple[float | None, float | None]:
    """The share of edges between labelled nodes that join one class, and that share by chance."""
    pattern = adjacency.matrix.pattern
    rows = pattern.rows()
    receivers, senders = labels.codes[rows], labels.codes[pattern.columns]
    counts = (receivers >= 0) & (senders >= 0) & (rows != pattern.columns)
    if not counts.any():
        return None, None
    receivers, senders = receivers[counts], senders[counts]
    receiving, sending = (
        np.bincount(codes, minlength=len(labels.classes)) / len(codes)
        for codes in (receivers, senders)
    )
    return float((receivers == senders).mean()), float(receiving @ sending)
