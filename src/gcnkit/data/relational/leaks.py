"""Columns of a database that know more than they could have at the time."""

import numpy as np
from scipy.stats import rankdata

from gcnkit.data.database.records import Database
from gcnkit.data.features.leaks import make_leak_checks
from gcnkit.data.questions import ask
from gcnkit.data.records.labels import Labels
from gcnkit.data.relational.encoder import DatabaseEncoder
from gcnkit.data.relational.links import Links
from gcnkit.data.splits.parts import sample
from gcnkit.errors import quote, warn

FEWEST_ROWS, SAMPLED_ROWS = 100, 20_000
TRACKING = 0.5  # A partial rank correlation.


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
) -> None:
    """A total or a last date that was kept up to date tells of events after an example's time.

    The sign is a column that follows a row's later events, beyond what its earlier ones explain.
    """
    middle, end = float(np.median(moments)), float(moments.max())
    if middle == end:
        return
    for name, table_encoder in encoder.tables.items():
        table = links.database.tables[name]
        rows = sample(np.flatnonzero(links.event_times(name) <= middle), SAMPLED_ROWS)
        references = [r for r in links.references_to(name) if links.has_time(r.table)]
        for block in table_encoder.blocks if references else ():
            if not block.is_number or block.name in table.schema.columns:
                continue
            values = block.encode(table)[rows, 0]
            known = rows[~np.isnan(values)]
            for reference in references if len(known) >= FEWEST_ROWS else ():
                timeline = links.timeline((reference,))
                first = timeline.starts[known]
                now, later = (
                    timeline.find_ends(known, np.full(len(known), t)) for t in (middle, end)
                )
                tracking = _correlate_given(values[~np.isnan(values)], later - now, now - first)
                if abs(tracking) > TRACKING:
                    column = f"{name}.{block.name}"
                    warn(
                        f"{table.cells.name}: {quote(block.name)} follows each row's later "
                        f"{quote(reference.table)} closely. If it was updated after the row was "
                        f"made, it leaks the future: pass --ignore {quote(column)}."
                    )
                    break


def _correlate_given(values: np.ndarray, later: np.ndarray, earlier: np.ndarray) -> float:
    """The rank correlation of the first two, with what the third explains taken out."""
    given = np.column_stack([np.ones(len(earlier)), rankdata(earlier)])
    ranks = np.column_stack([rankdata(values), rankdata(later)])
    rest = ranks - given @ np.linalg.lstsq(given, ranks)[0]
    sizes = np.linalg.norm(rest, axis=0)
    return float(rest[:, 0] @ rest[:, 1] / sizes.prod()) if sizes.min() > 1e-6 else 0.0
