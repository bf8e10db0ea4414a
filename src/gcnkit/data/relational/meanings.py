"""What each feature of an answer means, in the user's own names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from gcnkit.data.database.moments import format_duration
from gcnkit.data.relational.plan import RHYTHM, USUAL_STEPS, History, Query, Window
from gcnkit.data.relational.tables import TableEncoder

NOW, LAST_ROW, ALL = "now", "the last row", "all time"


@dataclass(frozen=True)
class Meaning:
    route: tuple[str, ...]  # The tables from the asked one to that of the column.
    column: str
    window: str = NOW
    is_amount: bool = False  # A number of the table's own, and no flag or component.

    @property
    def column_name(self) -> str:
        return f"{self.route[-1]}.{self.column}"


def list_meanings(
    query: Query, encoders: Mapping[str, TableEncoder], has_dates: bool
) -> list[Meaning]:
    """In the order of `Convolver.answer`."""
    here = (query.table,)
    blocks = encoders[query.table].block_of_features
    meanings = []
    for place in query.features:
        block = blocks[place]
        is_first = place == 0 or blocks[place - 1] is not block
        meanings.append(Meaning(here, block.name, is_amount=block.is_number and is_first))
    if query.age:
        meanings.append(Meaning(here, "(age)", is_amount=True))
        if has_dates:
            meanings.append(Meaning(here, "(anniversary)"))
    for history in query.histories:
        way = here + tuple(step.table for step in history.path[:-1])
        of_events = list_meanings(history.event, encoders, has_dates)
        meanings += _prefix(way, list(_describe_history(history, of_events, has_dates)))
    for hop in query.neighbours:
        way = (*here, hop.through.table) if hop.through and hop.column else here
        meanings += _prefix(way, list_meanings(hop.query, encoders, has_dates))
    return meanings


def _prefix(way: tuple[str, ...], meanings: list[Meaning]) -> list[Meaning]:
    return [replace(meaning, route=way + meaning.route) for meaning in meanings]


def _describe_history(
    history: History, of_events: list[Meaning], has_dates: bool
) -> Iterator[Meaning]:
    events = (history.event.table,)
    if history.has_times:
        yield Meaning(events, "(age)", LAST_ROW, True)
        yield Meaning(events, "(age)", "the first row", True)
    if history.step is not None:
        for column, spans in zip(("(count)", "(regularity)"), RHYTHM, strict=True):
            for steps in spans:
                yield Meaning(
                    events, column, _name_window(Window(steps * history.step), has_dates), True
                )
        for steps in USUAL_STEPS:
            name = _name_window(Window(steps * history.step), has_dates)
            yield from (replace(of_events[place], window=name) for place in history.summed)
    for window in history.windows:
        name = _name_window(window, has_dates)
        if window.last is None:
            yield Meaning(events, "(count)", name, True)
        averaged = history.major + history.minor if window.is_full else history.major
        yield from (replace(of_events[place], window=name) for place in averaged)
        if window.has_sums:
            yield from (replace(of_events[place], window=name) for place in history.summed)


def _name_window(window: Window, has_dates: bool) -> str:
    if window.last is not None:
        return LAST_ROW if window.last == 1 else f"the last {window.last} rows"
    if window.length is None:
        return ALL
    length = format_duration(window.length, has_dates)
    if window.lag:
        return f"{length} to {format_duration(window.lag, has_dates)} before"
    return f"the last {length}"
