"""Which column is each table's key."""

from collections.abc import Sequence

import pyarrow as pa

from gcnkit.data.cells import dates
from gcnkit.data.cells.table import as_text, matches
from gcnkit.data.database.guessing.draft import Draft
from gcnkit.data.database.guessing.names import ENDINGS, Likeness, Words, compare_names
from gcnkit.data.database.guessing.times import is_named_as_time
from gcnkit.errors import quote, warn

# With fewer distinct values, a column that is named as a key is something else: a line's number.
MEANT_AS_KEY = 1 / 3
NEARLY_DISTINCT = 0.9


def guess_keys(drafts: Sequence[Draft]) -> None:
    """First the columns that are named for their table, and then others that come first."""
    unsettled = [draft for draft in drafts if "key" not in draft.settled]
    for draft in unsettled:
        draft.update(key=_find_named_key(draft, drafts))
    # Of two tables with the same column of distinct values, the longer has them all.
    for draft in sorted(unsettled, key=lambda draft: -len(draft.cells)):
        if draft.schema.key is None and (key := _find_leading_key(draft, drafts)):
            draft.update(key=key)
            draft.is_key_tentative = not draft.column_names[key].is_surely_id


def _find_named_key(draft: Draft, drafts: Sequence[Draft]) -> str | None:
    """A flawed key is returned too, so that its flaw is reported and its links aren't lost."""
    candidates = []
    for column in draft.free_columns:
        name = draft.column_names[column]
        likeness = compare_names(name.stem, draft.words) if name.stem else Likeness.WHOLE
        if name.ending and likeness and likeness >= _rate_best_table(name.stem, drafts):
            rank = not name.is_surely_id, -likeness, ENDINGS.index(name.ending), len(name.stem)
            candidates.append((rank, column, likeness))
    for _, column, likeness in sorted(candidates):
        name = draft.column_names[column]
        is_sure = name.is_surely_id and likeness == Likeness.WHOLE
        share = draft.measure_distinct_share(column)
        if not name.is_surely_id and not name.stem:
            continue  # A bare "number" or "code" is judged as any other column.
        if share == 1 or (is_sure and share >= MEANT_AS_KEY):
            return column
        if share >= NEARLY_DISTINCT and any(
            _has_column(o, name.words) for o in drafts if o != draft
        ):
            return column
        if share >= NEARLY_DISTINCT and name.is_surely_id and "ignore" not in draft.settled:
            warn(
                f"{draft.cells.name}: {quote(column)} has repeats or blanks, so it is no key, "
                "and is left out."
            )
            draft.update(ignore=(*draft.schema.ignore, column))
    return None


def _find_leading_key(draft: Draft, drafts: Sequence[Draft]) -> str | None:
    """The first column, or one that is called just "code" or named as its table is."""
    others = [other for other in drafts if other is not draft]
    keys = {o.column_names[o.schema.key].words for o in others if o.schema.key}
    named = [c for c in draft.cells.columns if not c.startswith(("column ", "Unnamed: "))]
    for column in draft.free_columns:
        name = draft.column_names[column]
        is_own = name.words == ("code",) or compare_names(name.words, draft.words) == Likeness.WHOLE
        if not is_own and [column] != named[:1]:
            continue
        if (not is_own and _names_other_table(name.stem, draft, others)) or (
            name.stem and name.words in keys
        ):
            continue
        if could_hold_keys(draft, column) and draft.measure_distinct_share(column) == 1:
            return column
    return None


def could_hold_keys(draft: Draft, column: str) -> bool:
    """Whether it holds whole numbers or text, which are neither times nor said to be features."""
    cells = draft.cells
    kind = cells[column].type
    if cells.conventions.kind_of(column) or pa.types.is_boolean(kind) or pa.types.is_temporal(kind):
        return False
    values = draft.sample_values(column)
    if is_named_as_time(draft.column_names[column]) or dates.date_share(values) >= dates.MOSTLY:
        return False
    has_fractions = matches(as_text(values), r"^-?\d*\.\d*[1-9]\d*$").any()
    return draft.column_names[column].ending is not None or not has_fractions


def _names_other_table(stem: Words, draft: Draft, others: Sequence[Draft]) -> bool:
    for start in range(len(stem)):
        likeness = _rate_best_table(stem[start:], others)
        if likeness >= Likeness.LAST_WORDS:
            return likeness >= compare_names(stem[start:], draft.words)
    return False


def _rate_best_table(stem: Words, drafts: Sequence[Draft]) -> Likeness:
    return max((compare_names(stem, draft.words) for draft in drafts), default=Likeness.NONE)


def _has_column(draft: Draft, words: Words) -> bool:
    return any(name.words == words for name in draft.column_names.values())
