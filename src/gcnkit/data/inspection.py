"""How a graph would be trained on, without training."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np

from gcnkit.data.arguments import GraphSource, obtain_dataset
from gcnkit.data.database import schema_file
from gcnkit.data.database.description import describe_database
from gcnkit.data.datasets import DatabaseDataset, Dataset
from gcnkit.data.encoding import encode_dataset
from gcnkit.data.questions import collecting_questions
from gcnkit.data.splits.parts import NO_PART, PARTS, TRAIN
from gcnkit.data.summary import summarise
from gcnkit.errors import InputError, check_number, recording_warnings, warn


def inspect(
    graph: GraphSource,
    seed: int = 0,
    *,
    write_schema: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Say how the data would be encoded and split, and what is suspect in it, without training.

    What would stop `fit` is a warning here, so that all the rest can still be seen.

    Args:
        graph: The data. Given a function that calls `read`, its questions are warnings too.
        seed: Decides the split, where the data has none.
        write_schema: For a database, a TOML file to write its schema to, for editing.
        overwrite: Replace that file.

    Returns:
        What ``gcnkit inspect --json`` prints. `summarize` turns it into text.
    """
    check_number("seed", seed, 0, 2**62)
    with recording_warnings() as warnings, _listing_questions():
        dataset = obtain_dataset(graph)
        if write_schema is not None:
            if not isinstance(dataset, DatabaseDataset):
                raise InputError(f"{dataset.name} is no database.\nLeave out --write-schema.")
            schema_file.write_schema(dataset.database, write_schema, overwrite)
        facts = collect_facts(dataset, int(seed))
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
    facts: dict[str, Any] = {"features": 0, "split": {}, "columns": {}}
    if isinstance(dataset, DatabaseDataset):
        facts |= describe_database(dataset.database)
    if not isinstance(dataset, DatabaseDataset) or dataset.table is not None:
        dataset, rehearsal = _rehearse(dataset, seed)
        facts |= rehearsal
    summary = summarise(dataset)
    for doubt in summary.doubts():
        warn(doubt)
    counts = asdict(summary)
    members = counts.pop("members")
    return {**members, **counts, **facts, "edge_columns": dict(dataset.edge_roles)}


def _rehearse(dataset: Dataset, seed: int) -> tuple[Dataset, dict[str, Any]]:
    """Split and encode as training would. Returns the prepared data set, and what came of it."""
    train = np.arange(len(dataset.examples))
    labels, split, sizes = None, None, {}
    try:
        dataset = dataset.prepare_examples(seed)
        split = np.where(dataset.labels.known, dataset.holdout(seed).split(), NO_PART)
        labels = dataset.labels
        train = np.flatnonzero(split == TRAIN)
        sizes = {part: int(np.count_nonzero(split == k)) for k, part in enumerate(PARTS)}
    except InputError as error:
        warn(str(error).replace("\n", " "))
    _, encoded = encode_dataset(dataset, split, train, labels)
    columns = dataset.node_roles | encoded.uses
    return dataset, {"features": encoded.matrix.shape[1], "split": sizes, "columns": columns}
