"""A database and the user's question as a data set."""

import logging
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gcnkit.data.cells.table import Table
from gcnkit.data.database.keys import find_rows, read_key_cells
from gcnkit.data.database.moments import format_duration, parse_duration, read_moments
from gcnkit.data.database.opening import open_database
from gcnkit.data.database.records import BLANK, Database
from gcnkit.data.database.schema_file import require_table
from gcnkit.data.datasets.database import DatabaseDataset
from gcnkit.data.io.files import as_path
from gcnkit.data.io.tables.sources import read_table
from gcnkit.data.options import Options
from gcnkit.data.records.columns import Columns
from gcnkit.data.records.examples import Examples, Groups
from gcnkit.data.records.times import Times
from gcnkit.data.relational.future import make_examples, parse_future
from gcnkit.data.relational.links import Links
from gcnkit.data.schema import names
from gcnkit.data.schema.label_columns import read_labels
from gcnkit.data.schema.split_columns import find_split
from gcnkit.data.schema.time_columns import possible_times
from gcnkit.data.splits.holdout import read_groups
from gcnkit.errors import InputError, quote, quote_all

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Question:
    """What is to be predicted of a database, as the user asked for it."""

    table: str | None = None
    targets: Any = None
    future: str | None = None
    horizon: Any = None
    schema: Any = None

    @property
    def is_asked(self) -> bool:
        return any(value is not None for value in vars(self).values())


@dataclass(frozen=True, eq=False)
class Targets:
    """A table with a row for each example."""

    cells: Table
    id_column: str
    examples: Examples  # With no labels or split yet.


def read_database(source: Any, question: Question, options: Options) -> DatabaseDataset:
    given = options.given
    allowed = "id", "label", "split", "split_by", "time", "ignore", "column"
    unsuited = {"features": options.features is not None, "directed": options.directed}
    options.refuse("A database has its own keys and references", allowed, **unsuited)
    _check_question(question, options)
    conventions = replace(options.conventions, kinds={})
    # The targets may lie among the tables, and are none of them.
    others = [path for path in [as_path(question.targets)] if path]
    database = open_database(source, question.schema, conventions, other_files=others)
    database = _apply_column_flags(database, options)
    if question.table is None:
        return DatabaseDataset.of(database, None, Examples.of_each(0))
    table = require_table(question.table, database.tables, "--table")
    horizon = None if question.horizon is None else parse_duration(question.horizon, database)
    if question.future is not None:
        assert horizon is not None
        return _ask_about_future(database, table, question.future, horizon)
    if question.targets is None:
        targets = read_own_rows(database, table)
    else:
        cells = read_table(question.targets, "node").with_conventions(options.conventions)
        targets = read_targets(cells, database, table, given.id, given.time, given.label)
    examples, columns, roles = _read_labels_and_split(targets, options, question.targets is None)
    if question.targets is None:
        database = _ignore_columns(database, table, roles)
    dataset = DatabaseDataset.of(database, table, examples)
    return replace(
        dataset,
        columns=columns,
        horizon=horizon,
        origin="rows" if question.targets is None else "targets",
    )


def read_targets(
    cells: Table,
    database: Database,
    table: str,
    id_column: str | None,
    time_column: str | None,
    labels: Any = (),
) -> Targets:
    """The entity and the time of each row. Their columns are found where they are clear."""
    if not len(cells):
        raise InputError(f"{cells.name} has no rows.\nGive it a row for each example.")
    rest = cells.without([cells.find(name) for name in labels])
    id_column = _find_id_column(rest, database, table, id_column)
    entities = find_rows(database.tables[table], read_key_cells(cells, id_column))
    if (is_unknown := entities < 0).any():
        row = int(is_unknown.argmax())
        cause = f"{quote(id_column)} is blank"
        if entities[row] != BLANK:
            cause = (
                f"{quote(cells[id_column][row])} in {quote(id_column)} is no key of {quote(table)}"
            )
        raise cells.error(is_unknown, cause, "Correct the row, or remove it.")
    time_column = _find_time_column(rest.without([id_column]), database, time_column)
    if time_column is None:
        return Targets(cells, id_column, Examples(entities))
    moments = read_moments(cells, time_column, database)
    if (is_blank := np.isnan(moments)).any():
        raise cells.error(is_blank, f"{quote(time_column)} is blank", "Give each example a time.")
    return Targets(
        cells, id_column, Examples(entities, Times(time_column, moments, database.has_dates))
    )


