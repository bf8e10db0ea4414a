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


class _Sample:
    def __init__(self, values: pa.ChunkedArray) -> None:
        self.values = values
        self.numbers = bare_numbers(values)
        self.are_numbers = bool(len(values) and np.isnan(self.numbers).mean() < HALF)


@dataclass(eq=False)
class _Parent:
    draft: Draft
    key: str

    @cached_property
    def keys(self) -> pa.ChunkedArray:
        return read_key_cells(self.draft.cells, self.key)

    @cached_property
    def sample(self) -> _Sample:
        return _Sample(self.draft.sample_values(self.key))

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
    sample = _Sample(draft.sample_values(column))
    ratings = {}
    for parent in parents:
        is_itself = parent.draft is draft and parent.key == column
        if not is_itself and (rating := _rate_parent(draft, column, sample, parent)):
            ratings[parent.draft.name] = rating
    best = [name for name, rating in ratings.items() if rating == max(ratings.values())]
    if len(best) > 1:
        ask(
            f"{draft.cells.name}: {quote(column)} could refer to any of {quote_all(best)}.",
            f"Say which with --schema: under [{draft.name}], list all its references, as in "
            f"references = {{ {quote(column)} = {quote(best[0])} }}.",
        )
    return best[0] if best else None


def _rate_parent(
    draft: Draft, column: str, sample: _Sample, parent: _Parent
) -> tuple[float, ...] | None:
    """None if the column doesn't refer to this table. Otherwise, the larger the likelier."""
    name = draft.column_names[column]
    hint, length = _read_hint(name, draft, parent)
    is_sure = hint == Hint.NAMED and name.is_surely_id and not parent.draft.is_key_tentative
    # A sure name counts even if nothing matches, so that this is reported.
    needed = 0 if is_sure else _find_needed_share(name, hint, sample, parent)
    if needed is None:
        return None
    found = int((match_keys(sample.values, parent.keys) >= 0).sum())
    share = found / max(len(sample.values), 1)
    if share < needed:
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


def _find_needed_share(
    name: ColumnName, hint: Hint, sample: _Sample, parent: _Parent
) -> float | None:
    """The share of the values that must be keys. None where even all would prove nothing."""
    if not len(sample.values):
        return None
    if hint == Hint.NAMED or (hint == Hint.PARTLY and name.ending):
        return HALF
    if hint in (Hint.ROLE, Hint.CLEAR_ROLE):
        is_flag = name.ending is None and set(sample.numbers) == {0, 1}
        return None if is_flag else MOST
    if sample.are_numbers != parent.sample.are_numbers:
        return None
    is_named = hint > Hint.NONE or name.ending is not None
    if not sample.are_numbers:
        return MOST if is_named or len(sample.values) >= 3 else None
    if not is_named or len(sample.values) < 5:
        return None
    low, high = np.nanmin(sample.numbers), np.nanmax(sample.numbers)
    keys_between = int(((parent.numbers >= low) & (parent.numbers <= high)).sum())
    is_sparse = keys_between < SPARSE * (high - low)
    # Small whole numbers lie within any table's keys. These must at least reach most of them.
    is_spread = keys_between >= HALF * len(parent.keys) and (hint > Hint.NONE or low >= 1000)
    return MOST if is_sparse or is_spread else None
