"""How a graph would be trained on, without training."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from gcnkit.data.datasets.base import Graph
from gcnkit.data.features.encoder import fit_encoder
from gcnkit.data.questions import collecting_questions
from gcnkit.data.splits.causality import past_rows, settle_times
from gcnkit.data.splits.pairs import with_pairs
from gcnkit.data.splits.parts import PARTS, TRAIN
from gcnkit.data.summary import Summary, summarise
from gcnkit.errors import InputError, warn


@dataclass(frozen=True)
class Inspection:
    summary: Summary
    features: int
    split: dict[str, int]  # The labelled rows in each part.
    columns: dict[str, str]
    edge_columns: dict[str, str]


@contextmanager
def listing_questions() -> Iterator[None]:
    """The questions that would stop training become warnings."""
    with collecting_questions() as questions:
        try:
            yield
        finally:
            for question in questions:
                warn(question.replace("\n", " "))


def inspect(graph: Graph, seed: int) -> Inspection:
    """What would stop `fit` is a warning here, so that all the rest can still be seen."""
    train, labels, sizes, past = np.arange(len(graph.ids)), None, {}, None
    try:
        graph = with_pairs(graph, seed) if graph.for_links else settle_times(graph)
        split = graph.holdout(seed).split(graph.split)
        labels = graph.required_labels()
        split = np.where(labels.known, split, -1)
        past = past_rows(graph, split)
        train = np.flatnonzero(split == TRAIN)
        sizes = {part: int(np.count_nonzero(split == k)) for k, part in enumerate(PARTS)}
    except InputError as error:
        warn(str(error).replace("\n", " "))
    encoded, summary = fit_encoder(graph, train, labels, past), summarise(graph)
    for doubt in summary.doubts():
        warn(doubt)
    columns = graph.node_roles | encoded.uses
    return Inspection(summary, encoded.matrix.shape[1], sizes, columns, graph.edge_roles)
