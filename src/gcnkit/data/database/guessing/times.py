"""Which column says when a row came to be. A wrong choice would let the future be seen."""

import re
from collections.abc import Sequence
from enum import IntEnum
from os.path import commonprefix

import pyarrow as pa

from gcnkit.data.cells import dates
from gcnkit.data.cells.numbers import non_numbers
from gcnkit.data.cells.table import matches
from gcnkit.data.database.guessing.draft import Draft
from gcnkit.data.database.guessing.names import ColumnName, make_vocabulary
from gcnkit.data.database.moments import holds_numbered_dates, read_time_column
from gcnkit.data.questions import ask
from gcnkit.errors import InputError, quote, quote_all

_CLOCKS = make_vocabulary("date time datetime timestamp ts dt t")
_PERIODS = make_vocabulary("year quarter month week day hour period step timestep season epoch")
_FILLER = _CLOCKS | make_vocabulary("at on of the utc local unix event index")
_CREATION = re.compile(r"creat(e|ed|ion)|insert(ed)?|placed|added|recorded|logged")
_BEGINNING = re.compile(
    r"(start|begin|open|regist|sign|join|hire|enrol|purchas|order|post|publi|submi|issu|occur"
    r"|book|sent|since|from|found|launch|releas).*"
)
_NEVER = re.compile(
    r".*(birth|updat|modif|expir|deadline).*|dob|born|due|end(ed|ing)?|until|to|thru|last.*|latest"
    r"|next|limit|max|(estimat|expect|requir|promis|plann|schedul|chang|edit).*"
)
# What may befall a row later. In a table of such events, it is the row's own time.
_LATER = re.compile(
    r"(ship|deliver|receipt|receiv|approv|confirm|complet|finish|resol|clos|cancel|return|refund"
    r"|delet|archiv|churn|terminat|unsubscri|deactivat|discharg|settle|answer).*"
    r"|paid|left|quit|death|died|dod"
)


class Fit(IntEnum):
    """How well a column's name fits the moment at which its row came to be."""

    NEVER = 0  # birth_date, updated_at.
    LATER = 1  # shipped_at, in orders.
    NEUTRAL = 2
    BEGINNING = 3  # start_date, signed_up.
    OWN = 4  # date; or order_date, in orders.
    CREATION = 5


def guess_times(drafts: Sequence[Draft]) -> None:
    unsettled = [draft for draft in drafts if "time" not in draft.settled]
    for draft in unsettled:
        draft.update(time=_choose_date(draft))
    has_dates = any(d.schema.time and _holds_dates(d, d.schema.time) for d in drafts)
    referred = {parent for draft in drafts for parent in draft.schema.references.values()}
    for draft in unsettled:
        if draft.schema.time is None:
            draft.update(time=_choose_number(draft, has_dates, draft.name in referred))


def is_named_as_time(name: ColumnName) -> bool:
    """Whether it is called just "date", "week" or the like."""
    words = set(name.stem)
    return bool(words & (_CLOCKS | _PERIODS)) and words <= _FILLER | _PERIODS


def _choose_date(draft: Draft) -> str | None:
    columns = draft.free_columns
    if draft.schema.key and dates.holds_dates(draft.cells, draft.schema.key):
        columns.append(draft.schema.key)  # As in a calendar.
    fits = {column: _rate_name(draft, column) for column in columns}
    dated = {c: fit for c, fit in fits.items() if fit > Fit.NEVER and _is_candidate(draft, c, fit)}
    if not dated:
        _ask_about_unreadable(draft, [c for c in columns if fits[c] >= Fit.OWN])
        return None
    best_fit = max(dated.values())
    best = [column for column, fit in dated.items() if fit == best_fit]
    is_often_blank = 2 * draft.cells[best[0]].null_count > len(draft.cells)
    if best_fit == Fit.LATER and is_often_blank:
        return None
    if len(best) > 1:
        _ask_for_time(draft, f"each of {quote_all(best)} could be when a row came to be", best[0])
    elif best_fit == Fit.LATER or (best_fit == Fit.NEUTRAL and (is_often_blank or len(dated) > 1)):
        _ask_for_time(draft, f"{quote(best[0])} may or may not be when a row came to be", best[0])
    return best[0]


