"""Node tables that hold different columns of the same nodes, such as features and labels."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.ids import as_keys, concat_ids, positions, read_ids
from gcnkit.data.cells.table import Part, Table, as_text, concatenate, mask, matches
from gcnkit.data.io.tables.graph_exports import is_export
from gcnkit.data.questions import ask
from gcnkit.data.schema import names
from gcnkit.errors import quote

log = logging.getLogger(__name__)

AGREEING = 0.9  # Tables that share this much of their ids are about the same things.


def join_on_ids(tables: Sequence[Table], id_column: str | None) -> Table | None:
    """One row for each id of any table. None where the tables list different nodes.

    Tables with the same columns are stacked first.
    """
    alike: dict[frozenset[str], list[Table]] = {}
    for table in tables:
        alike.setdefault(frozenset(map(names.plain, table.columns)), []).append(table)
    if len(alike) < 2 or any(map(is_export, tables)):
        return None
    sides = [concatenate(group) for group in alike.values()]
    found = [side.find(id_column or "", *names.IDS) for side in sides]
    keys = [key or side.columns[0] for key, side in zip(found, sides, strict=True)]
    name = next(filter(None, found), None) or max(keys, key=lambda key: key != "1")
    guessed = {names.plain(key) for key, usual in zip(keys, found, strict=True) if not usual}
    # A first column is taken for the id if it has the others' name, or has none.
    if not guessed <= {names.plain(name), "1", names.plain("column 1")}:
        return None
    sides = [_rename(side, key, name) for side, key in zip(sides, keys, strict=True)]
    as_floats = [matches(as_text(side[name]), r"^-?\d+\.0$").all() for side in sides]
    if not all(as_floats):  # A program that held the ids as floats has written 7 as 7.0.
        sides = [
            _with_whole_ids(s, name) if f else s for s, f in zip(sides, as_floats, strict=True)
        ]
    if not _share_ids(sides, name):
        return None
    if id_column is None:
        _ask_if_different_things(sides, name)
    whole = sides[0]
    for side in sides[1:]:
        whole = _join_two(whole, side, name)
    log.info(f"{whole.name} are joined on {quote(name)}.")
    return whole


def _rename(table: Table, old: str, new: str) -> Table:
    columns = [new if column == old else column for column in table.columns]
    return replace(table, data=table.data.rename_columns(columns))


def _with_whole_ids(table: Table, key: str) -> Table:
    return table.with_column(key, pc.utf8_slice_codeunits(as_text(table[key]), 0, -2))


def _share_ids(sides: list[Table], key: str) -> bool:
    seen = as_keys(sides[0][key])
    for side in sides[1:]:
        ids = as_keys(side[key])
        if (positions(ids.drop_null(), seen) >= 0).any():
            return True
        seen = concat_ids(seen, ids)
    return False


def _ask_if_different_things(sides: list[Table], key: str) -> None:
    """Users 1 to 900 and items 1 to 50 also share ids. Labels for some of the nodes are no sign."""
    first, *others = sorted(sides, key=len, reverse=True)
    for other in others:
        ids = as_keys(other[key]).drop_null()
        shared = np.count_nonzero(positions(ids, as_keys(first[key])) >= 0)
        are_counted = matches(as_text(ids), r"^\d+$").all()
        only_labels = any(_holds_only_labels(side, key) for side in (first, other))
        if are_counted and not only_labels and 0 < shared < AGREEING * len(first):
            ask(
                f"{first.name} and {other.name} may list different things: only {shared:,} of "
                f"the {len(first):,} numbers in {quote(key)} are in both.",
                f"If equal ids are one node, pass --id {quote(key)}. If not, give each table's "
                "ids a prefix of their own, in the edges too.",
            )


def _holds_only_labels(table: Table, key: str) -> bool:
    return not table.without([key, table.find(*names.LABELS), table.find("split")]).columns


def _join_two(left: Table, right: Table, key: str) -> Table:
    left_ids, right_ids = read_ids(left, key), read_ids(right, key)
    is_new = positions(right_ids, left_ids) < 0
    ids = concat_ids(left_ids, right_ids.filter(is_new))
    left_rows, right_rows = positions(ids, left_ids), positions(ids, right_ids)
    for side, rows in (left, left_rows), (right, right_rows):
        if lacking := int(np.count_nonzero(rows < 0)):
            log.info(f"{side.name} lacks {lacking:,} of the nodes, so its columns are blank there.")
    parts = [_with_beside(part, right, right_rows[span]) for part, span in _spans(left)]
    parts += [
        _with_beside(part, left, np.full(len(part.rows), -1)) for part in right.filter(is_new).parts
    ]
    whole = Table(pa.table({key: ids}), tuple(parts), left.conventions)
    columns = {c: ids if c == key else _take(left[c], left_rows) for c in left.columns}
    for column in right.without([key]).columns:
        cells = _take(right[column], right_rows)
        shared = left.find(column)
        columns[shared or column] = (
            _merge(whole, shared, columns[shared], cells) if shared else cells
        )
    return replace(whole, data=pa.table(columns))


def _take(cells: pa.ChunkedArray, rows: np.ndarray) -> pa.ChunkedArray:
    return cells.take(pa.array(rows, mask=rows < 0))


def _merge(
    whole: Table, column: str, left: pa.ChunkedArray, right: pa.ChunkedArray
) -> pa.ChunkedArray:
    """A column that both tables have must agree wherever both fill it."""
    if left.type != right.type:
        left, right = as_text(left), as_text(right)
    cells = zip(left.to_pylist(), right.to_pylist(), strict=True)
    differs = np.array([a != b for a, b in cells], bool) & ~_is_blank(left) & ~_is_blank(right)
    if differs.any():
        cause = f"the two files differ in {quote(column)}"
        raise whole.error(differs, cause, "Correct one of them, or rename its column.")
    return pc.coalesce(left, right)


def _is_blank(cells: pa.ChunkedArray) -> np.ndarray:
    return mask(cells.is_null(nan_is_null=True))


def _spans(table: Table) -> list[tuple[Part, slice]]:
    ends = np.cumsum([len(part.rows) for part in table.parts])
    return [(p, slice(end - len(p.rows), end)) for p, end in zip(table.parts, ends, strict=True)]


def _with_beside(part: Part, other: Table, rows: np.ndarray) -> Part:
    """The part, knowing where its rows are in the other table, so that messages name both."""
    beside = list(part.beside)
    for file, span in _spans(other):
        within = (rows >= span.start) & (rows < span.stop)
        numbers = np.zeros(len(rows), int)
        numbers[within] = file.rows[rows[within] - span.start]
        beside.append(Part(file.name, numbers, file.unit))
    declared = part.declared_text.union(*(file.declared_text for file in other.parts))
    return replace(part, headed=None, index=None, declared_text=declared, beside=tuple(beside))
