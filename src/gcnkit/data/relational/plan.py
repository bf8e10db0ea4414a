"""A plan: what is asked of an example's entity, of its past and of its neighbours.

Everything in a `Query` is answered as of one moment, and depends on no row that is later.
"""

from __future__ import annotations

from dataclasses import dataclass

# In steps: the spans whose events are counted, and those whose steps with any event are.
RHYTHM = (0.25, 0.5, 2, 6), (4, 12, 26)
USUAL_STEPS = 5, 13  # Over which the median of a step's sums is taken.
YEAR = 365.2425


@dataclass(frozen=True)
class Reference:
    table: str
    column: str


@dataclass(frozen=True)
class Window:
    """A partition of an owner's past. With no bound, it is all of that."""

    length: float | None = None  # It starts this long before the moment,
    lag: float = 0.0  # and ends this long before it.
    last: int | None = None  # Or else it is the last so many events.
    is_full: bool = False  # It has the means of the minor features too.
    has_sums: bool = False


@dataclass(frozen=True)
class History:
    """The rows of another table that lead to the asked one, along ``path``, summed in windows.

    Each is an *event*, which is encoded once, by asking ``event`` of it as of its own time. The
    features are places in that answer.
    """

    path: tuple[Reference, ...]  # From the asked table down. The last one is of the events' table.
    event: Query
    windows: tuple[Window, ...]
    major: tuple[int, ...]  # Averaged in every window.
    minor: tuple[int, ...] = ()
    summed: tuple[int, ...] = ()  # Some of the major ones.
    has_times: bool = True
    step: float | None = None  # With one, it also says how regular the events are: see `RHYTHM`.
    is_sequence: bool = False  # The network also sees its last events one by one.


@dataclass(frozen=True)
class Neighbours:
    """The mean answer of the rows that one hop leads to, which are asked as of the same moment.

    The hop goes down ``through`` a reference to the rows that point here, and then up their
    ``column``. With only one of the two, it leads to the children or to the parent.
    """

    through: Reference | None
    column: str | None
    query: Query
    last: int | None = None  # Only by way of the last so many rows.


@dataclass(frozen=True)
class Query:
    """Its answer is, side by side: own features, the row's age, histories, and neighbours."""

    table: str
    features: tuple[int, ...] = ()  # Places among the table's encoded features.
    age: bool = False  # With dates, also the days to its anniversary, when much falls due.
    histories: tuple[History, ...] = ()
    neighbours: tuple[Neighbours, ...] = ()

    def list_tables(self) -> set[str]:
        """All that the answer reads."""
        tables = {self.table}
        for history in self.histories:
            tables |= {step.table for step in history.path} | history.event.list_tables()
        for hop in self.neighbours:
            tables |= hop.query.list_tables()
            if hop.through:
                tables.add(hop.through.table)
        return tables
