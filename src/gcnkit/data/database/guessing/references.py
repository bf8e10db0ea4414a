"""Which columns refer to which tables. The less a name says, the more its values must."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
import pyarrow as pa

from gcnkit.data.cells.date_numbers import bare_numbers
from gcnkit.data.database.guessing.draft import Draft
from gcnkit.data.database.guessing.keys import could_hold_keys
from gcnkit.data.database.guessing.names import (
    ColumnName,
    Likeness,
    Words,
    compare_names,
    make_vocabulary,
)
from gcnkit.data.database.keys import match_keys, read_key_cells
from gcnkit.data.questions import ask
from gcnkit.errors import quote, quote_all

HALF, MOST = 0.5, 0.9
SPARSE = 0.2  # Below this share of the numbers in a range, keys aren't hit by chance.
_STAFF = make_vocabulary("employee emp staff worker agent")
_PEOPLE = _STAFF | make_vocabulary("user person member customer client account profile player")
_OWN_KIND = make_vocabulary("parent previous prev next reply predecessor successor duplicate")
_STAFF_ROLES = make_vocabulary("manager mgr supervisor boss rep reportto reportsto salesperson")
_PERSON_ROLES = _STAFF_ROLES | make_vocabulary(
    "owner author creator editor sender receiver recipient assignee reviewer buyer seller host "
    "follower followee followed friend referrer mentor spouse winner loser payer payee by"
)
_ENDS = make_vocabulary("source src target dst dest destination origin from to")


class Hint(IntEnum):
    """What a column's name says of a table."""

    NONE = 0
    END = 1  # source_id, for any table.
    ROLE = 2  # manager_id, for people.
    CLEAR_ROLE = 3  # manager_id, for employees; or parent_id, for its own table.
    PARTLY = 4  # cited_paper_id or cust_id.
    NAMED = 5  # customer_id.


@dataclass(eq=False)
class _Parent:
    draft: Draft
    key: str

    @cached_property
    def keys(self) -> pa.ChunkedArray:
        return read_key_cells(self.draft.cells, self.key)

    @cached_property
    def are_numbers(self) -> bool:
        return _are_numbers(self.draft.sample_values(self.key))

    @cached_property
    def numbers(self) -> np.ndarray:
        is_typed = pa.types.is_integer(self.keys.type)
        return np.asarray(self.keys) if is_typed else bare_numbers(self.keys)


def guess_references(drafts: Sequence[Draft]) -> None:
    parents = [_Parent(draft, draft.schema.key) for draft in drafts if draft.schema.key]
    for draft in drafts:
        if "references" in draft.settled:
            continue
        columns = draft.free_columns
        if draft.schema.key and "key" not in draft.settled and _is_borrowed(draft):
            columns.insert(0, draft.schema.key)
        for column in columns:
            if could_hold_keys(draft, column) and (
                parent := _choose_parent(draft, column, parents)
            ):
                draft.update(references={**draft.schema.references, column: parent})
    referred = {parent for draft in drafts for parent in draft.schema.references.values()}
    for draft in drafts:
        if draft.is_key_tentative and draft.name not in referred:
            draft.update(key=None)


def _is_borrowed(draft: Draft) -> bool:
    """Whether the key was chosen for its distinct values alone, as a reference may have too."""
    stem = draft.column_names[draft.schema.key or ""].stem
    return bool(stem) and stem[-1] in _ENDS | _PERSON_ROLES and not compare_names(stem, draft.words)


def _choose_parent(draft: Draft, column: str, parents: Sequence[_Parent]) -> str | None:
    ratings = {}
    for parent in parents:
        is_itself = parent.draft is draft and parent.key == column
        if not is_itself and (rating := _rate_parent(draft, column, parent)):
            ratings[parent.draft.name] = rating
    best = [name for name, rating in ratings.items() if rating == max(ratings.values())]
    if len(best) > 1:
        ask(
            f"{draft.cells.name}: {quote(column)} could refer to any of {quote_all(best)}.",
            f"Say which with --schema: under [{draft.name}], list all its references, as in "
            f"references = {{ {quote(column)} = {quote(best[0])} }}.",
        )
    return best[0] if best else None


