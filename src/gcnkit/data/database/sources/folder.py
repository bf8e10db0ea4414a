"""A folder with a file for each table."""

import re
from collections.abc import Collection
from pathlib import Path

import pyarrow as pa

from gcnkit.data.assembly.arrays import validate_features
from gcnkit.data.database.sources.source import SourceTable
from gcnkit.data.io.array_files import numpy_files
from gcnkit.data.io.array_files.ogb import is_ogb
from gcnkit.data.io.array_files.planetoid import planetoid_files
from gcnkit.data.io.array_files.tu import tu_files
from gcnkit.data.io.files import format_of
from gcnkit.data.io.folders import table_in
from gcnkit.data.io.tables import multipart
from gcnkit.data.io.tables.sources import SUFFIXES, read_table
from gcnkit.data.schema.node_columns import without_totals
from gcnkit.errors import InputError, quote

SCHEMA_FILE = "schema.toml"
# Hidden files, the locks of Office, and the notes that come with a download.
_NO_TABLE = re.compile(
    r"[._~].*|(readme|licen[cs]e|notes?|changelog|requirements)\.txt"
    r"|(datapackage|(dataset[-_])?metadata)\.json",
    re.IGNORECASE | re.DOTALL,
)


class FolderSource:
    def __init__(self, folder: Path, other_files: Collection[Path] = ()) -> None:
        inner = _find_tables_folder(folder)
        declared = [place / SCHEMA_FILE for place in (folder, inner)]
        self.name = str(folder)
        self.schema_file = next(filter(Path.is_file, declared), None)
        others = {path.resolve() for path in other_files}
        paths = [path for path in _list_tables(inner) if path.resolve() not in others]
        self._tables = _index_by_name(paths)
        self._matrices = [p for p in sorted(inner.iterdir()) if p.suffix in numpy_files.SUFFIXES]
        self.table_names = list(self._tables)

    def read_tables(self, names: Collection[str]) -> dict[str, SourceTable]:
        return {name: self._read(name) for name in names}

    def _read(self, name: str) -> SourceTable:
        cells = read_table(self._tables[name], "node")
        if cells[cells.columns[0]].type == pa.string():
            cells = without_totals(cells, cells.columns[0], None)
        path = _index_by_name([p for p in self._matrices if p.stem == name]).get(name)
        if path is None:
            return SourceTable(cells)
        array = numpy_files.as_array(path)
        array = array[:, None] if array.ndim == 1 else array
        matrix = validate_features(str(path), array, borrowed=False)
        if matrix.shape[0] != len(cells):
            raise InputError(
                f"{path} has {matrix.shape[0]:,} rows, but {cells.name} has {len(cells):,}.\n"
                "Give it a row for each row of the table, in the same order."
            )
        return SourceTable(cells, matrix=matrix)


def holds_database(folder: Path) -> bool:
    """Whether it has several tables, and is none of the folders that hold a graph."""
    if table_in(folder, "nodes") or is_ogb(folder) or planetoid_files(folder) or tu_files(folder):
        return False
    if multipart.tables_in(folder):
        return False
    return (folder / SCHEMA_FILE).is_file() or len(_list_tables(_find_tables_folder(folder))) > 1


def _find_tables_folder(folder: Path) -> Path:
    inner = folder / "tables"
    return inner if inner.is_dir() and not multipart.find_parts(inner) else folder


def _list_tables(folder: Path) -> list[Path]:
    paths = (path for path in sorted(folder.iterdir()) if not _NO_TABLE.fullmatch(path.name))
    return [
        p for p in paths if (multipart.find_parts(p) if p.is_dir() else format_of(p) in SUFFIXES)
    ]


def _index_by_name(paths: list[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        suffix = format_of(path)
        has_format = suffix in (*SUFFIXES, *numpy_files.SUFFIXES)
        name = path.name[: path.name.lower().rindex(suffix)] if has_format else path.name
        name = name.encode(errors="replace").decode()
        if name in found:
            raise InputError(
                f"{path.parent} has both {found[name].name} and {path.name} for the table "
                f"{quote(name)}.\nMove one of them away."
            )
        found[name] = path
    return found
