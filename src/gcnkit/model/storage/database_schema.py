"""The part of the manifest's schema that describes a model of a database."""

from dataclasses import dataclass
from typing import Any

from gcnkit.data.database.records import TableSchema
from gcnkit.data.relational.encoder import DatabaseEncoder
from gcnkit.data.relational.plan import History, Neighbours, Query, Reference, Window
from gcnkit.data.relational.tables import Block, TableEncoder
from gcnkit.model.storage.stored_database import TABLE_SCHEMA
from gcnkit.training.storage.schema import (
    FLAG,
    INTEGER,
    NUMBER,
    TEXT,
    Form,
    ListOf,
    MapOf,
    OneOf,
    OrNull,
    Record,
)


@dataclass(frozen=True, kw_only=True)
class DatabaseFacts:
    table: str
    origin: str
    horizon: float | None
    future: str | None
    has_dates: bool
    schemas: dict[str, TableSchema]
    encoder: DatabaseEncoder  # Its blocks' bases are among the arrays.


class _NestedQuery:
    def write(self, value: Query) -> Any:
        return QUERY.write(value)

    def read(self, stored: Any, place: str) -> Query:
        return QUERY.read(stored, place)


_PLACES = ListOf(INTEGER, tuple)
REFERENCE = Record(Reference, {"table": TEXT, "column": TEXT})
WINDOW = Record(
    Window,
    {
        "length": OrNull(NUMBER),
        "lag": NUMBER,
        "last": OrNull(INTEGER),
        "is_full": FLAG,
        "has_sums": FLAG,
    },
)
HISTORY = Record(
    History,
    {
        "path": ListOf(REFERENCE, tuple),
        "event": _NestedQuery(),
        "windows": ListOf(WINDOW, tuple),
        "major": _PLACES,
        "minor": _PLACES,
        "summed": _PLACES,
        "has_times": FLAG,
        "step": OrNull(NUMBER),
        "is_sequence": FLAG,
    },
)
NEIGHBOURS = Record(
    Neighbours,
    {
        "through": OrNull(REFERENCE),
        "column": OrNull(TEXT),
        "query": _NestedQuery(),
        "last": OrNull(INTEGER),
    },
)
QUERY = Record(
    Query,
    {
        "table": TEXT,
        "features": _PLACES,
        "age": FLAG,
        "histories": ListOf(HISTORY, tuple),
        "neighbours": ListOf(NEIGHBOURS, tuple),
    },
)


def describe_database_facts(column: Form) -> Record[DatabaseFacts]:
    """``column`` is the form of a fitted column."""
    block = Record(
        Block, {"column": OrNull(column), "source_width": INTEGER, "common": ListOf(NUMBER, tuple)}
    )
    encoder = Record(
        DatabaseEncoder,
        {
            "tables": MapOf(Record(TableEncoder, {"blocks": ListOf(block)})),
            "plan": QUERY,
            "kept": ListOf(INTEGER),
            "step": NUMBER,
            "periods": ListOf(NUMBER),
            "label_routes": ListOf(QUERY),
            "label_width": INTEGER,
        },
    )
    return Record(
        DatabaseFacts,
        {
            "table": TEXT,
            "origin": OneOf("rows", "targets", "future"),
            "horizon": OrNull(NUMBER),
            "future": OrNull(TEXT),
            "has_dates": FLAG,
            "schemas": MapOf(TABLE_SCHEMA),
            "encoder": encoder,
        },
    )
