"""Labels that may not be what they seem: a spelling of a blank, a twin of another, or a slip."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from gcnkit.data.cells.conventions import is_among
from gcnkit.data.cells.numbers import BLANKS, ask_about_rows
from gcnkit.data.cells.table import Table, mask
from gcnkit.data.questions import ask
from gcnkit.errors import quote, quote_all

SENTINELS = -1, -99, -100, -999, -9999  # Numbers that programs write for "no label".
FAR = 1e6  # Beside a value this many times as far out, float32 loses the others' errors.
_LIKE_BLANKS = {
    *BLANKS,
    "unlabeled",
    "unlabelled",
    "undefined",
    "unk",
    "--",
    "??",
    "n.a.",
    "(null)",
}


def as_number(name: str | int) -> float | None:
    try:
        value = float(name)
    except ValueError:
        return None
    return value if np.isfinite(value) else None


def is_kept(table: Table, name: str | int | float) -> bool:
    """Whether ``--class`` names it."""
    return bool(mask(is_among(pa.chunked_array([[name]]), table.conventions.classes))[0])


def blank_like(classes: Sequence[str | int]) -> list[str | int]:
    """The classes that may stand for no label."""
    numbers = [as_number(name) for name in classes]
    others = [n for n in numbers if n is not None and n not in SENTINELS]
    named = [name for name in classes if str(name).lower() not in _LIKE_BLANKS]
    # Beside only 1, -1 is the other class. Beside -2, it is a step of a scale.
    are_odd = min(others, default=0) >= 0 and (len(named) > 2 or others != [1])
    return [
        name
        for name, number in zip(classes, numbers, strict=True)
        if str(name).lower() in _LIKE_BLANKS or (are_odd and number in SENTINELS)
    ]


def ask_about_classes(table: Table, column: str, classes: Sequence[str | int]) -> None:
    place = f"{table.name}, {quote(column)}"
    for name in blank_like(classes):
        if not is_kept(table, name) and not _is_a_code(table[column], name, classes):
            ask(f"{place}: {quote(name)} could be a class, or mean no label.", _either(name))
    folded = [_fold_spelling(str(name)) for name in classes]
    counts = Counter(folded)
    for twin in (spelling for spelling, count in counts.items() if count > 1):
        alike = [name for name, one in zip(classes, folded, strict=True) if one == twin]
        if twin not in _LIKE_BLANKS and not any(is_kept(table, name) for name in alike):
            ask(
                f"{place}: {quote_all(alike)} differ only in letter case or form.",
                "If they are one class, spell them alike. If they are separate classes, pass "
                f"--class {quote(alike[0])}.",
            )


def ask_about_sentinel(table: Table, column: str, values: np.ndarray) -> None:
    """A quantity whose lowest value is such as -999, and stands apart from the others."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if len(distinct) < 3 or (lowest := float(distinct[0])) not in SENTINELS:
        return
    if lowest == -1:
        is_apart = distinct[1] >= 0 and counts[0] > 2 * counts[1:4].max()
    else:
        is_apart = distinct[1] > lowest / 2
    if is_apart and not is_kept(table, lowest):
        cause = f"{lowest:g} in {quote(column)} could be a value, or mean no label"
        ask_about_rows(table, values == lowest, cause, _either(f"{lowest:g}"))


def refuse_outliers(table: Table, column: str, values: np.ndarray) -> None:
    """The squared error of one such row would be all that training and the scores see."""
    known = values[~np.isnan(values)]
    if not len(known):
        return
    distances = np.abs(values - np.quantile(known, 0.5, method="nearest"))
    # Differences in the last digits are rounding, and no measure of the usual distance.
    sizes = np.unique(distances[distances > 1e-9 * np.abs(values) + 1e-12])
    for gap in np.flatnonzero(sizes[1:] > FAR * sizes[:-1]):
        far = distances > sizes[gap]
        if far.sum() <= max(1, 0.1 * np.count_nonzero(distances > 0)) or sizes[gap + 1] > 1e18:
            raise table.error(
                far,
                f"{quote(column)} is {values[far][0]:g}, over a million times as far from the "
                "median as the other labels",
                "Correct the cell, or make it blank with --na-values. If it is right, train on "
                "the labels' logarithm.",
            )


def _fold_spelling(name: str) -> str:
    """Without letter case, full-width forms, doubled spaces or a word's closing full stop."""
    text = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return re.sub(r"(?<=[^\W\d])\.$", "", text)


def _is_a_code(cells: pa.ChunkedArray, name: str | int, classes: Sequence[str | int]) -> bool:
    """NA is Namibia or North America, among such codes in a file that leaves its blanks empty."""
    are_codes = all(re.fullmatch("[A-Z]{2}", str(one)) for one in classes)
    return name == "NA" and are_codes and len(classes) > 4 and cells.null_count > 0


def _either(name: str | int) -> str:
    return f"Pass --na-values {quote(name)} to make it blank, or --class {quote(name)} to keep it."
