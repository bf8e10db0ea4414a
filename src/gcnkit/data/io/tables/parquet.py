"""Parquet files. Arrow's module for them is imported late, as it loads three clouds' clients."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

SUFFIXES = ".parquet", ".pq"


@contextmanager
def open_file(path: Path) -> Iterator[Any]:
    from pyarrow.parquet import ParquetFile

    with pa.OSFile(os.fsencode(path)) as file:  # Arrow takes a str only if it is valid UTF-8.
        yield ParquetFile(file)


def write(table: pa.Table, path: Path) -> None:
    from pyarrow.parquet import write_table

    with pa.OSFile(os.fsencode(path), "wb") as file:
        write_table(table, file)