def _choose_number(draft: Draft, has_dates: bool, is_referred_to: bool) -> str | None:
    """A year beside a film's title is a feature. Beside a reference, it dates an event."""
    is_event = bool(draft.schema.references) and not is_referred_to
    named = []
    for column in draft.free_columns:
        name = draft.column_names[column]
        is_clock = is_named_as_time(name) and bool(set(name.stem) & _CLOCKS)
        is_sure = is_clock or _rate_name(draft, column) == Fit.CREATION
        is_period = is_named_as_time(name) and bool(draft.schema.references)
        if (is_sure or is_period) and _holds_numbers(draft, column):
            named.append((not is_sure, column))
    best = [column for rank, column in named if rank == min(named)[0]]
    if not best or (has_dates and not is_event):
        return None
    if has_dates:
        cause = f"{quote(best[0])} could be its time, but holds numbers where others have dates"
        _ask_for_time(draft, cause, best[0], ' Years are read with columns = { year = "date" }.')
        return None
    if len(best) > 1:
        _ask_for_time(draft, f"each of {quote_all(best)} could be when a row came to be", best[0])
    return best[0]


def _rate_name(draft: Draft, column: str) -> Fit:
    name = draft.column_names[column]
    foreign = [
        word
        for word, stem in zip(name.spelled, name.stem, strict=True)
        if stem not in _FILLER and not any(_are_akin(stem, own) for own in draft.words)
    ]
    if any(map(_NEVER.fullmatch, foreign)):
        return Fit.NEVER
    if any(map(_LATER.fullmatch, foreign)):
        return Fit.LATER
    if not foreign:
        return Fit.OWN if name.stem else Fit.NEUTRAL
    if all(map(_CREATION.fullmatch, foreign)):
        return Fit.CREATION
    is_beginning = any(_BEGINNING.fullmatch(word) or _CREATION.fullmatch(word) for word in foreign)
    return Fit.BEGINNING if is_beginning else Fit.NEUTRAL


def _are_akin(word: str, other: str) -> bool:
    """Such as shipped and shipment."""
    shared = len(commonprefix([word, other]))  # noqa: RUF071
    return word == other or shared >= max(4, min(len(word), len(other)) - 3)


def _is_candidate(draft: Draft, column: str, fit: Fit) -> bool:
    if dates.holds_dates(draft.cells, column):
        return not len(draft.cells) or draft.cells[column].null_count < len(draft.cells)
    if not _sounds_like_time(draft, column):
        return False
    if not len(draft.cells):
        return fit >= Fit.OWN
    return _holds_dates(draft, column)


def _sounds_like_time(draft: Draft, column: str) -> bool:
    stem = draft.column_names[column].stem
    return bool(set(stem) & (_CLOCKS | {"at", "on"})) or any(map(_CREATION.fullmatch, stem[-1:]))


def _holds_dates(draft: Draft, column: str) -> bool:
    if dates.holds_dates(draft.cells, column):
        return True
    return not draft.cells.conventions.kind_of(column) and holds_numbered_dates(draft.cells, column)


def _holds_numbers(draft: Draft, column: str) -> bool:
    if draft.cells.conventions.kind_of(column) not in (None, "number"):
        return False
    values = draft.sample_values(column)
    if pa.types.is_boolean(values.type) or not len(values):
        return False
    return bool(non_numbers(values)[0].mean() <= 1 - dates.MOSTLY)


def _ask_about_unreadable(draft: Draft, columns: list[str]) -> None:
    """A table that lost its time to a few bad cells would be visible at all times."""
    for column in columns:
        if not _sounds_like_time(draft, column) or draft.cells.conventions.kind_of(column):
            continue
        values = draft.sample_values(column)
        if values.type != pa.string() or not matches(values, r"\d").any():
            continue
        if _holds_numbers(draft, column):
            continue
        try:
            read_time_column(draft.cells, column)
        except InputError as error:
            ask(str(error), "If the table has no time, write time = false with --schema.")


def _ask_for_time(draft: Draft, cause: str, likeliest: str, more: str = "") -> None:
    ask(
        f"{draft.cells.name}: {cause}.",
        f"Say so with --schema: under [{draft.name}], write time = {quote(likeliest)}, or "
        f"time = false if its rows were always known.{more}",
    )
