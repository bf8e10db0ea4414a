"""Finding the columns that hold a split: one of parts' names, or a mask for each part."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gcnkit.data.cells.numbers import non_numbers, read_numbers
from gcnkit.data.cells.table import Table, is_plain
from gcnkit.data.schema import names
from gcnkit.data.splits.parts import (
    NO_PART,
    PARTS,
    SPELLINGS,
    TEST,
    TRAIN,
    names_parts,
    split_from_column,
)
from gcnkit.errors import quote

_REMEDY = "Mark each row for one part at most, with true and false or 1 and 0."
_MASK = re.compile(
    rf"(?P<before>is|in|isin|mask)?(?P<part>{'|'.join(SPELLINGS)})"
    r"(?P<after>masks?|set|split|flag)?(?P<number>\d*)"
)


@dataclass(frozen=True, eq=False)
class SplitColumns:
    parts: np.ndarray | None  # Each row's.
    column: str | None  # If one column names the parts.
    roles: dict[str, str]


def find_split(table: Table, given: str | None, is_used: bool = True) -> SplitColumns:
    """``given`` is a column, or the number of one of several sets of masks.

    No column of a split is ever a feature. Those that aren't used have the role "ignored".
    """
    masks = _mask_columns(table)
    roles = {column: "ignored" for parts in masks.values() for column in parts.values()}
    numbered = masks.get(given) if given is not None and not table.find(given) else None
    column = None if numbered else table.choose(given, "--split", ()) or _column_of_parts(table)
    chosen = {} if column else numbered or next(iter(masks.values()), {})
    if column in roles:  # One mask stands for its set.
        column, chosen = None, next(parts for parts in masks.values() if column in parts.values())
    used = [column] if column else list(chosen.values())
    roles |= dict.fromkeys(used, "split" if is_used else "ignored")
    if not (used and is_used):
        return SplitColumns(None, None, roles)
    parts = split_from_column(table, column) if column else _split_from_masks(table, chosen)
    return SplitColumns(parts, column, roles)


def _column_of_parts(table: Table) -> str | None:
    """``split``, or a column of any name that holds nothing but two or three parts' names."""
    if (usual := table.find("split")) and names_parts(table, usual):
        return usual
    for column in table.columns:
        cells = table[column]
        if cells.type != pa.string() or table.conventions.kind_of(column):
            continue
        if str(next(iter(cells[:1000].drop_null()), "")).lower() in SPELLINGS:
            parts = {SPELLINGS.get(text.lower()) for text in cells.unique().drop_null().to_pylist()}
            if None not in parts and TRAIN in parts and len(parts) > 1:
                return column
    return None


def _mask_columns(table: Table) -> dict[str, dict[int, str]]:
    """Each set's column for each part, under the number that its names end in."""
    sets: dict[str, dict[int, str]] = defaultdict(dict)
    plainly_named = set()
    for column in table.columns:
        name = _MASK.fullmatch(names.plain(column))
        if name and not table.conventions.kind_of(column) and _is_mask(table, column):
            sets[name["number"]][SPELLINGS[name["part"]]] = column
            if (
                name["after"]
                or name["before"] == "mask"
                or (name["before"] and name["part"] == "train")
            ):
                plainly_named.add(name["number"])
    # A lone "train" may be a railway's, and a lone "is_valid" may be a fact about the row.
    return {
        number: parts
        for number, parts in sets.items()
        if number in plainly_named or (TRAIN in parts and len(parts) > 1)
    }


def _is_mask(table: Table, column: str) -> bool:
    if not is_plain(table[column].type) or non_numbers(table[column])[0].any():
        return False
    return bool(np.isin(np.nan_to_num(read_numbers(table, column, _REMEDY)), (0, 1)).all())


def _split_from_masks(table: Table, columns: dict[int, str]) -> np.ndarray:
    split = np.full(len(table), NO_PART, np.int8)
    for part, column in columns.items():
        marked = read_numbers(table, column, _REMEDY) == 1
        if (twice := marked & (split != NO_PART)).any():
            other = PARTS[split[twice][0]]
            raise table.error(twice, f"{quote(column)} marks a row that is in {other}", _REMEDY)
        split[marked] = part
    if TRAIN not in columns:
        split[split == NO_PART] = TRAIN
    elif len(columns) == 1:
        split[split == NO_PART] = TEST
    return split
