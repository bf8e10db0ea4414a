"""Reading columns as labels, and telling which task they pose."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data import limits
from gcnkit.data.cells import lists, units
from gcnkit.data.cells.conventions import SQL_NULL, is_among
from gcnkit.data.cells.ids import as_keys, positions
from gcnkit.data.cells.marks import decimal_mark
from gcnkit.data.cells.numbers import filled_cells, non_numbers, read_numbers, with_cells
from gcnkit.data.cells.table import Table, as_text, is_plain, mask
from gcnkit.data.features.codes import is_code
from gcnkit.data.features.terms import unify_spelling
from gcnkit.data.questions import ask
from gcnkit.data.records.labels import Classes, Flags, Labels, Quantities
from gcnkit.data.schema.label_doubts import (
    SENTINELS,
    as_number,
    ask_about_classes,
    ask_about_sentinel,
    blank_like,
    refuse_outliers,
)
from gcnkit.data.schema.label_lists import holds_lists, lists_like, read_lists
from gcnkit.errors import InputError, pluralise, quote, quote_all, warn

log = logging.getLogger(__name__)

TaskName = Literal["classify", "regress"]

FEW = 20  # Up to this many whole numbers are classes.
_OBJECTIVES: dict[str, TaskName] = {
    "number": "regress",
    "category": "classify",
    "flag": "classify",
    "text": "classify",
}


def read_labels(table: Table, columns: list[str], task: TaskName | None) -> Labels:
    table = table.with_conventions(table.conventions.with_sql_null())
    if len(columns) == 1 and _is_several(table, columns[0], task):
        flags = read_lists(table, columns[0], filled_cells(table, columns[0]))
        log.info(
            f"Task: multi-label, since {quote(columns[0])} holds lists of {len(flags.names):,} "
            "labels. To take each cell for one class, pass --task classify."
        )
        return flags
    for column in columns:
        _check_kind(table, column)
    if len(columns) > 1:
        if task == "regress":
            raise InputError("A model predicts one quantity.\nPass one --label.")
        log.info(f"Task: multi-label, since there are {len(columns):,} labels.")
        flags = read_flags(table, columns)
        _ask_about_ticks(table, flags)
        return flags
    (column,) = columns
    task = (
        task
        or _OBJECTIVES.get(table.conventions.kind_of(column) or "")
        or _infer_task(table, column)
    )
    if task == "classify":
        return _classes(table, column)
    quantities = read_quantities(table, column)
    ask_about_sentinel(table, column, quantities.values)
    refuse_outliers(table, column, quantities.values)
    return quantities


def read_quantities(table: Table, column: str) -> Quantities:
    remedy = "Correct the cell or leave it blank. For classes, pass --task classify."
    numbers = table
    if unit := units.only_unit(filled_cells(table, column)):
        numbers = with_cells(table, column, units.without_unit(table, column, unit, remedy))
    mark = decimal_mark(numbers, column, whole=table)
    return Quantities(read_numbers(numbers, column, remedy, mark), [column])


def read_flags(table: Table, columns: list[str]) -> Flags:
    limits.check_count(table.name, len(columns), limits.CLASSES, "labels")
    remedy = (
        "Each of several labels must be 0 or 1, yes or no, or blank. Otherwise pass one --label."
    )
    flags = np.empty((len(table), len(columns)), np.int8)
    for k, column in enumerate(columns):
        values = read_numbers(table, column, remedy)
        if (bad := (values != 0) & (values != 1) & ~np.isnan(values)).any():
            raise table.error(bad, f"{quote(column)} is {values[bad][0]:g}", remedy)
        flags[:, k] = np.nan_to_num(values, nan=-1)
    return Flags(flags, columns)


def labels_like(stored: Labels, table: Table, names: Sequence[str]) -> Labels:
    """More labels for a fitted model. Classes that it doesn't know come after its own."""
    columns = [table.require(name, "for the labels; --label names another") for name in names]
    if SQL_NULL not in stored.names:
        table = table.with_conventions(table.conventions.with_sql_null())
    if isinstance(stored, Flags) and len(columns) == 1 and columns[0] not in stored.names:
        return lists_like(stored, table, columns[0], filled_cells(table, columns[0]))
    if len(columns) != (count := len(stored.names) if isinstance(stored, Flags) else 1):
        raise InputError(f"The model predicts {pluralise(count, 'label')}.\nPass --label for each.")
    if not isinstance(stored, Classes):
        found = read_flags(table, columns) if count > 1 else read_quantities(table, columns[0])
        return replace(found, names=stored.names)
    keys = as_keys(filled_cells(table, columns[0]))
    known = pa.chunked_array([stored.classes])
    codes = positions(keys, known)
    codes = np.where(
        (codes >= 0) | mask(keys.is_null()),
        codes,
        positions(unify_spelling(keys), unify_spelling(known)),
    )
    if not (unseen := (codes < 0) & mask(keys.is_valid())).any():
        return Classes(codes, stored.classes)
    text = as_text(keys.filter(unseen))
    others = pc.unique(text).to_pylist()
    limits.check_count(table.name, len(others), limits.CLASSES, "classes")
    if blanks := [name for name in blank_like([*stored.names, *others]) if name in others]:
        raise table.error(
            mask(pc.equal(as_text(keys), blanks[0])),
            f"the model has no class {quote(blanks[0])}, which may mean no label",
            "Leave such cells blank, or give the class another name.",
        )
    warn(
        f"{table.place(int(unseen.argmax()))}: the model has no class {quote_all(others)}. "
        "Such rows, "
        f"{unseen.sum():,} in all, count as mistakes."
    )
    codes[unseen] = len(stored.classes) + positions(text, pa.chunked_array([others]))
    return Classes(codes, [*stored.names, *others])