def _rate_parent(draft: Draft, column: str, parent: _Parent) -> tuple[float, ...] | None:
    """None if the column doesn't refer to this table. Otherwise, the larger the likelier."""
    name = draft.column_names[column]
    values = draft.sample_values(column)
    hint, length = _read_hint(name, draft, parent)
    is_sure = hint == Hint.NAMED and name.is_surely_id and not parent.draft.is_key_tentative
    if not is_sure:
        are_numbers = _are_numbers(values)
        is_unnamed_number = are_numbers and not hint and name.ending is None
        if not len(values) or is_unnamed_number or (not hint and are_numbers != parent.are_numbers):
            return None
    found = int((match_keys(values, parent.keys) >= 0).sum())
    share = found / max(len(values), 1)
    # A sure name counts even if nothing matches, so that this is reported.
    if not is_sure and not _do_values_agree(name, hint, values, share, parent):
        return None
    is_same_app = draft.words[:1] == parent.draft.words[:1] and hint >= Hint.PARTLY
    is_own = parent.draft is draft and Hint.ROLE <= hint <= Hint.CLEAR_ROLE
    coverage = found / max(len(parent.keys), 1) if hint <= Hint.END else 0
    return found > 0, hint, length, round(share, 1), is_same_app, is_own, coverage


def _read_hint(name: ColumnName, draft: Draft, parent: _Parent) -> tuple[Hint, int]:
    """The hint, and how much of the name gives it."""
    table = parent.draft.words
    key = parent.draft.column_names[parent.key]
    is_own = parent.draft is draft
    if name.is_plural and name.ending is None:
        return Hint.NONE, 0  # "orders" counts them.
    for start in range(len(name.stem)):
        stem = name.stem[start:]
        likeness = compare_names(stem, table)
        if (stem, name.ending) == (key.stem, key.ending):
            likeness = Likeness.WHOLE
        if likeness == Likeness.SHORTENED and name.ending is None:
            continue
        if likeness and is_own and not start:
            return Hint.NONE, 0  # Another name for the row itself, such as order_number.
        if likeness:
            is_named = likeness == Likeness.WHOLE and not start
            return Hint.NAMED if is_named else Hint.PARTLY, 4 * len(stem) + likeness
    return _read_role(name, table, is_own), 0


def _read_role(name: ColumnName, table: Words, is_own: bool) -> Hint:
    words = set(name.stem)
    roles = {*name.stem[-1:], "".join(name.stem)}
    kinds = set(table[-1:])
    # True of parent_id and in_reply_to, but not of previous_score.
    if is_own and words & _OWN_KIND and words <= _OWN_KIND | {"in", "to", "of"}:
        return Hint.CLEAR_ROLE
    if roles & _STAFF_ROLES and kinds & _STAFF:
        return Hint.CLEAR_ROLE
    if roles & _PERSON_ROLES and kinds & _PEOPLE:
        return Hint.ROLE
    return Hint.END if len(words) == 1 and words <= _ENDS and not is_own else Hint.NONE


def _do_values_agree(
    name: ColumnName, hint: Hint, values: pa.ChunkedArray, share: float, parent: _Parent
) -> bool:
    if hint == Hint.NAMED or (hint == Hint.PARTLY and name.ending):
        return share >= HALF
    if share < MOST:
        return False
    if hint in (Hint.ROLE, Hint.CLEAR_ROLE):
        return name.ending is not None or not _is_flag(values)
    if not parent.are_numbers:
        return hint > Hint.NONE or name.ending is not None or len(values) >= 3
    numbers = bare_numbers(values)
    low, high = np.nanmin(numbers), np.nanmax(numbers)
    keys_between = int(((parent.numbers >= low) & (parent.numbers <= high)).sum())
    if len(values) >= 5 and keys_between < SPARSE * (high - low):
        return True
    # Small whole numbers lie within any table's keys. These must at least reach most of them.
    is_spread = len(values) >= 5 and keys_between >= HALF * len(parent.keys)
    return is_spread and (hint > Hint.NONE or low >= 1000)


def _is_flag(values: pa.ChunkedArray) -> bool:
    return set(bare_numbers(values)) == {0, 1}


def _are_numbers(values: pa.ChunkedArray) -> bool:
    return bool(len(values)) and np.isnan(bare_numbers(values)).mean() < HALF
