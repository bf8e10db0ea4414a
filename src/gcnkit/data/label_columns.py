"""Reading columns as labels, and telling which task they pose."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data import limits
from gcnkit.data.features.codes import is_code
from gcnkit.data.features.terms import spelled
from gcnkit.data.ids import as_keys, positions
from gcnkit.data.labels import Classes, Flags, Labels, Quantities
from gcnkit.data.tables.marks import decimal_mark
from gcnkit.data.tables.numbers import non_numbers, read_numbers
from gcnkit.data.tables.table import Table, as_text, is_plain, mask
from gcnkit.errors import InputError, counted, listed, quoted, warn

log = logging.getLogger(__name__)

TaskName = Literal["classify", "regress"]

FEW = 20  # Up to this many whole numbers are classes.
_LIKE_BLANKS = "na", "n/a", "nan", "null", "none", "?"


def read_labels(table: Table, columns: list[str], task: TaskName | None) -> Labels:
    for column in columns:
        if not is_plain(kind := table[column].type):
            raise InputError(
                f"{_place(table, column)} holds {kind} values.\nGive each node one class or "
                "number, or give a --label column of 0 and 1 for each of several labels."
            )
    if len(columns) > 1:
        if task == "regress":
            raise InputError("A model predicts one quantity.\nPass one --label.")
        log.info(f"Task: multi-label, since there are {len(columns):,} labels.")
        return read_flags(table, columns)
    (column,) = columns
    task = task or _inferred(table, column)
    return read_quantities(table, column) if task == "regress" else _classes(table, column)


def read_quantities(table: Table, column: str) -> Quantities:
    remedy = "Correct the cell or leave it blank. For classes, pass --task classify."
    return Quantities(read_numbers(table, column, remedy, decimal_mark(table, column)), [column])


def read_flags(table: Table, columns: list[str]) -> Flags:
    limits.check_count(table.name, len(columns), limits.CLASSES, "labels")
    remedy = (
        "Each of several labels must be 0 or 1, yes or no, or blank. Otherwise pass one --label."
    )
    flags = np.empty((len(table), len(columns)), np.int8)
    for k, column in enumerate(columns):
        values = read_numbers(table, column, remedy)
        if (bad := (values != 0) & (values != 1) & ~np.isnan(values)).any():
            raise table.error(bad, f"{quoted(column)} is {values[bad][0]:g}", remedy)
        flags[:, k] = np.nan_to_num(values, nan=-1)
    if ticks := [c for c, f in zip(columns, flags.T, strict=True) if f.min() < 0 and f.all()]:
        warn(f"{table.name}: a blank in {listed(ticks)} means unknown. If it means no, write 0.")
    return Flags(flags, columns)


def labels_like(stored: Labels, table: Table, names: Sequence[str]) -> Labels:
    """More labels for a fitted model. Classes that it doesn't know come after its own."""
    columns = [table.require(name, "for the labels; --label names another") for name in names]
    if len(columns) != (count := len(stored.names) if isinstance(stored, Flags) else 1):
        raise InputError(f"The model predicts {counted(count, 'label')}.\nPass --label for each.")
    if not isinstance(stored, Classes):
        found = read_flags(table, columns) if count > 1 else read_quantities(table, columns[0])
        return replace(found, names=stored.names)
    keys, known = as_keys(table[columns[0]]), pa.chunked_array([stored.classes])
    codes = positions(keys, known)
    codes = np.where(
        (codes >= 0) | mask(keys.is_null()), codes, positions(spelled(keys), spelled(known))
    )
    if not (unseen := (codes < 0) & mask(keys.is_valid())).any():
        return Classes(codes, stored.classes)
    text = as_text(keys.filter(unseen))
    others = pc.unique(text).to_pylist()
    limits.check_count(table.name, len(others), limits.CLASSES, "classes")
    warn(
        f"{table.place(int(unseen.argmax()))}: the model has no class {listed(others)}. Such rows, "
        f"{unseen.sum():,} in all, count as mistakes."
    )
    codes[unseen] = len(stored.classes) + positions(text, pa.chunked_array([others]))
    return Classes(codes, [*stored.names, *others])


def label_candidates(table: Table) -> list[str]:
    """The columns whose values repeat, with those of text first; and then other numbers."""
    heads = {c: table[c][:5000].drop_null() for c in table.columns if is_plain(table[c].type)}
    ranks = {}
    for column, cells in heads.items():
        distinct, text = len(pc.unique(as_text(cells))), non_numbers(cells)[0].any()
        if distinct > 1 and not (text and distinct > len(cells) / 2):
            ranks[column] = distinct > len(cells) / 2, not text
    return sorted(ranks, key=ranks.__getitem__)


def _inferred(table: Table, column: str) -> TaskName:
    cells = table[column]
    distinct = pa.chunked_array([pc.unique(as_text(cells).drop_null())])
    words, filled = non_numbers(distinct)
    task: TaskName = "classify"
    if filled <= 2 or words.sum() > 0.1 * filled or is_code(column, distinct):
        reason = "names classes"
    else:
        values = read_quantities(table, column).values
        values = values[~np.isnan(values)]
        kinds = np.unique(values)
        counting = -1 <= kinds[0] <= 1 and np.ptp(kinds) < 1.1 * len(kinds) <= 0.55 * len(values)
        if (kinds % 1).any():
            task, reason = "regress", "has fractions"
        elif len(kinds) <= FEW:
            reason = f"has only {len(kinds)} different whole numbers"
        elif counting:
            reason = f"counts from {kinds[0]:g} to {kinds[-1]:g}, as classes do"
        else:
            task, reason = "regress", f"has {len(kinds):,} different numbers"
        other = "regress" if task == "classify" else "classify"
        reason += f". To change that, pass --task {other}"
    log.info(f"Task: {task}, since {quoted(column)} {reason}.")
    return task


def _classes(table: Table, column: str) -> Classes:
    keys, place = as_keys(table[column]), _place(table, column)
    classes = pc.unique(keys.drop_null()).to_pylist()
    filled = len(keys) - keys.null_count
    if len(classes) > min(limits.CLASSES, max(filled // 2, FEW)):
        raise InputError(
            f"{place} has {len(classes):,} different values in {filled:,} rows, too many for "
            f"classes (at most {limits.CLASSES:,}).\nFor a quantity, pass --task regress. "
            "Otherwise group the values into classes, or name another column with --label."
        )
    numeric = all(_number(name) is not None for name in classes)
    classes.sort(key=(lambda name: (float(name), str(name))) if numeric else str)
    _warn_of_odd_classes(classes, place)
    return Classes(positions(keys, pa.chunked_array([classes], keys.type)), classes)


def _place(table: Table, column: str) -> str:
    return f"{table.name}, {quoted(column)}"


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
