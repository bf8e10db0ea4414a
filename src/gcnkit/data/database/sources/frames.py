"""A dict of data frames, or of the files that hold them."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from gcnkit.data.database.sources.source import SourceTable
from gcnkit.data.io.files import as_path
from gcnkit.data.io.tables.sources import read_table
from gcnkit.errors import InputError, quote


class FrameSource:
    name = "the database"
    schema_file: Path | None = None

    def __init__(self, frames: Mapping[str, Any]) -> None:
        for name in frames:
            if not isinstance(name, str) or not name:
                raise InputError(f"A table is called {quote(name)}.\nName each table with text.")
        self.table_names = list(frames)
        self._frames = frames

    def read_tables(self, names: Collection[str]) -> dict[str, SourceTable]:
        return {name: self._read(name) for name in names}

    def _read(self, name: str) -> SourceTable:
        frame = self._frames[name]
        return SourceTable(read_table(frame, "node" if as_path(frame) else quote(name)))
