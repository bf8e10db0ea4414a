"""Records as columns: the lines of JSON Lines, and the nodes and edges of graph files."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gcnkit.data import limits
from gcnkit.data.cells.table import Part
from gcnkit.data.io.files import read_text
from gcnkit.errors import InputError
from gcnkit.runtime import resources

SUFFIXES = ".jsonl", ".ndjson", ".json"
_NO_RECORD = re.compile(r"\s*(#|//|```|$)")
OBJECT_ROOM = 20  # Bytes of Python objects for each byte of text.


def read_json(path: Path) -> Any:
    """The file's one value, or None if more follow it, as in JSON Lines."""
    return _parse(path, read_text(path, OBJECT_ROOM), 1, alone=False)


def read_records(path: Path) -> tuple[pa.Table, Part]:
    """From an object on each line, or from one array of objects."""
    text = read_text(path, OBJECT_ROOM)
    if re.match(r"\s*\[", text):
        values = _parse(path, text, 1)
        part = Part(str(path), np.arange(len(values)) + 1, "record")
    else:
        lines = enumerate(re.split(r"\r\n?|\n", text), 1)
        found = {k: _parse(path, line, k) for k, line in lines if not _NO_RECORD.match(line)}
        values = list(found.values())
        part = Part(str(path), np.array(list(found), int), "line")
    if len(values) == 1 and (rows := _by_column(values[0])):
        values = rows
        part = Part(str(path), np.arange(len(rows)) + 1, "record")
    return from_records(values, part), part


def _by_column(value: Any) -> list[dict[str, Any]]:
    """The records of ``{column: {row: cell}}``, which pandas writes by default."""
    columns = list(value.values()) if isinstance(value, dict) else []
    if not columns or not all(
        isinstance(c, dict) and c.keys() == columns[0].keys() for c in columns
    ):
        return []
    rows = columns[0] if all(map(str.isdecimal, columns[0])) else ()
    return [{name: cells[row] for name, cells in value.items()} for row in rows]


def from_records(records: Sequence[Any], part: Part) -> pa.Table:
    """An inner object's fields become columns too, named ``outer.inner``."""
    columns: dict[str, dict[int, Any]] = defaultdict(dict)
    for index, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise InputError(
                f"{part.place(index)}: this is not an object.\n"
                'Write each row as one, such as {"id": "a", "label": "x"}.'
            )
        try:
            for name, value in _fields(record, "", 1):
                columns[name][index] = value
        except RecursionError:
            raise limits.too_deep(part.place(index)) from None
        limits.check_count(part.name, len(columns), limits.COLUMNS, "columns")
    resources.check_memory(f"Reading {part.name}", 8 * len(records) * len(columns))
    rows = range(len(records))
    return pa.table({name: as_cells(list(map(held.get, rows))) for name, held in columns.items()})


def as_cells(values: Any) -> pa.Array:
    """A list or a series as a column. Values that Arrow has no one plain type for become text."""
    try:
        cells = pa.array(values, from_pandas=True)
        if not isinstance(cells.type, pa.BaseExtensionType):
            return cells
    except (pa.ArrowException, OverflowError, TypeError, UnicodeError):
        pass
    return pa.array([_text(value) for value in values], pa.string())


def _text(value: Any) -> str | None:
    if isinstance(value, list | tuple | np.ndarray):
        return json.dumps(list(value), ensure_ascii=False, default=str)
    blank = value is None or (not isinstance(value, str) and str(value) in ("nan", "<NA>", "NaT"))
    return None if blank else str(value).encode(errors="replace").decode()


def _fields(record: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict | list):
            _check_depth(value, depth + 1)
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.", depth + 1)
        else:
            yield f"{prefix}{name}", value.tolist() if hasattr(value, "tolist") else value


def _check_depth(value: dict[Any, Any] | list[Any], depth: int) -> None:
    if depth > limits.NESTING:
        raise RecursionError
    for inner in value.values() if isinstance(value, dict) else value:
        if isinstance(inner, dict | list):
            _check_depth(inner, depth + 1)


def _parse(path: Path, text: str, line: int, alone: bool = True) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise limits.too_deep(f"{path}, line {line:,}") from None
    except ValueError as error:
        cause = getattr(error, "msg", "a number is too long")
        if cause == "Extra data" and not alone:
            return None
        raise InputError(
            f"{path}, line {line + getattr(error, 'lineno', 1) - 1:,}: this is not JSON ({cause})."
            "\nCorrect it. A table has one object on each line, or is one array of objects."
        ) from None