def label_candidates(table: Table) -> list[str]:
    """The columns whose values repeat, with those of text first; and then other numbers."""
    heads = {c: table[c][:5000].drop_null() for c in table.columns if is_plain(table[c].type)}
    ranks = {}
    for column, cells in heads.items():
        distinct = len(pc.unique(as_text(cells)))
        text = non_numbers(cells)[0].any()
        if distinct > 1 and not (text and distinct > len(cells) / 2):
            ranks[column] = distinct > len(cells) / 2, not text
    return sorted(ranks, key=ranks.__getitem__)


def _is_several(table: Table, column: str, task: TaskName | None) -> bool:
    cells = filled_cells(table, column)
    kind = table.conventions.kind_of(column)
    if lists.is_list(cells) and not is_plain(cells.type.value_type):
        return False
    return task is None and (kind == "list" if kind else holds_lists(cells))


def _check_kind(table: Table, column: str) -> None:
    if not is_plain(held := table[column].type):
        raise InputError(
            f"{_place(table, column)} holds {held} values.\nGive each node one class or "
            "number, or give a --label column of 0 and 1 for each of several labels."
        )
    if (kind := table.conventions.kind_of(column)) and kind not in _OBJECTIVES:
        raise InputError(
            f"{_place(table, column)} is a label, and can't be read as a {kind} for this task.\n"
            "Call it a number or a category with --column; or a list, alone and without --task."
        )


def _ask_about_ticks(table: Table, flags: Flags) -> None:
    """A label that is 1 or blank has no row to learn "no" from."""
    for column, values in zip(flags.names, flags.values.T, strict=True):
        is_ticked = values.min() < 0 < values.max() and values.all()
        if is_ticked and not table.conventions.kind_of(column):
            ask(
                f"{_place(table, column)} is 1 or blank, and a blank could mean no, or unknown.",
                f"For no, write 0. For unknown, pass --column {quote(f'{column}=flag')}.",
            )


def _infer_task(table: Table, column: str) -> TaskName:
    distinct = pa.chunked_array([pc.unique(as_text(filled_cells(table, column)).drop_null())])
    words, filled = non_numbers(distinct)
    task: TaskName = "classify"
    kept = distinct.filter(is_among(distinct, table.conventions.classes)).to_pylist()
    are_names = words.sum() > 0.1 * filled and not (filled > FEW and units.only_unit(distinct))
    if filled <= 2 or are_names or is_code(column, distinct) or None in map(as_number, kept):
        reason = "names classes"
    elif table.is_declared_text(column):
        reason = "is declared as text. To change that, pass --task regress"
    else:
        values = read_quantities(table, column).values
        values = values[~np.isnan(values)]
        kinds = np.unique(values)
        if len(kinds) > FEW and kinds[0] in SENTINELS[1:]:  # It is asked about in either task.
            kinds = kinds[1:]
        counting = -1 <= kinds[0] <= 1 and np.ptp(kinds) < 1.1 * len(kinds) <= 0.55 * len(values)
        if (kinds % 1).any():
            task, reason = "regress", "has fractions"
        elif len(kinds) <= FEW:
            reason = f"has only {len(kinds)} different whole numbers"
        elif counting:
            reason = f"counts from {kinds[0]:g} to {kinds[-1]:g}, as classes do"
        else:
            task = "regress"
            reason = f"has {len(kinds):,} different numbers"
        other = "regress" if task == "classify" else "classify"
        reason += f". To change that, pass --task {other}"
    log.info(f"Task: {task}, since {quote(column)} {reason}.")
    return task


def _classes(table: Table, column: str) -> Classes:
    keys = as_keys(filled_cells(table, column))
    place = _place(table, column)
    if keys.type == pa.string():
        keys = _with_one_spelling(keys, table.is_declared_text(column))
    classes = pc.unique(keys.drop_null()).to_pylist()
    filled = len(keys) - keys.null_count
    if len(classes) > min(limits.CLASSES, max(filled // 2, FEW)):
        raise InputError(
            f"{place} has {len(classes):,} different values in {filled:,} rows, too many for "
            f"classes (at most {limits.CLASSES:,}).\nFor a quantity, pass --task regress. "
            "Otherwise group the values into classes, or name another column with --label."
        )
    numeric = all(as_number(name) is not None for name in classes)
    classes.sort(key=(lambda name: (float(name), str(name))) if numeric else str)
    ask_about_classes(table, column, classes)
    return Classes(positions(keys, pa.chunked_array([classes], keys.type)), classes)


def _with_one_spelling(keys: pa.ChunkedArray, are_text: bool) -> pa.ChunkedArray:
    """The shortest spelling of each class, among those that differ only by the program that wrote
    them: macOS parts an accent from its letter, and pandas writes 1.0 in a column with gaps.
    """
    distinct = pc.unique(keys.drop_null())
    meanings = {name: unicodedata.normalize("NFC", name) for name in distinct.to_pylist()}
    if not are_text:
        meanings = {name: re.sub(r"^(-?\d+)\.0+$", r"\1", one) for name, one in meanings.items()}
    shortest = {meanings[name]: name for name in sorted(meanings, key=len, reverse=True)}
    spellings = pa.chunked_array([[shortest[one] for one in meanings.values()]], pa.string())
    return spellings.take(pc.index_in(keys, distinct))


def _place(table: Table, column: str) -> str:
    return f"{table.name}, {quote(column)}"
