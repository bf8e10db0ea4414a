"""The rule of time: no row depends on a later one.

Messages run only from the past (`graph.causal`), and a model is trained on a copy of the graph that
ends with the validation rows. So later rows can't reach it by any route: degrees, vocabularies,
BatchNorm's statistics or the sizes that `auto` goes by.
"""

import logging
from dataclasses import replace

import numpy as np

from gcnkit.data.cells.table import Table
from gcnkit.data.datasets.base import Edges, Graph, Rows
from gcnkit.data.matrices import compact
from gcnkit.data.questions import ask
from gcnkit.data.records.labels import Classes
from gcnkit.data.schema.snapshots import are_snapshots
from gcnkit.data.schema.time_columns import Times, possible_times
from gcnkit.data.splits.holdout import Groups
from gcnkit.data.splits.parts import NO_PART, TEST, TRAIN, VALID
from gcnkit.errors import quoted

log = logging.getLogger(__name__)


def find_times(
    table: Table, id_column: str, split: np.ndarray | None, edges: Edges
) -> Times | None:
    """The column that orders the parts of the split, or in which the same things recur."""
    candidates = list(possible_times(table))
    ordering = (times for times in candidates if split is not None and times.orders(split))
    recurring = (times for times in candidates if are_snapshots(table, id_column, times, edges))
    return next(ordering, None) or next(recurring, None)


def settle_times(graph: Graph) -> Graph:
    """The graph with the times that training obeys, if any."""
    times = graph.times
    if times is None or graph.transductive:
        return graph.sharing_adjacency(times=None) if times else graph
    column = quoted(times.column)
    if graph.split is None and graph.groups is None:
        ask(
            f"{graph.name}: the rows are the same things at several values of {column}. In a "
            "random split, a row would learn from its own future.",
            f"Pass --split-by {column} to test on the latest rows, or --transductive if the order "
            "doesn't matter.",
        )
        return graph.sharing_adjacency(times=None)
    log.info(f"No node hears from one with a later {column}. --transductive lifts that.")
    # A validation part or folds that are still to be made are then made by time too.
    groups = graph.groups or Groups(times.column, times.order, ordered=True)
    return graph.sharing_adjacency(groups=groups)


def past_rows(graph: Graph, split: np.ndarray) -> np.ndarray | None:
    """The rows that training may see, or None if the data has no times."""
    fitted = graph.required_labels().known & ((split == TRAIN) | (split == VALID))
    if graph.times is not None:
        order = graph.times.order
        return np.flatnonzero(order <= order[fitted].max())
    if graph.members and graph.groups and graph.groups.ordered and not graph.transductive:
        return np.flatnonzero(fitted)
    return None


def with_past_classes_first(graph: Graph, split: np.ndarray) -> Graph:
    """A class that only later rows have gets no output, and its rows count as mistakes."""
    labels = graph.labels
    if not isinstance(labels, Classes) or graph.times is None:
        return graph
    codes = labels.codes[(split == TRAIN) | (split == VALID)]
    is_seen = np.bincount(codes[codes >= 0], minlength=len(labels.classes)) > 0
    if is_seen.all():
        return graph
    order = np.argsort(~is_seen, kind="stable")
    codes = np.append(np.argsort(order), -1)[labels.codes]
    classes: list = [labels.classes[k] for k in order]
    return graph.sharing_adjacency(labels=Classes(codes, classes, int(is_seen.sum())))


def graph_up_to(stored: Graph, past: np.ndarray) -> Graph:
    """A model's graph without its later nodes and their edges."""
    if stored.times is None:
        return stored
    assert stored.split is not None
    place = np.full(stored.num_nodes, -1, np.int32)
    place[past] = np.arange(len(past))
    edges = replace(
        stored.edges, source=place[stored.edges.source], target=place[stored.edges.target]
    )
    split, labels = stored.split[past], stored.required_labels().take(past)
    if np.count_nonzero(split == TEST) < np.count_nonzero(stored.split == TEST):
        split[split == TEST] = NO_PART  # An epoch's score on some of them would mislead.
    if isinstance(labels, Classes):
        labels = labels.only_learned()
    return replace(
        stored,
        ids=stored.ids.take(past),
        edges=edges.select((edges.source >= 0) & (edges.target >= 0)),
        features=Rows(matrix=compact(stored.feature_matrix[past])),
        labels=labels,
        split=split,
        groups=None,
        times=stored.times.take(past),
    )
