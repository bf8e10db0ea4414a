"""How a graph would be trained on, without training."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from gcnkit.data.datasets import (
    Dataset,
)
from gcnkit.data.features.encoder import fit_encoder
from gcnkit.data.questions import collecting_questions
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


def inspect(dataset: Dataset, seed: int) -> Inspection:
    """What would stop `fit` is a warning here, so that all the rest can still be seen."""
    train, labels, sizes, past = np.arange(len(dataset.ids)), None, {}, None
    try:
        dataset = dataset.prepare_examples(seed)
        split = dataset.holdout(seed).split()
        labels = dataset.labels
        split = np.where(labels.known, split, -1)
        past = dataset.past_rows(split)
        train = np.flatnonzero(split == TRAIN)
        sizes = {part: int(np.count_nonzero(split == k)) for k, part in enumerate(PARTS)}
    except InputError as error:
        warn(str(error).replace("\n", " "))
    encoded, summary = fit_encoder(dataset, train, labels, past), summarise(dataset)
    for doubt in summary.doubts():
        warn(doubt)
    columns = dataset.node_roles | encoded.uses
    return Inspection(summary, encoded.matrix.shape[1], sizes, columns, dataset.edge_roles)
