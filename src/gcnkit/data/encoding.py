"""Fitting whichever encoder a data set needs, on one split."""

import logging
from dataclasses import replace

import numpy as np

from gcnkit.data.datasets import DatabaseDataset, Dataset
from gcnkit.data.features.edges import fit_edge_columns
from gcnkit.data.features.encoder import Encoded, Encoder, fit_encoder
from gcnkit.data.records.labels import Labels
from gcnkit.data.relational.encoder import fit_database_encoder
from gcnkit.data.relational.leaks import ask_about_leaks, warn_of_overwritten_columns

log = logging.getLogger(__name__)


def encode_dataset(
    dataset: Dataset, split: np.ndarray | None, train: np.ndarray, labels: Labels | None
) -> tuple[Dataset, Encoded]:
    """The data set as a model stores it, and how its columns were used."""
    if not isinstance(dataset, DatabaseDataset):
        past = None if split is None else dataset.past_rows(split)
        encoded = fit_encoder(dataset, train, labels, past)
        edge_columns, of_edges = fit_edge_columns(dataset, train, labels, past)
        encoded = replace(encoded, encoder=replace(encoded.encoder, edge_columns=edge_columns))
        return dataset.with_encoding(encoded.matrix, split).with_edge_features(of_edges), encoded
    assert dataset.table is not None
    entities = dataset.examples.entity[train]
    moments = dataset.moments[train]
    labels = labels and labels.take(train)
    has_times = dataset.examples.time is not None
    encoder, uses = fit_database_encoder(
        dataset.links, dataset.table, entities, moments, labels, dataset.horizon, has_times
    )
    leaks = ask_about_leaks(dataset.database, encoder, entities, labels) if labels else []
    overwritten = warn_of_overwritten_columns(dataset.links, encoder, moments) if has_times else []
    stored = dataset.with_encoder(encoder, split)
    log.info(f"Each example has {encoder.width:,} aggregates, from {len(encoder.tables):,} tables.")
    # The tables' encoders stay with the data set, so the model's own has no columns.
    own = Encoder([], conventions=dataset.conventions)
    return stored, Encoded(own, stored.feature_matrix, uses, leaks, overwritten)
