"""Which columns of an edge table are its ends, its weight and its direction."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.ids import as_keys, concat_ids, number_ids, positions
from gcnkit.data.cells.numbers import non_numbers
from gcnkit.data.cells.table import Table, as_text, is_plain, matches
from gcnkit.data.io.files import format_of
from gcnkit.data.io.tables import graph_exports
from gcnkit.data.io.tables.sources import without_header
from gcnkit.data.questions import ask
from gcnkit.data.records.columns import Columns, Rows
from gcnkit.data.schema import names
from gcnkit.errors import InputError, quote, quote_all, warn

log = logging.getLogger(__name__)

SAMPLE = 10_000
_END_WORDS = (
    {"from", "source", "src", "sender", "origin"},
    {"to", "target", "dst", "dest", "destination", "receiver", "recipient"},
)
_NAMES_OF_ENDS = """
    account actor address author buyer child cited citing city company customer drug end entity
    follower followee followed friend gene head id item left member merchant movie name node object
    page paper parent person product protein right seller start subject tail u user v word
"""
_ROW_NUMBERS = "column 1", "unnamed: 0", "index", "id", "edge id"


def usual_pair(table: Table, first: Sequence[tuple[str, str]] = ()) -> tuple[str, str] | None:
    for pair in (*first, *names.PAIRS):
        source, target = map(table.find, pair)
        if source is not None and target is not None:
            return source, target
    return None


def with_all_rows(table: Table, ids: pa.ChunkedArray | None, given: Columns) -> Table:
    """A first row that names a node is an edge, and not a header."""
    named = usual_pair(table) or table.find(given.source or "", given.target or "")
    if not table.parts[0].headed:
        return _without_pandas_header(table, ids, given)
    if named or graph_exports.is_export(table) or len(table.columns) < 2:
        return table
    if (first := table.columns[:2])[0] == "column 1":  # pandas leaves its index without a name.
        return table
    nodes = concat_ids(*(as_text(table[column]) for column in first)) if ids is None else ids
    if (given.source or "").isdecimal() or (positions(pa.chunked_array([first]), nodes) >= 0).any():
        return without_header(table, "edge")
    if ids is None and _could_be_an_edge(table):
        ask(
            f"{table.parts[0].name}: {quote_all(first)} could be column names, or the first edge.",
            f"For names, pass --source {quote(first[0])} --target {quote(first[1])}. For an "
            "edge, pass --source 1 --target 2.",
        )
    return table


def _could_be_an_edge(table: Table) -> bool:
    """Whether the header is spelled like the cells below it, with no word that names an end."""
    first = table.columns[:2]
    words = {word for name in first for word in _words_of(name)}
    if words & {*_NAMES_OF_ENDS.split(), *_END_WORDS[0], *_END_WORDS[1]}:
        return False
    if first[1].isdecimal():
        return True
    if not non_numbers(table[first[0]][:SAMPLE])[0].any():
        return False
    for name in table.columns:
        shapes = set(map(_shape_of, as_text(table[name][:1000]).drop_null().to_pylist()))
        is_unlike = _shape_of(name.removesuffix(".1")) not in shapes
        if shapes and is_unlike and (len(shapes) == 1 or name in first):
            return False
    return True


def _shape_of(text: str) -> str:
    """``Ann_12`` and ``Bo_7`` have one shape, and ``ann_12`` another."""
    letters = re.sub(r"[^\W\d_]+", lambda word: "A" if word[0][0].isupper() else "a", text)
    return re.sub(r"\d+", "0", letters)


def _without_pandas_header(table: Table, ids: pa.ChunkedArray | None, given: Columns) -> Table:
    """A first row of 0, 1 and so on is an edge, or the names that pandas gives by default."""
    numbers = [str(k) for k in range(len(table.columns))]
    if len(table) < 2 or table.columns[:2] != ["1", "2"] or table["1"].type != pa.string():
        return table
    if [table[column][0].as_py() for column in table.columns] != numbers:
        return table
    if given.source and "0" not in (given.source, given.target):
        return table
    ends = pa.chunked_array([["0", "1"]])
    if given.source or (ids is not None and (positions(ends, ids) < 0).all()):
        starts = np.cumsum([0, *(len(part.rows) for part in table.parts[:-1])])
        rest = table.filter(~np.isin(np.arange(len(table)), starts))
        return replace(rest, data=rest.data.rename_columns(numbers))
    # A list that starts with this edge is sorted, or numbers its nodes as it meets them.
    following = {table[column][1].as_py() for column in ("1", "2")}
    sources = [(len(source), source) for source in table["1"][:SAMPLE].drop_null().to_pylist()]
    place = f"{table.place(0)}: {','.join(numbers)}"
    if not following & {"0", "1", "2"} and sources != sorted(sources):
        ask(
            f"{place} could be an edge, or the column names that pandas gives by default.",
            "For names, pass --source 0 --target 1. For an edge, pass --source 1 --target 2.",
        )
    elif format_of(table.parts[0].name) == ".csv":
        warn(
            f"{place} is read as an edge. If pandas wrote it as names, pass --source 0 --target 1."
        )
    return table


def edge_columns(
    table: Table, ids: pa.ChunkedArray | None, given: Columns, known: Columns, find_weight: bool
) -> Columns:
    """``given``, with its edge columns as the table spells them. ``known`` are earlier names."""
    usual_weights = [known.weight or "weight", "weight", "weights"] if find_weight else []
    weight = table.choose(given.weight, "--weight", usual_weights)
    pair = usual_pair(table, [(known.source or "", known.target or "")]) or (None, None)
    source = table.choose(given.source, "--source", ())
    target = table.choose(given.target, "--target", ())
    source = source or (pair[0] if pair[0] != target else None)
    target = target or (pair[1] if pair[1] != source else None)
    if len(table.columns) == 1:
        raise InputError(
            f"{table.name} has one column, but an edge needs a source and a target.\n"
            "Separate them with a comma, a semicolon, a tab or a space."
        )
    spare = [column for column in table.columns if column not in (source, target, weight)]
    if source is None and target is None:
        spare = _by_words(spare) or _likely_ends(table, spare, ids)
    if len(spare) == [source, target].count(None):
        source, target = source or spare.pop(0), target or spare.pop(0)
    if source is None or target is None or source == target:
        raise InputError(
            f"{table.name}: which of {quote_all(table.columns)} are the edges' two ends is "
            "not clear."
            "\nName them with --source and --target."
        )
    return replace(given, source=source, target=target, weight=weight)


def direction_column(table: Table) -> str | None:
    """That of a graph file, or the one that Gephi calls Type."""
    column = table.find(names.DIRECTION, "type")
    if column is None or table[column].type != pa.string():
        return None
    kinds = {kind.lower() for kind in pc.unique(table[column]).drop_null()[:9].to_pylist()}
    return column if kinds and kinds <= {"directed", "undirected", "mutual", "mixed"} else None


def edge_roles(table: Table, columns: Columns, features: Rows, are_asked: bool) -> dict[str, str]:
    offered = features.table.columns if features.table else []
    roles: dict[str | None, str] = dict.fromkeys(offered if are_asked else (), "feature")
    roles |= {columns.source: "source", columns.target: "target", columns.weight: "weight"}
    roles[direction_column(table)] = "direction"
    unused = [c for c in table.columns if c not in (*roles, names.KEY, names.DIRECTION)]
    if unused := [column for column in unused if table[column].null_count < len(table)]:
        advice = "" if columns.weight else " If one holds weights, name it with --weight."
        # Without a header, nothing tells a weight from a time.
        say = warn if advice and unused[0] == "3" else log.info
        unless = " unless auto finds that they help" if offered and not are_asked else ""
        say(f"{table.name}: edge columns that are not used{unless}: {quote_all(unused)}.{advice}")
    return {column: roles.get(column, "not used") for column in table.columns}


def _are_twins(first: str, second: str) -> bool:
    """Whether two names are one word twice, as in ``gene1`` and ``gene2``."""
    first, second = names.plain(first), names.plain(second)
    if (first, second) == ("u", "v"):
        return True
    stems_agree = len(first) > 1 and first[:-1] == second[:-1]
    return second == f"{first}.1" or (stems_agree and first[-1] + second[-1] in ("12", "ab", "01"))


def _words_of(name: str) -> set[str]:
    return set(re.findall("[a-z]+", re.sub("(?=[A-Z][a-z])", " ", name).lower()))


def _by_words(columns: list[str]) -> list[str] | None:
    """One column with a word for a source in its name, and one with a word for a target."""
    words = list(map(_words_of, columns))
    ends = [[c for c, w in zip(columns, words, strict=True) if w & side] for side in _END_WORDS]
    return (
        [*ends[0], *ends[1]] if len(ends[0]) == len(ends[1]) == 1 and ends[0] != ends[1] else None
    )


def _likely_ends(table: Table, spare: list[str], ids: pa.ChunkedArray | None) -> list[str]:
    """The first two of several columns, where nothing suggests another choice."""
    if len(spare) > 2 and spare[0].lower() in _ROW_NUMBERS:
        spare = spare[1:]
    if len(spare) <= 2 or (ids is None and _are_twins(*spare[:2])):
        return spare[:2]
    samples = [table[column][:SAMPLE] for column in spare]
    samples = [as_keys(cells) for cells in samples if is_plain(cells.type)]
    if spare[:2] == ["1", "2"]:  # Unless the first only counts the rows.
        numbers = positions(samples[0], number_ids(0, SAMPLE + 1))
        whole = matches(as_text(table[spare[2]][:SAMPLE]), r"^\d+$").all()
        counts = len(numbers) > 20 and (np.diff(numbers) == 1).all() and whole
        return spare if counts else spare[:2]
    fits = [ids is not None and len(s) and (positions(s, ids) >= 0).mean() > 0.5 for s in samples]
    return spare[:2] if all(fits[:2]) and not any(fits[2:]) else spare
