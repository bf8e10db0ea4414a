"""Writing a table of results as CSV or Parquet."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import torch

from gcnkit.atomic import check_writable, new_file
from gcnkit.data.io.tables import parquet
from gcnkit.errors import InputError, warn
from gcnkit.kernels.launch import map_at_once

_PART_CELLS, _MOST_THREADS = 2**18, 8
_NEEDS_QUOTES = r'[",;\t\r\n]'  # Some spreadsheets also split at semicolons and tabs.
_FORMULA = r"^[=+\-@\t\r]"
_PLAIN_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"


def check_output(path: Path, overwrite: bool, needed: Iterable[Path] = ()) -> None:
    """Refuse a place where writing a table would lose something, or can't work."""
    if os.path.realpath(path) in map(os.path.realpath, needed):
        raise InputError(
            f"{path} is an input or part of the model, and would be lost.\nChoose another --out."
        )
    if path.is_dir() or path.suffix.lower() not in (".csv", *parquet.SUFFIXES):
        raise InputError(f"{path} is not the name of a table.\nEnd it with .csv or .parquet.")
    check_writable(path)
    if path.exists() and path.stat().st_size and not overwrite:
        raise InputError(
            f"{path} exists already.\nPass --overwrite to replace it, or choose another --out."
        )


def write_table(frame: pd.DataFrame, path: Path) -> None:
    with new_file(path) as staged:
        if path.suffix.lower() in parquet.SUFFIXES:
            parquet.write(pa.Table.from_pandas(frame, preserve_index=False), staged)
        else:
            write_csv(frame, staged)


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    escaped = 0
    quoting = "none"
    for position, name in enumerate(table.column_names):
        if pa.types.is_timestamp(kind := table[position].type):
            with suppress(pa.ArrowInvalid):  # Some have a fraction of a second, which must stay.
                seconds = table[position].cast(pa.timestamp("s", kind.tz))
                table = table.set_column(position, name, seconds)
        if table[position].type not in (pa.string(), pa.large_string()):
            continue
        text = table[position].cast(pa.string())
        risky = pc.and_not(*(pc.match_substring_regex(text, p) for p in (_FORMULA, _PLAIN_NUMBER)))
        escaped += pc.sum(risky, min_count=0).as_py()
        text = pc.if_else(risky, pc.binary_join_element_wise("'", text, ""), text)
        if pc.any(pc.match_substring_regex(text, _NEEDS_QUOTES)).as_py():
            quoting = "needed"
        table = table.set_column(position, name, text)
    if escaped:
        warn(
            f"{escaped:,} ids or labels start like a formula, and are written to CSV with a ' in "
            "front so that a spreadsheet shows them as text. For the exact values, write to a "
            ".parquet file."
        )
    header = ",".join(_cell(name) for name in table.column_names)
    with path.open("wb") as file:
        file.write(f"{header}\n".encode())
        options = arrow_csv.WriteOptions(include_header=False, quoting_style=quoting)

        def spell(part: pa.Table) -> pa.Buffer:
            text = pa.BufferOutputStream()
            arrow_csv.write_csv(part, text, options)
            return text.getvalue()

        # Arrow spells numbers on one thread, which takes ten times as long as writing them.
        rows = max(_PART_CELLS // table.num_columns, 1)
        parts = [table.slice(first, rows) for first in range(0, len(table), rows)]
        threads = min(torch.get_num_threads(), _MOST_THREADS)
        for first in range(0, len(parts), threads):
            file.writelines(map_at_once(spell, parts[first : first + threads]))


def _cell(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if re.search(_NEEDS_QUOTES, text) else text