def _check_question(question: Question, options: Options) -> None:
    given = options.given
    if options.task == "link":
        raise InputError("Links are predicted in one graph, not in a database.\nLeave out --task.")
    is_labelled = question.targets is not None or question.future is not None or given.label
    if question.table is None and is_labelled:
        raise InputError("No table is named.\nSay whose rows are predicted, with --table.")
    if question.targets is None and (given.id or given.time):
        raise InputError(
            "--id and --time name columns of --targets.\nFor a table's own, use --schema."
        )
    if question.future is None:
        return
    if question.horizon is None:
        raise InputError("--future needs --horizon.\nSay how far ahead, as in --horizon 30d.")
    if question.targets is not None or given.label or given.split or given.split_by:
        raise InputError(
            "--future makes the examples, their labels and their split.\n"
            "Leave out --targets, --label, --split and --split-by."
        )


def _ask_about_future(database: Database, table: str, text: str, horizon: float) -> DatabaseDataset:
    links = Links(database)
    future = parse_future(text, links, table)
    entities, moments, labels = make_examples(links, table, future, horizon)
    apart = format_duration(horizon, database.has_dates)
    log.info(
        f"Made {len(entities):,} examples, at {len(np.unique(moments)):,} times {apart} apart."
    )
    times = Times("time", moments, database.has_dates)
    examples = Examples(entities, times, labels, group=Groups("time", moments, ordered=True))
    dataset = DatabaseDataset.of(database, table, examples)
    return replace(
        dataset,
        columns=Columns(label=[future.name]),
        horizon=horizon,
        future=future.name,
        origin="future",
    )


def read_own_rows(database: Database, table: str) -> Targets:
    """Each row is predicted as of its own time, if it has one."""
    rows = database.tables[table]
    times = None
    if rows.times is not None:
        # A row without a time knows of nothing that has one.
        moments = np.nan_to_num(rows.times, nan=np.nanmin(rows.times, initial=0) - 1)
        times = Times(str(rows.schema.time), moments, database.has_dates)
    return Targets(rows.cells, rows.schema.key or "", Examples.of_each(len(rows), times))


def _read_labels_and_split(
    targets: Targets, options: Options, is_own_table: bool
) -> tuple[Examples, Columns, list[str]]:
    """The examples, the columns with a role, and all that must therefore be no features."""
    given, cells, times = options.given, targets.cells, targets.examples.time
    labels = [cells.require(name, "named by --label") for name in given.label]
    split_by = cells.choose(given.split_by, "--split-by", ())
    rest = cells.without([targets.id_column, times.column if times else None, split_by, *labels])
    split = find_split(cells if given.split else rest, given.split, is_used=not split_by)
    rest = rest.without(list(split.roles))
    if not labels and (usual := rest.find(*names.LABELS)):
        labels = [usual]
    elif not labels and not is_own_table and len(rest.columns) == 1:
        labels = rest.columns
    groups = read_groups(cells, split_by) if split_by else None
    if times is not None and (groups is None or split_by == times.column):
        groups = Groups(times.column, times.values, ordered=True)
    examples = replace(
        targets.examples,
        label=read_labels(cells, labels, options.label_task) if labels else None,
        split=split.parts,
        group=groups or _group_by_entity(targets),
    )
    columns = Columns(
        id=targets.id_column or None,
        label=labels,
        split=split.column,
        split_by=split_by,
        time=times.column if times else None,
    )
    log.info(f"Columns: {columns}.")
    return examples, columns, [*labels, *split.roles]


