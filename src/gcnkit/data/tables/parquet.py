"""Parquet files. Arrow's module for them is imported late, as it loads three clouds' clients."""

from pathlib import Path
from typing import Any

import pyarrow as pa

SUFFIXES = ".parquet", ".pq"


def opened(path: Path) -> Any:
    from pyarrow.parquet import ParquetFile

    return ParquetFile(path)


def write(table: pa.Table, path: Path) -> None:
    from pyarrow.parquet import write_table

    write_table(table, path)
