"""A long table: each row describes one node of one member of a collection."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.ids import as_keys, filled_keys, in_natural_order, positions, read_ids
from gcnkit.data.cells.table import Table, is_plain, mask
from gcnkit.data.datasets import (
    Collection,
)
from gcnkit.data.io.tables.sources import combine
from gcnkit.data.options import Options
from gcnkit.data.records.columns import Columns
from gcnkit.data.schema import names
from gcnkit.data.schema.label_columns import read_labels
from gcnkit.data.schema.node_columns import with_label_and_split
from gcnkit.data.splits.holdout import read_groups
from gcnkit.data.splits.parts import split_from_column
from gcnkit.errors import InputError, quote, quote_all


@dataclass(frozen=True, eq=False)
class Listing:
    table: Table
    columns: Columns
    ignored: list[str]
    heads: Table  # A row for each member: its own, or else the first of its nodes'.
    ids: pa.ChunkedArray  # Of the members.
    owner: np.ndarray  # Each row's member.

    @staticmethod
    def of(tables: list[Table], options: Options, known: Columns) -> Listing:
        """Among ``tables``, one without node ids describes whole members."""
        given = options.given
        usual = [known.id or "id", *names.IDS, *names.PARTS_OF_MEMBERS]
        own = [t for t in tables if not _node_column(t, given, known, usual)]
        table = combine([t for t in tables if t not in own] or tables, qualify=False)
        if not len(table):
            raise InputError(f"{table.name} has no rows.\nGive it a row for each node.")
        graph = _member_column(table, given, known)
        node = _node_column(table, given, known, usual)
        node = node or table.require(given.id or usual[0], "for the nodes' ids; --id names another")
        keys = filled_keys(table, graph)
        if 0 < len(own) < len(tables):
            heads = combine(own, qualify=False)
            ids = read_ids(heads, column := _member_column(heads, given, known))
            owner = _owners(table, keys, heads, ids)
            for name in heads.without([column]).columns:
                if table.find(name):
                    raise InputError(
                        f"{table.name} and {heads.name} both have {quote(name)}.\nRename one."
                    )
                table = table.with_column(name, heads[name].take(owner))
            text = {name for name in heads.columns if heads.is_declared_text(name)}
            parts = [replace(part, declared_text=part.declared_text | text) for part in table.parts]
            table = replace(table, parts=tuple(parts))
        else:
            first = positions(keys, keys) == np.arange(len(keys))
            heads, ids = table.filter(first), keys.filter(first)
            owner = positions(keys, ids)
        ignored = [column for column in map(table.find, options.ignore) if column]
        time = given.time or known.time
        time = time and table.require(time, "for the frames; --time names another")
        if len({graph, node, time}) < 3:
            raise InputError("--graph, --id and --time must name different columns.")
        columns = Columns(node, graph=graph, time=time)
        columns = with_label_and_split(columns, table, given, [graph, time or graph, *ignored])
        return Listing(table, columns, ignored, heads, ids, owner)

    @cached_property
    def names(self) -> pa.ChunkedArray:
        """The distinct node ids, sorted, so that the order of the rows doesn't matter."""
        return in_natural_order(pa.chunked_array([pc.unique(self._nodes)]))

    @cached_property
    def node(self) -> np.ndarray:
        """Each row's place in `names`."""
        return positions(self._nodes, self.names)

    @cached_property
    def _nodes(self) -> pa.ChunkedArray:
        return filled_keys(self.table, str(self.columns.id))

    @property
    def roles(self) -> dict[str, str]:
        columns = self.columns
        named = [
            *((name, "ignored") for name in self.ignored),
            (columns.split, "ignored" if columns.split_by else "split"),
            (columns.split_by, "split by"),
            (columns.id, "id"),
            (columns.time, "time"),
            (columns.graph, "graph"),
            *((name, "label") for name in columns.label),
        ]
        return {name: role for name, role in named if name}

    def is_constant(self, column: str) -> bool:
        """Whether the column says one thing of each member."""
        return is_plain(self.table[column].type) and not self._fill_members(column)[1].any()

    def per_member(self, columns: list[str]) -> Table:
        """`heads`, with these columns. One row of a member may hold the value for all."""
        heads = self.heads
        for column in columns:
            cells, differs = self._fill_members(column)
            if differs.any():
                row = int(differs.argmax())
                member = int(self.owner[row])
                raise self.table.error(
                    differs,
                    f"{quote(column)} is {quote(self.table[column][row])}, but another row of "
                    f"{quote(self.ids[member])} has {quote(cells[member])}",
                    f"Give all rows with one {quote(self.columns.graph)} the same value. To "
                    "predict something of each node, leave out --graph.",
                )
            heads = heads.with_column(column, cells)
        return heads

    def check_distinct(self, places: np.ndarray, remedy: str = "") -> None:
        """Refuse two rows that describe one node."""
        _, first, group = np.unique(places, return_index=True, return_inverse=True)
        if (again := first[group] != np.arange(len(places))).any():
            row = int(again.argmax())
            columns = self.columns
            keys = [name for name in (columns.graph, columns.time, columns.id) if name]
            raise self.table.error(
                again,
                f"{quote_all(keys)} are the same as at {self.table.place(first[group[row]])}",
                f"Give each node one row. {remedy}".strip(),
            )

    def complete(self, collection: Collection, options: Options, **roles: str) -> Collection:
        """The collection with its labels, split and columns. ``roles`` are of further columns."""
        columns = self.columns
        roles = self.roles | roles
        if columns.split_by:
            columns = replace(columns, split=None)
        heads = self.per_member([*columns.label, *filter(None, [columns.split, columns.split_by])])
        label = list(columns.label)
        examples = replace(
            collection.examples,
            label=read_labels(heads, label, options.label_task) if label else None,
            split=split_from_column(heads, columns.split) if columns.split else None,
            group=read_groups(heads, columns.split_by) if columns.split_by else None,
        )
        node_roles = {column: roles.get(column, "") for column in self.table.columns}
        return replace(collection, examples=examples, columns=columns, node_roles=node_roles)

    def _fill_members(self, column: str) -> tuple[pa.ChunkedArray, np.ndarray]:
        """Each member's first value that isn't blank, and the rows that have another."""
        cells = self.table[column]
        keys = as_keys(cells) if is_plain(cells.type) else pa.chunked_array([np.arange(len(cells))])
        rows = np.flatnonzero(mask(keys.is_valid()))
        first = np.full(len(self.ids), -1)
        members, earliest = np.unique(self.owner[rows], return_index=True)
        first[members] = rows[earliest]
        index = pa.array(first, mask=first < 0)
        return cells.take(index), mask(pc.not_equal(keys, keys.take(index).take(self.owner)))


def _member_column(table: Table, given: Columns, known: Columns) -> str:
    name = given.graph or known.graph or "graph"
    return table.require(name, "for each row's graph or clip; --graph names another")


def _node_column(table: Table, given: Columns, known: Columns, usual: list[str]) -> str | None:
    if given.id:
        return table.find(given.id)
    return table.without([table.find(given.graph or known.graph or "graph")]).find(*usual)


def _owners(table: Table, keys: pa.ChunkedArray, heads: Table, ids: pa.ChunkedArray) -> np.ndarray:
    owner = positions(keys, ids)
    if (unknown := owner < 0).any():
        cause = f"the graph {quote(keys[int(unknown.argmax())])} is not in {heads.name}"
        raise table.error(unknown, cause, "Add it there, or remove its rows.")
    if (empty := np.bincount(owner, minlength=len(ids)) == 0).any():
        cause = f"the graph {quote(ids[int(empty.argmax())])} has no node in {table.name}"
        raise heads.error(empty, cause, "Add its nodes, or remove the row.")
    return owner
