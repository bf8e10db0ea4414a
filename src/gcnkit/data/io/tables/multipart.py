"""One table in several files: Spark's and Hive's folders of parts, and Neo4j's header files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from gcnkit.data.cells.table import Table
from gcnkit.data.io.files import as_path, format_of, read_start
from gcnkit.data.io.tables import parquet
from gcnkit.errors import InputError

_TEXT_SUFFIXES = ".csv", ".tsv", ".txt"
_PART_SUFFIXES = *parquet.SUFFIXES, *_TEXT_SUFFIXES, ".json", ".jsonl"
_BLANK_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_HEADER_NAME = re.compile(r"(?i)(?P<stem>.+?)[-_.]headers?\.[ct]sv")
_HEADER_BYTES = 2**16


def tables_in(folder: Path) -> list[Path]:
    """The folder itself if it is one table in parts, or else the files of an export from Neo4j."""
    if find_parts(folder):
        return [folder]
    files = [path for path in sorted(folder.iterdir()) if format_of(path) in _TEXT_SUFFIXES]
    return files if any(map(_is_header_file, files)) else []


def find_parts(folder: Path) -> list[Path]:
    """The files of a table that was written in parts. Any other folder has none."""
    files = sorted(_walk_partitions(folder))
    is_named_so = format_of(folder) in _PART_SUFFIXES
    are_parts = all(
        path.name.startswith(("part-", "part.")) or path.parent != folder for path in files
    )
    if not files or not (is_named_so or are_parts) or len(set(map(format_of, files))) > 1:
        return []
    if (folder / "_delta_log").exists() or (folder / ".hoodie").exists():
        raise InputError(
            f"{folder} is a versioned table, whose files also hold rows that were since deleted.\n"
            "Export its current version as Parquet."
        )
    if (folder / "_temporary").exists():
        raise InputError(f"{folder} was not written to its end.\nRun the job that writes it again.")
    return [path for path in files if path.stat().st_size]


def _walk_partitions(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith((".", "_")):
            continue
        if path.is_dir() and "=" in path.name:
            yield from _walk_partitions(path)
        elif path.is_file() and format_of(path) in _PART_SUFFIXES:
            yield path


def with_partitions(table: Table, file: Path, folder: Path) -> Table:
    """A part in the folder ``year=2024`` has that value in a column that it doesn't store."""
    for level in file.relative_to(folder).parts[:-1]:
        name, value = map(unquote, level.split("=", 1))
        cell = pa.scalar(None if value in ("", _BLANK_PARTITION) else value, pa.string())
        if name not in table.columns:
            table = table.with_column(name, pa.repeat(cell, len(table)))
            # Reading the file again, without its header, would lose this column.
            table = replace(table, parts=tuple(replace(p, headed=None) for p in table.parts))
    return table


def pair_with_headers(sources: Sequence[Any]) -> list[tuple[Any, Path | None]]:
    """Each source of rows, with the header file of its name, or else the one listed before it."""
    paths = list(map(as_path, sources))
    listed = [path for path in paths if path and _is_header_file(path)]
    pairs: list[tuple[Any, Path | None]] = []
    latest = None
    for source, path in zip(sources, paths, strict=True):
        if path in listed:
            latest = path
        elif path is None or not path.is_file() or format_of(path) not in _TEXT_SUFFIXES:
            pairs.append((source, None))
        else:
            header = _find_header_by_name(path, listed) or latest
            needs_one = header is not None and not _has_roles(_read_first_lines(path)[:1])
            pairs.append((path, header) if needs_one else (source, None))
    used = {header for _, header in pairs}
    return pairs + [(path, None) for path in listed if path not in used]


def _find_header_by_name(path: Path, listed: list[Path]) -> Path | None:
    """``movies-header.csv`` serves ``movies.csv`` and ``movies-part1.csv``."""
    stem = re.sub(r"(?i)[-_.](part|data)?[-_]?\d*$", "", path.name.partition(".")[0])
    stems = path.name.partition(".")[0], stem
    beside = [path.with_name(f"{s}{mark}header.csv") for s in stems for mark in "-_"]
    for header in (*listed, *beside):
        named = _HEADER_NAME.fullmatch(header.name)
        if named and named["stem"] in stems and _is_header_file(header):
            return header
    return None


def _is_header_file(path: Path) -> bool:
    """Whether it has one line, which gives columns their roles in Neo4j."""
    if format_of(path) not in _TEXT_SUFFIXES or not path.is_file():
        return False
    lines = _read_first_lines(path)
    return len(lines) == 1 and path.stat().st_size < _HEADER_BYTES and _has_roles(lines)


def _read_first_lines(path: Path) -> list[bytes]:
    return read_start(path, _HEADER_BYTES).strip().splitlines()


def _has_roles(lines: list[bytes]) -> bool:
    return any(re.search(rb":(ID|START_ID)\b", line) for line in lines)
