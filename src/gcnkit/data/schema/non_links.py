"""Rows of a table of pairs that say that two nodes are not linked."""

from collections.abc import Sequence

import numpy as np

from gcnkit.data.assembly.edge_table import EdgeList
from gcnkit.data.cells.numbers import non_numbers, read_numbers
from gcnkit.data.cells.table import Table, is_plain
from gcnkit.data.schema.names import LINK_LABELS
from gcnkit.errors import quote

LINK, NON_LINK, UNKNOWN = 1, 0, -1
_REMEDY = "Label a link 1 and a pair without one 0, or leave the cell blank."


def link_label(table: Table, given: Sequence[str]) -> str | None:
    """The column that ``given`` names, or one with a usual name that holds only yes and no."""
    if named := next(filter(None, map(table.find, given)), None):
        return named
    for column in filter(None, map(table.find, LINK_LABELS)):
        if is_plain(table[column].type) and not non_numbers(table[column])[0].any():
            values = read_numbers(table, column, _REMEDY)
            kinds = set(np.unique(values[~np.isnan(values)]).tolist())
            if kinds and (kinds <= {0, 1} or kinds <= {-1, 1}):
                return column
    return None


def link_states(listed: EdgeList, label: str | None) -> np.ndarray:
    """`LINK`, `NON_LINK` or `UNKNOWN` for each row, by its label or else by its weight."""
    table, weight = listed.table, listed.edges.weight
    if label is None:
        is_link = np.ones(len(table), bool) if weight is None else weight > 0
        return np.where(is_link, LINK, NON_LINK).astype(np.int8)
    values = read_numbers(table, label, _REMEDY)
    no = 0 if (values == 0).any() else -1
    if (odd := (values != 1) & (values != no) & ~np.isnan(values)).any():
        raise table.error(odd, f"{quote(label)} is {values[odd][0]:g}", _REMEDY)
    return np.select([values == 1, values == no], [LINK, NON_LINK], UNKNOWN).astype(np.int8)