def _group_by_entity(targets: Targets) -> Groups | None:
    """Without times, examples of one entity have the same features, and so stay together."""
    entities = targets.examples.entity
    if len(np.unique(entities)) == len(entities):
        return None
    return Groups(targets.id_column, entities.astype(float), ordered=False)


def _find_id_column(cells: Table, database: Database, table: str, given: str | None) -> str:
    key = database.tables[table].schema.key
    if key is None:
        raise InputError(
            f"{quote(table)} has no key for --targets to name.\nGive it one with --schema."
        )
    pointing = [reference.column for reference in Links(database).references_to(table)]
    if column := cells.choose(given, "--id", [key, *pointing, *names.IDS]):
        return column
    rows = database.tables[table]
    fitting = [name for name in cells.columns if _are_keys(cells, name, rows)]
    if len(fitting) != 1:
        raise InputError(
            f"{cells.name}: it isn't clear which column holds the keys of {quote(table)}.\n"
            f"Name it with --id, from {quote_all(cells.columns, 12)}."
        )
    return fitting[0]


def _are_keys(cells: Table, column: str, rows: Any) -> bool:
    try:
        return bool((find_rows(rows, read_key_cells(cells, column)) >= 0).all())
    except InputError:
        return False


def _find_time_column(cells: Table, database: Database, given: str | None) -> str | None:
    if not database.has_times:
        if given:
            raise InputError(f"No table of {database.name} has a time.\nLeave out --time.")
        return None
    own_names = [table.schema.time for table in database.tables.values() if table.schema.time]
    if given:
        return cells.require(given, "named by --time")
    candidates = [times.column for times in possible_times(cells)]
    candidates = candidates or [name for name in cells.columns if name in own_names]
    if len(candidates) != 1:
        # As of the latest moment, an example would see what its label is made of.
        raise InputError(
            f"{cells.name}: it isn't clear which column says when each example is predicted.\n"
            f"Name it with --time, or add one. The columns are {quote_all(cells.columns, 12)}."
        )
    return candidates[0]


def _apply_column_flags(database: Database, options: Options) -> Database:
    """``--ignore`` and ``--column`` name TABLE.COLUMN, or a column of whichever tables have it."""
    for name in options.ignore:
        for table, column in _find_columns(database, name, "--ignore"):
            database = _ignore_columns(database, table, [column])
    for name, kind in options.conventions.kinds.items():
        for table, column in _find_columns(database, name, "--column"):
            rows = database.tables[table]
            kinds = {**rows.schema.columns, column: kind}
            cells = rows.cells.with_conventions(replace(rows.cells.conventions, kinds=kinds))
            rows = replace(rows, cells=cells, schema=replace(rows.schema, columns=kinds))
            database = replace(database, tables={**database.tables, table: rows})
    return database


def _find_columns(database: Database, name: str, flag: str) -> list[tuple[str, str]]:
    found = []
    for table, rows in database.tables.items():
        has_prefix = name.lower().startswith(f"{table.lower()}.")
        if column := rows.cells.find(name[len(table) + 1 :] if has_prefix else name):
            found.append((table, column))
    if not found:
        raise InputError(
            f"No table of {database.name} has a column {quote(name)} (named by {flag}).\n"
            "Write TABLE.COLUMN."
        )
    return found


def _ignore_columns(database: Database, table: str, columns: list[str]) -> Database:
    """A reference that is ignored is followed no more."""
    rows = database.tables[table]
    references = {c: target for c, target in rows.schema.references.items() if c not in columns}
    schema = replace(rows.schema, ignore=(*rows.schema.ignore, *columns), references=references)
    parents = {column: rows.parents[column] for column in references}
    rows = replace(rows, schema=schema, parents=parents)
    return replace(database, tables={**database.tables, table: rows})
