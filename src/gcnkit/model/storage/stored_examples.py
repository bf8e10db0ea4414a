"""A database's data set in a model's folder: the tables that the plan reads, and the examples."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from gcnkit.data.datasets import DatabaseDataset
from gcnkit.data.records.examples import Examples
from gcnkit.data.relational.tables import TableEncoder
from gcnkit.model.storage.database_schema import DatabaseFacts
from gcnkit.model.storage.schema import ModelFacts
from gcnkit.model.storage.stored_database import restore_database, write_database


def collect_database_facts(dataset: DatabaseDataset) -> DatabaseFacts:
    assert dataset.table is not None and dataset.encoder is not None
    return DatabaseFacts(
        table=dataset.table,
        origin=dataset.origin,
        horizon=dataset.horizon,
        future=dataset.future,
        has_dates=dataset.database.has_dates,
        schemas=dataset.needed_schemas,
        encoder=dataset.encoder,
    )


def write_tables(dataset: DatabaseDataset, folder: Path) -> list[str]:
    """Only the columns that are used. Returns the files' names."""
    assert dataset.encoder is not None
    columns: dict[str, list[str]] = {name: [] for name in dataset.needed_schemas}
    for name, encoder in dataset.encoder.tables.items():
        columns[name] = [block.column.name for block in encoder.blocks if block.column]
    return write_database(dataset.database, folder, columns)


def list_bases(dataset: DatabaseDataset) -> dict[str, np.ndarray]:
    assert dataset.encoder is not None
    return {
        f"basis.{number}.{place}": block.basis
        for number, (_, encoder) in enumerate(sorted(dataset.encoder.tables.items()))
        for place, block in enumerate(encoder.blocks)
        if block.basis is not None
    }


def restore_database_dataset(
    folder: Path, facts: ModelFacts, arrays: dict[str, np.ndarray], examples: Examples
) -> DatabaseDataset:
    own = facts.database
    assert own is not None
    conventions = facts.encoder.conventions
    database = restore_database(folder, str(folder), own.schemas, own.has_dates, conventions)
    if ((examples.entity < 0) | (examples.entity >= len(database.tables[own.table]))).any():
        raise ValueError("an example's entity is not in its table")
    tables = {}
    for number, (name, encoder) in enumerate(sorted(own.encoder.tables.items())):
        blocks = [
            replace(block, basis=arrays.get(f"basis.{number}.{place}"))
            for place, block in enumerate(encoder.blocks)
        ]
        tables[name] = TableEncoder(blocks)
    dataset = replace(
        DatabaseDataset.of(database, own.table, examples),
        columns=facts.columns,
        conventions=conventions,
        origin=own.origin,
        horizon=own.horizon,
        future=own.future,
    )
    return dataset.with_encoder(replace(own.encoder, tables=tables), examples.split)
