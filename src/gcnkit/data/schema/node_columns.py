"""Which columns of a node table are its ids, its labels and its split."""

import logging
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.assembly.edge_table import EdgeList
from gcnkit.data.cells.ids import as_keys
from gcnkit.data.cells.numbers import non_numbers, read_numbers
from gcnkit.data.cells.table import Table, is_plain, matches
from gcnkit.data.questions import ask, collecting_questions
from gcnkit.data.records.columns import Columns
from gcnkit.data.schema import names
from gcnkit.data.splits.parts import names_parts
from gcnkit.errors import InputError, quote

log = logging.getLogger(__name__)

_TOTALS = "total", "totals", "grand total", "sum", "summe", "gesamt", "totaal", "totale"


def could_be_ids(nodes: Table, column: str) -> bool:
    cells = nodes[column]
    plain = cells.type == pa.string() or pa.types.is_integer(cells.type)
    return plain and pc.count_distinct(cells).as_py() == len(nodes)


def confirm_ids(nodes: Table, column: str, named: bool, listed: EdgeList) -> None:
    """Refuse a guess at the id column where the edges suggest another.

    A column with a usual name must be beaten. The first column need only be equalled.
    """
    found = listed.positions(as_keys(nodes[column]))
    if named and (found >= 0).all():
        return
    needed = max((found >= 0).sum() + named, 1)
    for name in nodes.columns:
        if name != column and could_be_ids(nodes, name):
            other = listed.positions(as_keys(nodes[name]))
            if (other >= 0).sum() >= needed and (other != found).any():
                how = "better than" if named else "at least as well as"
                raise InputError(
                    f"{nodes.name}: the edges fit {quote(name)} {how} {quote(column)}.\n"
                    "Name the id column with --id."
                )


def without_totals(nodes: Table, column: str, listed: EdgeList | None) -> Table:
    """A last row called Total, which no edge names, is a spreadsheet's sums or else a node."""
    last = as_keys(nodes[column][-1:])
    if not len(last) or str(last[0]).casefold().rstrip(":") not in _TOTALS:
        return nodes
    if listed is not None and (listed.positions(last) >= 0).any():
        return nodes
    place = nodes.place(len(nodes) - 1)
    rest = nodes.without([column])
    filled = [name for name in rest.columns if rest[name][-1].is_valid]
    numeric = [n for n in filled if is_plain(rest[n].type) and not non_numbers(rest[n])[0].any()]
    sums = [name for name in numeric if _ends_in_sum(rest, name)]
    if not sums and len(numeric) < len(filled):
        return nodes
    if sums and sums == filled:
        log.info(f"{place} holds the sums of the rows above it, and is no node.")
    else:
        ask(
            f"{place}: {quote(last[0])} could be a node, or a row of sums.",
            "If it is a node, move it up. If not, remove the row.",
        )
    return nodes.filter(np.arange(len(nodes)) < len(nodes) - 1)


def _ends_in_sum(nodes: Table, column: str) -> bool:
    """Whether the last number is the sum of several above it, allowing for their rounding."""
    with collecting_questions():  # A doubtful column is asked about where it is used.
        try:
            numbers = read_numbers(nodes, column, "")
        except InputError:
            return False
    terms = np.nan_to_num(numbers[:-1])
    total = numbers[-1]
    return bool(np.count_nonzero(terms) > 1 and np.isclose(terms.sum(), total, rtol=1e-3))


def with_label_and_split(
    columns: Columns, nodes: Table, given: Columns, ignored: list[str]
) -> Columns:
    rest = nodes.without([columns.id, *ignored])
    labels = list(dict.fromkeys(nodes.require(name, "named by --label") for name in given.label))
    if not labels:
        usual = filter(None, map(rest.find, names.LABELS))
        labels = [column for column in usual if not _is_caption(rest, column)][:1]
    if columns.id in labels:
        raise InputError(
            f"{nodes.name}: {quote(columns.id)} can't be both the id and the label.\n"
            "Name the id column with --id."
        )
    split = nodes.choose(given.split, "--split", ())
    if split is None and (found := rest.find("split")) and names_parts(nodes, found):
        split = found
    split_by = nodes.choose(given.split_by, "--split-by", ())
    return replace(columns, label=labels, split=split, split_by=split_by)


def _is_caption(nodes: Table, column: str) -> bool:
    """In Gephi and other drawing programs, a node's label is its name, or is left empty."""
    cells = nodes[column]
    if names.plain(column) != "label" or cells.type not in (pa.string(), pa.null()):
        return False
    cells = cells.drop_null()
    if len(cells) <= 2 or matches(cells, r"^-?\d*[.,]\d*[1-9]").mean() > 0.5:
        return not len(cells)
    return pc.count_distinct(cells).as_py() > 0.8 * len(cells)
