"""A database, with examples that are each a row of one table at a moment."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gcnkit.data.cells.ids import number_ids
from gcnkit.data.database.records import Database, TableSchema
from gcnkit.data.datasets.base import Dataset
from gcnkit.data.records.columns import Rows
from gcnkit.data.records.edges import Edges
from gcnkit.data.records.examples import Examples
from gcnkit.data.records.labels import Labels
from gcnkit.data.relational.encoder import Convolved, DatabaseEncoder, KnownLabels
from gcnkit.data.relational.links import Links
from gcnkit.data.splits.holdout import Holdout
from gcnkit.data.splits.parts import TRAIN
from gcnkit.errors import InputError, quote, quote_all


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DatabaseDataset(Dataset):
    """Its nodes are the rows of all tables, in their order. Its ids are those of ``table``."""

    unit = "example"
    size_unit = "related rows"
    prefers_medians = True

    database: Database
    table: str | None = None  # Without one, the database can only be inspected.
    origin: str = "rows"  # Of the examples: the table's own "rows", "targets" or "future".
    horizon: float | None = None  # How long after its time an example's label is known.
    future: str | None = None  # What made the examples, as the user wrote it.
    encoder: DatabaseEncoder | None = None
    known_labels: KnownLabels | None = None

    @staticmethod
    def of(database: Database, table: str | None, examples: Examples) -> DatabaseDataset:
        ids = number_ids(0, 0)
        if table is not None:
            rows = database.tables[table]
            ids = number_ids(1, len(rows) + 1) if rows.keys is None else rows.keys
        return DatabaseDataset(
            name=database.name,
            ids=ids,
            edges=_list_references(database),
            features=Rows(),
            examples=examples,
            database=database,
            table=table,
        )

    @property
    def num_nodes(self) -> int:
        return sum(map(len, self.database.tables.values()))

    @cached_property
    def links(self) -> Links:
        return Links(self.database)

    @cached_property
    def moments(self) -> np.ndarray:
        """Of each example. One without a time is as of the latest in the data."""
        if self.examples.time is None:
            return np.full(len(self.examples), find_latest(self.database))
        return self.examples.time.values

    @cached_property
    def convolved(self) -> Convolved:
        assert self.encoder is not None
        entities = self.examples.entity
        return self.encoder.convolve(self.links, entities, self.moments, self.known_labels)

    @property
    def feature_matrix(self) -> np.ndarray:
        return self.convolved.aggregates

    @property
    def sizes(self) -> np.ndarray:
        """For each example, the rows that point at its entity by then."""
        entities = self.examples.entity
        sizes = np.zeros(len(entities), np.int64)
        for reference in self.links.references_to(str(self.table)):
            timeline = self.links.timeline((reference,))
            sizes += timeline.find_ends(entities, self.moments) - timeline.starts[entities]
        return sizes

    @property
    def needed_schemas(self) -> dict[str, TableSchema]:
        """Of the tables that the encoder reads, and of those whose times they go by."""
        assert self.encoder is not None
        tables = self.database.tables
        needed = {name for read in self.encoder.tables for name in self.links.reach_from(read)}
        return {name: table.schema for name, table in tables.items() if name in needed}

    @property
    def labels(self) -> Labels:
        if self.table is None:
            raise InputError(
                f"{self.name} is a database.\nSay whose rows are predicted with --table, from "
                f"{quote_all(list(self.database.tables), 20)}."
            )
        if self.examples.label is None:
            raise InputError(
                f"Nothing is named to predict of {quote(self.table)}.\n"
                "Pass --label for a column, or --future and --horizon for what happens next."
            )
        return self.examples.label

    def with_changes(self, **changes: object) -> Self:
        """Nothing here needs the adjacency matrix, so a copy doesn't build it."""
        copy = replace(self, **changes)  # type: ignore[arg-type]
        if copy.database is self.database:
            vars(copy)["links"] = self.links
        return copy

    def with_encoder(self, encoder: DatabaseEncoder, split: np.ndarray | None) -> Self:
        known = None
        if encoder.label_routes and split is not None and not len(split):
            known = KnownLabels.none(encoder.label_width)
        elif encoder.label_routes and split is not None:
            train = np.flatnonzero((split == TRAIN) & self.labels.known)
            known = KnownLabels.of(self.examples.entity[train], self.labels.take(train))
        return self.with_examples(split=split).with_changes(encoder=encoder, known_labels=known)

    def without_known_labels(self) -> Self:
        assert self.encoder is not None
        none = self.known_labels and KnownLabels.none(self.encoder.label_width)
        return self.with_changes(known_labels=none)

    def without_rows(self) -> Self:
        tables = {name: table.without_rows() for name, table in self.database.tables.items()}
        database = Database("the model", tables, self.database.has_dates)
        bare = DatabaseDataset.of(database, self.table, self.examples.take(np.zeros(0, np.int64)))
        emptied = {
            "name": bare.name,
            "ids": bare.ids,
            "edges": bare.edges,
            "examples": bare.examples,
        }
        return self.without_known_labels().with_changes(database=database, **emptied)

    def holdout(self, seed: int) -> Holdout:
        return replace(super().holdout(seed), horizon=self.horizon or 0.0)

    def identifying_parts(self) -> Iterator[np.ndarray]:
        yield self.examples.entity
        yield self.moments

    def __repr__(self) -> str:
        sizes = f"{len(self.database.tables):,} tables, {self.num_nodes:,} rows"
        return f"Graph({self.name!r}, {sizes}, {len(self.examples):,} examples)"


def find_latest(database: Database) -> float:
    times = [table.times for table in database.tables.values() if table.times is not None]
    latest = max((np.nanmax(some, initial=-np.inf) for some in times), default=0.0)
    return float(latest) if np.isfinite(latest) else 0.0


def _list_references(database: Database) -> Edges:
    sizes = [len(table) for table in database.tables.values()]
    firsts = dict(zip(database.tables, np.cumsum([0, *sizes]).tolist(), strict=False))
    sources, targets = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)]
    for name, table in database.tables.items():
        for column, parents in table.parents.items():
            rows = np.flatnonzero(parents >= 0).astype(np.int32)
            sources.append(firsts[name] + rows)
            targets.append(firsts[table.schema.references[column]] + parents[rows])
    return Edges(np.concatenate(sources), np.concatenate(targets), None, directed=True)
