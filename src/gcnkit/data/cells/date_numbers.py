"""Dates that are written as bare numbers: 2024, 45322, 20240131 or 1706659200."""

from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.table import as_text, matches

Numbering = Literal["year", "yyyymm", "yyyymmdd", "serial", "s", "ms", "us", "ns"]

_FORMATS = {"year": "%Y", "yyyymm": "%Y%m", "yyyymmdd": "%Y%m%d"}
_TICKS_A_DAY = {"s": 864e2, "ms": 864e5, "us": 864e8, "ns": 864e11}
_SERIAL_OF_1970, _LAST_SERIAL = 25_569, 2_958_465  # Spreadsheets count from 1900 up to 9999.
# Each numbering, in the order of size, and the size that its usual dates stay under.
_SIZES: dict[Numbering, float] = {
    "serial": 1e5, "yyyymm": 1e6, "yyyymmdd": 3e7, "s": 1e11, "ms": 1e14, "us": 1e17
}  # fmt: skip


def bare_numbers(cells: pa.ChunkedArray | pa.Array) -> np.ndarray:
    """NaN for each cell that is anything else."""
    text = pc.replace_substring(as_text(cells), ",", ".")
    bare = matches(text, r"^-?\d+(\.\d*)?([eE]\+?\d+)?$")
    return np.asarray(pc.if_else(bare, text, None).cast(pa.float64()), float)


def choose_numbering(numbers: np.ndarray) -> Numbering | None:
    filled = np.abs(numbers[~np.isnan(numbers)])
    if not len(filled):
        return None
    if filled.min() >= 1000 and filled.max() < 2300 and not (filled % 1).any():
        return "year"
    usual = np.median(filled)
    return next((numbering for numbering, size in _SIZES.items() if usual < size), "ns")


def as_days(numbers: np.ndarray, numbering: Numbering) -> np.ndarray:
    """Days since 1970, with NaN for a number that is no date of this kind."""
    if numbering == "serial":
        possible = (numbers > 0) & (numbers <= _LAST_SERIAL)
        return np.where(possible, numbers - _SERIAL_OF_1970, np.nan)
    if numbering in _TICKS_A_DAY:
        days = numbers / _TICKS_A_DAY[numbering]
        return np.where(np.abs(days) <= _LAST_SERIAL, days, np.nan)
    digits = [f"{number:.0f}" if number.is_integer() else None for number in numbers.tolist()]
    times = pd.to_datetime(digits, format=_FORMATS[numbering], errors="coerce")
    return np.asarray((times - pd.Timestamp(0, unit="s")) / pd.Timedelta(days=1), float)
