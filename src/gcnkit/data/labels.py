"""Labels as class numbers."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data import limits
from gcnkit.data.ids import as_keys, positions
from gcnkit.data.tables.numbers import non_numbers
from gcnkit.data.tables.table import Table, as_text, is_plain
from gcnkit.errors import InputError, listed, warn

_LIKE_BLANKS = "na", "n/a", "nan", "null", "none", "?"


@dataclass(frozen=True, eq=False)
class Labels:
    """Each node's position in ``classes``, or -1 where it has no label."""

    codes: np.ndarray
    classes: list[str] | list[int]


def read_labels(cells: pa.ChunkedArray | np.ndarray, place: str) -> Labels:
    if not isinstance(cells, np.ndarray) and not is_plain(cells.type):
        raise InputError(f"{place} holds {cells.type} values.\nGive each node one class.")
    keys = as_keys(pa.chunked_array([cells]) if isinstance(cells, np.ndarray) else cells)
    classes = pc.unique(keys.drop_null()).to_pylist()
    numbers = [_number(name) for name in classes]
    fractions = None not in numbers and any(n is not None and n % 1 for n in numbers)
    filled = len(keys) - keys.null_count
    if len(classes) > min(limits.CLASSES, 20 if fractions else max(filled // 2, 20)):
        raise InputError(
            f"{place} has {len(classes):,} different values in {filled:,} rows, so it looks like a "
            f"quantity or a key.\ngcnkit predicts classes, at most {limits.CLASSES:,}. Group the "
            "values into classes, or name another column with --label."
        )
    classes.sort(key=str if None in numbers else lambda name: (float(name), str(name)))
    _warn_of_odd_classes(classes, place)
    return Labels(positions(keys, pa.chunked_array([classes], keys.type)), classes)


def label_candidates(table: Table) -> list[str]:
    """The columns whose values repeat, with those of text first."""
    heads = {c: table[c][:5000].drop_null() for c in table.columns if is_plain(table[c].type)}
    few = [c for c, cells in heads.items() if 1 < len(pc.unique(as_text(cells))) <= len(cells) / 2]
    return sorted(few, key=lambda column: not non_numbers(heads[column])[0].any())


def _number(name: str | int) -> float | None:
    try:
        value = float(name)
    except ValueError:
        return None
    return value if np.isfinite(value) else None


def _warn_of_odd_classes(classes: list[str | int], place: str) -> None:
    meanings = [str(name).casefold() if (n := _number(name)) is None else n for name in classes]
    counts = Counter(meanings)
    if alike := [name for name, m in zip(classes, meanings, strict=True) if counts[m] > 1]:
        warn(f"{place}: {listed(alike)} are separate classes. If they are one, spell them alike.")
    odd = [name for name in classes if str(name).lower() in _LIKE_BLANKS]
    if 0 in counts:  # Beside 0, -1 often means unknown. Beside only 1, it is the other class.
        odd += [name for name, meaning in zip(classes, meanings, strict=True) if meaning == -1]
    if odd:
        warn(f"{place}: {listed(odd)} is taken as a class. If it means unknown, leave it blank.")
