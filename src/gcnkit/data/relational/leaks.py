"""Columns of a database that know more than they could have at the time."""

import numpy as np
import pandas as pd

from gcnkit.data.database.records import DAY, Database
from gcnkit.data.features.leaks import make_leak_checks
from gcnkit.data.questions import ask
from gcnkit.data.records.labels import Labels
from gcnkit.data.relational.encoder import DatabaseEncoder
from gcnkit.data.relational.links import Links
from gcnkit.data.splits.parts import sample
from gcnkit.errors import quote, warn
from gcnkit.graph.timeline import Timeline

FEWEST_ROWS, FEWEST_DATES, SAMPLED_ROWS = 100, 50, 20_000
CLOSE_TIE, WEAK_TIE = 0.5, 0.2  # Rank correlations.
STANDARD_ERRORS = 4


def ask_about_leaks(
    database: Database, encoder: DatabaseEncoder, entities: np.ndarray, labels: Labels
) -> list[str]:
    """The entity's own columns that give its label away. One example of each entity counts."""
    name = encoder.plan.table
    table = database.tables[name]
    shuffled = np.random.default_rng(0).permutation(len(entities))
    chosen = shuffled[np.unique(entities[shuffled], return_index=True)[1]]
    checks = make_leak_checks(labels.take(chosen), np.arange(len(chosen)))
    leaks = []
    for block in encoder.tables[name].blocks:
        if block.column is None or block.basis is not None or block.name == table.schema.key:
            continue
        x = block.encode(table)[entities[chosen]]
        values = x[:, 0] if block.is_number else x @ np.arange(1.0, block.width + 1)
        if not any(check.by_value(values) or check.by_feature(x) for check in checks):
            continue
        column = f"{name}.{block.name}"
        leaks.append(column)
        if block.name not in table.schema.columns:
            kind = "list" if block.column.kind == "tokens" else block.column.kind
            ask(
                f"{table.cells.name}: the column {quote(block.name)} gives the label away.",
                f"If it won't be known when you predict, pass --ignore {quote(column)}. "
                f"If it will, keep it with --column {quote(f'{column}={kind}')}.",
            )
    return leaks


def warn_of_overwritten_columns(
    links: Links, encoder: DatabaseEncoder, moments: np.ndarray
) -> list[str]:
    """A total or a last date that was kept up to date tells of events after an example's time."""
    suspects: list[str] = []
    middle = float(np.median(moments))
    for name, table_encoder in encoder.tables.items():
        table = links.database.tables[name]
        rows = sample(np.flatnonzero(links.event_times(name) <= middle), SAMPLED_ROWS)
        references = [r for r in links.references_to(name) if links.has_time(r.table)]
        for block in table_encoder.blocks if references else ():
            if not block.is_number or block.name in table.schema.columns:
                continue
            values = block.encode(table)[rows, 0]
            known, values = rows[~np.isnan(values)], values[~np.isnan(values)]
            follows = _follows_last_event if block.is_date else _follows_later_events
            for reference in references if len(known) >= FEWEST_ROWS else ():
                if follows(values, links.timeline((reference,)), known, middle):
                    suspects.append(f"{name}.{block.name}")
                    warn(
                        f"{table.cells.name}: {quote(block.name)} follows each row's later "
                        f"{quote(reference.table)}. If it was updated after the row was made, "
                        f"it leaks the future: pass --ignore {quote(suspects[-1])}."
                    )
                    break
    return suspects


def _find_ends(timeline: Timeline, rows: np.ndarray, moment: float) -> np.ndarray:
    return timeline.find_ends(rows, np.full(len(rows), moment))


def _follows_later_events(
    values: np.ndarray, timeline: Timeline, rows: np.ndarray, now: float
) -> bool:
    """Whether a number knows more of a row's later events than its earlier ones explain.

    A weaker tie is enough where it rises with the earlier events too, as a total does.
    """
    ends = _find_ends(timeline, rows, now)
    earlier, later = ends - timeline.starts[rows], _find_ends(timeline, rows, np.inf) - ends
    with_earlier = _correlate_given(values, earlier, np.zeros(len(rows)))
    with_later = _correlate_given(values, later, earlier)
    least = max(WEAK_TIE, STANDARD_ERRORS / len(rows) ** 0.5)
    return abs(with_later) > CLOSE_TIE or min(with_earlier, with_later) > least


def _follows_last_event(days: np.ndarray, timeline: Timeline, rows: np.ndarray, now: float) -> bool:
    """Whether the future dates of rows that have events already go with their last event's time."""
    ahead = (days * DAY > now) & (_find_ends(timeline, rows, now) > timeline.starts[rows])
    if ahead.sum() < FEWEST_DATES:
        return False
    last = timeline.times[_find_ends(timeline, rows[ahead], np.inf) - 1]
    return _correlate_given(days[ahead], last, np.zeros(len(last))) > CLOSE_TIE


def _correlate_given(values: np.ndarray, later: np.ndarray, earlier: np.ndarray) -> float:
    """The rank correlation of the first two, with what the third explains taken out."""
    table = pd.DataFrame(np.column_stack([values, later, earlier])).rank().to_numpy()
    ranks, given = table[:, :2], np.column_stack([np.ones(len(table)), table[:, 2]])
    rest = ranks - given @ np.linalg.lstsq(given, ranks)[0]
    sizes = np.linalg.norm(rest, axis=0)
    return float(rest[:, 0] @ rest[:, 1] / sizes.prod()) if sizes.min() > 1e-6 else 0.0
