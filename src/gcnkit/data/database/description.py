"""A database's schema and sizes, as plain values."""

from typing import Any

import numpy as np

from gcnkit.data.database.moments import format_moments
from gcnkit.data.database.records import BLANK, DANGLING, Database, DatabaseTable


def describe_database(database: Database) -> dict[str, Any]:
    """``dangling`` and ``blank`` count the rows of each reference that has any."""
    tables = database.tables
    return {"tables": {name: _describe_table(table, database) for name, table in tables.items()}}


def _describe_table(table: DatabaseTable, database: Database) -> dict[str, Any]:
    times = np.zeros(0) if table.times is None else table.times
    filled = times[~np.isnan(times)]
    first, last = _describe_span(filled, database) if len(filled) else (None, None)
    return {
        "rows": len(table),
        "key": table.schema.key,
        "time": table.schema.time,
        "references": dict(table.schema.references),
        "dangling": _count_references(table, DANGLING),
        "blank": _count_references(table, BLANK),
        "blank_times": len(times) - len(filled),
        "first_time": first,
        "last_time": last,
    }


def _describe_span(times: np.ndarray, database: Database) -> list[Any]:
    ends = format_moments(np.array([times.min(), times.max()]), database)
    return list((ends.astype(str) if database.has_dates else ends).tolist())


def _count_references(table: DatabaseTable, mark: int) -> dict[str, int]:
    counts = {column: int((rows == mark).sum()) for column, rows in table.parents.items()}
    return {column: count for column, count in counts.items() if count}
