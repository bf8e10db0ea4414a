"""How a graph would be trained on, without training."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np

from gcnkit.data.arguments import GraphSource, obtain_dataset
from gcnkit.data.datasets import Dataset
from gcnkit.data.features.encoder import fit_encoder
from gcnkit.data.questions import collecting_questions
from gcnkit.data.splits.parts import NO_PART, PARTS, TRAIN
from gcnkit.data.summary import summarise
from gcnkit.errors import InputError, check_number, recording_warnings, warn


def inspect(graph: GraphSource, seed: int = 0) -> dict[str, Any]:
    """Say how the data would be encoded and split, and what is suspect in it, without training.

    What would stop `fit` is a warning here, so that all the rest can still be seen. Given a
    function that calls `read`, the questions that would stop `read` are warnings too.
    """
    check_number("seed", seed, 0, 2**62)
    with recording_warnings() as warnings, _listing_questions():
        facts = collect_facts(obtain_dataset(graph), int(seed))
    return facts | {"warnings": warnings}


@contextmanager
def _listing_questions() -> Iterator[None]:
    with collecting_questions() as questions:
        try:
            yield
        finally:
            for question in questions:
                warn(question.replace("\n", " "))


def collect_facts(dataset: Dataset, seed: int) -> dict[str, Any]:
    train = np.arange(len(dataset.ids))
    labels = None
    sizes = {}
    past = None
    try:
        dataset = dataset.prepare_examples(seed)
        split = dataset.holdout(seed).split()
        labels = dataset.labels
        split = np.where(labels.known, split, NO_PART)
        past = dataset.past_rows(split)
        train = np.flatnonzero(split == TRAIN)
        sizes = {part: int(np.count_nonzero(split == k)) for k, part in enumerate(PARTS)}
    except InputError as error:
        warn(str(error).replace("\n", " "))
    encoded = fit_encoder(dataset, train, labels, past)
    summary = summarise(dataset)
    for doubt in summary.doubts():
        warn(doubt)
    counts = asdict(summary)
    members = counts.pop("members")
    return {
        **members,
        **counts,
        "features": encoded.matrix.shape[1],
        "split": sizes,
        "columns": dataset.node_roles | encoded.uses,
        "edge_columns": dict(dataset.edge_roles),
    }
