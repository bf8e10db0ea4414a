"""Predicting for a database's examples."""

from typing import Any

import numpy as np
import torch
from torch import nn

from gcnkit.data.datasets import DatabaseDataset
from gcnkit.data.relational.encoder import DatabaseEncoder, Sequences, sequence_columns
from gcnkit.data.relational.meanings import Meaning, list_meanings
from gcnkit.inference.inputs import dropout_keys
from gcnkit.inference.kinds.collection import BatchedInference, Loader
from gcnkit.inference.predictor import Predictor
from gcnkit.inference.trees.blend import View
from gcnkit.kernels.csr import Csr, Pattern
from gcnkit.kernels.segments import ranges, starts_of
from gcnkit.nn.models.architecture import Architecture
from gcnkit.nn.models.relational import (
    MEMBERS,
    MOST_EVENTS,
    PARTITIONS,
    Events,
    RelationalNetwork,
)

TIMING = 2  # An event's features beside its own: how long ago it was, and how long after the last.
ONE_BY_ONE = f"the last {MOST_EVENTS} rows, one by one"
EXAMPLE_ROWS = 8  # What an example counts as, in a batch of bounded size.


class DatabaseInference(BatchedInference[DatabaseDataset]):
    @property
    def encoder(self) -> DatabaseEncoder:
        assert self.dataset.encoder is not None
        return self.dataset.encoder

    def build_network(self, architecture: Architecture) -> nn.Module:
        return RelationalNetwork(
            self.encoder.width,
            [width + TIMING for width in self.encoder.sequence_widths],
            [architecture.hidden] * (architecture.layers - 1),
            self.objective.width,
            architecture.dropout,
        )

    def loader(self, architecture: Architecture) -> Loader:
        def collate(examples: np.ndarray, rng: np.random.Generator | None) -> tuple[Any, ...]:
            keys = dropout_keys(rng, MEMBERS * architecture.layers, self.device)
            return *self.gather(examples), keys

        sizes = np.full(len(self.dataset.examples), EXAMPLE_ROWS)
        return Loader(collate, sizes, architecture.hidden)

    def tree_inputs(self, view: View, rows: np.ndarray) -> np.ndarray:
        return self.dataset.feature_matrix[rows][:, view.columns]

    def logits_of_inputs(
        self, predictor: Predictor, aggregates: torch.Tensor, events: list[Events]
    ) -> np.ndarray:
        """For inputs from `gather` that have been tampered with."""
        logits = predictor.frozen_network(self.device)(aggregates, events).cpu().numpy()
        if (blend := predictor.postprocessing.blend) is None:
            return logits
        return blend.mix(logits, blend.forest(aggregates.cpu().numpy()[:, blend.view.columns]))

    def list_input_meanings(self) -> list[list[Meaning]]:
        """Of the aggregates, and then of each sequence's events."""
        encoder, has_dates = self.encoder, self.dataset.database.has_dates
        meanings = [encoder.list_meanings(has_dates)]
        for history in encoder.sequences:
            way = (encoder.plan.table, *(step.table for step in history.path[:-1]))
            of_events = list_meanings(history.event, encoder.tables, has_dates)
            own = [of_events[place] for place in sequence_columns(history)]
            own += [Meaning((history.event.table,), "(age)")] * TIMING
            meanings.append([Meaning(way + m.route, m.column, ONE_BY_ONE) for m in own])
        return meanings

    def gather(self, examples: np.ndarray) -> tuple[torch.Tensor, list[Events]]:
        """The network's inputs."""
        convolved = self.dataset.convolved
        aggregates = torch.from_numpy(convolved.aggregates[examples]).to(self.device)
        return aggregates, [self._gather_events(some, examples) for some in convolved.sequences]

    def _gather_events(self, sequences: Sequences, examples: np.ndarray) -> Events:
        lengths = np.minimum(sequences.lengths[examples], MOST_EVENTS)
        owners = np.arange(len(examples)).repeat(lengths)
        recency = ranges(np.zeros_like(lengths), lengths)  # 0 for the latest.
        slots = sequences.ends[examples][owners] - 1 - recency
        times = sequences.times[slots]
        is_first = recency == sequences.lengths[examples][owners] - 1
        with np.errstate(invalid="ignore"):  # Events without a time are at -inf.
            ages = self.dataset.moments[examples][owners] - times
            gaps = np.where(is_first, np.nan, times - sequences.times[slots - 1])
        timing = np.log1p(np.column_stack([ages, gaps]) * (30 / self.encoder.step))
        timing[np.isinf(timing)] = np.nan
        features = np.hstack([sequences.features[slots], timing], dtype=np.float32)

        partitions = owners * len(PARTITIONS) + np.searchsorted(PARTITIONS, recency, "right") - 1
        sizes = np.bincount(partitions, minlength=len(examples) * len(PARTITIONS))
        columns = np.arange(len(slots), dtype=np.int32)
        pattern = Pattern(starts_of(sizes), columns, (len(sizes), len(slots)))
        weights = torch.from_numpy((1 / sizes[partitions]).astype(np.float32))
        return Events(torch.from_numpy(features).to(self.device), Csr(pattern, weights))
