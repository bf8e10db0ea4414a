"""An edge table, with its ends looked up among the node ids."""

import logging
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.ids import as_keys, concat_ids, filled_keys, positions
from gcnkit.data.cells.marks import decimal_mark
from gcnkit.data.cells.numbers import read_numbers
from gcnkit.data.cells.table import Table, as_text, mask, matches
from gcnkit.data.io.tables.graph_exports import is_export
from gcnkit.data.questions import ask
from gcnkit.data.records.columns import Columns, Rows
from gcnkit.data.records.edges import Edges
from gcnkit.data.schema.edge_columns import direction_column
from gcnkit.data.schema.names import DIRECTION, KEY
from gcnkit.errors import InputError, quote, warn
from gcnkit.kernels.launch import map_at_once

log = logging.getLogger(__name__)

UnknownNodes = Literal["error", "drop", "add"]

# With this share of pairs, direction seems to matter. Fewer may be repeats, listed the other way.
UNEVEN, SAMPLE = 0.25, 100_000
MOST_UNASKED_EDGES = 2_000_000  # Past this, `auto` has no time to try edge columns.
HEAVIEST = 1e12  # Times the median weight. Sums of heavier ones would overflow in training.


@dataclass(frozen=True, eq=False)
class EdgeList:
    """Edges between ``names``, which are the distinct ends. Each is then looked up only once."""

    table: Table
    columns: Columns
    names: pa.ChunkedArray
    edges: Edges

    def among(
        self, ids: pa.ChunkedArray, nodes_name: str, unknown_nodes: UnknownNodes
    ) -> tuple[Edges, pa.ChunkedArray]:
        """The edges between ``ids``, and the ids that ``unknown_nodes="add"`` adds after those."""
        if unknown_nodes not in ("error", "drop", "add"):
            raise InputError(f"unknown_nodes is {quote(unknown_nodes)}. Use error, drop or add.")
        found = self.positions(ids)
        name = self.table.name
        strangers = self.names.filter(found < 0) if unknown_nodes == "add" else ids[:0]
        if len(strangers):
            log.info(f"Added {len(strangers):,} nodes that only {name} names, without features.")
            found = np.where(found < 0, len(ids) + np.cumsum(found < 0, dtype=np.int32) - 1, found)
        edges = replace(
            self.edges, source=found[self.edges.source], target=found[self.edges.target]
        )
        keep = (edges.source >= 0) & (edges.target >= 0)
        if keep.all():
            return self._with_directions(edges, slice(None)), strangers
        if unknown_nodes != "drop":
            remedy = "Add those nodes, or pass --unknown-nodes drop or --unknown-nodes add."
            raise self.unknown(ids, nodes_name, remedy)
        dropped = f"{(~keep).sum():,} of {len(keep):,} edges"
        warn(f"{name}: dropped {dropped}, with an end not in {nodes_name}.")
        return self._with_directions(edges.select(keep), keep), strangers

    def rows_among(self, ids: pa.ChunkedArray, unknown_nodes: UnknownNodes) -> np.ndarray:
        """The table's row of each edge that `among` gives."""
        counted = replace(self.edges, weight=np.arange(len(self.edges.source)))
        return np.asarray(
            replace(self, edges=counted).among(ids, "the nodes", unknown_nodes)[0].weight
        )

    def with_features(self, asked: list[str], others: list[str | None]) -> tuple["EdgeList", Rows]:
        """The edges with their rows, and the columns that are asked for; or, if none is, all.

        ``others`` are columns that have a role.
        """
        others = [name for name in others if name != self.columns.weight]  # A node column's name.
        roles = self.columns.source, self.columns.target, direction_column(self.table), *others
        table = self.table.without([*roles, *map(self.table.find, (KEY, DIRECTION))])
        if asked and (asked != ["all"] or table.find("all")):
            named = [table.require(name, "named by --edge-features") for name in asked]
            table = table.without([name for name in table.columns if name not in named])
        else:
            table = table.without([self.columns.weight])
        if asked and not table.columns:
            raise InputError(f"{table.name} has no further columns.\nLeave out --edge-features.")
        if not table.columns or not (asked or len(table) <= MOST_UNASKED_EDGES):
            return self, Rows()
        return self.with_rows(), Rows(table)

    def with_rows(self, first: int = 0) -> "EdgeList":
        rows = np.arange(first, first + len(self.edges.source))
        return replace(self, edges=replace(self.edges, rows=rows))

    def positions(self, ids: pa.ChunkedArray) -> np.ndarray:
        """Where each name is among the ids, or -1."""
        found = positions(self.names, ids)
        if (found < 0).any():  # A program that held the ids as floats has written 7 as 7.0.
            ends, keys = (_whole(side) for side in (self.names, ids))
            if pc.count_distinct(keys).as_py() == len(keys):
                return np.where(found < 0, positions(ends, keys), found)
        return found

    def _with_directions(self, edges: Edges, rows: np.ndarray | slice) -> Edges:
        """An edge that the file calls undirected runs both ways, however it is listed."""
        if (column := direction_column(self.table)) is None:
            return edges
        mutual = matches(self.table[column], "(?i)^(undirected|mutual)")[rows]
        if edges.directed:
            return edges + edges.flip().select(mutual & (edges.source != edges.target))
        if edges.weight is None:
            return edges
        # Here a-b and b-a are parallel edges, not one edge's two directions, so they must add up.
        is_reverse = (edges.source > edges.target) & edges.flip().among(edges.select(mutual))
        return edges.flip(mutual & is_reverse)

    def unknown(self, ids: pa.ChunkedArray, nodes_name: str, remedy: str) -> InputError:
        """The error for the edges with an end that is none of ``ids``."""
        strange = self.positions(ids) < 0
        edges = self.edges
        unknown = strange[edges.source] | strange[edges.target]
        index = int(unknown.argmax())
        column = str(self.columns.source if strange[edges.source[index]] else self.columns.target)
        side = {"~from": "source", "~to": "target"}.get(column, column)
        return self.table.error(
            unknown,
            f"{side} {quote(self.table[column][index])} is not an id in {nodes_name}",
            "No edge joins two known nodes. Check --id, --source and --target."
            if unknown.all()
            else remedy,
        )


def read_edge_list(table: Table, columns: Columns, directed: bool | None) -> EdgeList:
    """Unless ``directed`` says, the edges are directed if the table declares any to be."""
    ends = [filled_keys(table, str(side)) for side in (columns.source, columns.target)]
    # Hashing the ends is the slowest step of reading.
    (senders, source), (receivers, target) = map_at_once(_factorize, ends)
    del ends
    if _are_floats(senders) != _are_floats(receivers):  # As pandas leaves a column that had a gap.
        senders, receivers = _whole(senders), _whole(receivers)
    names, codes = _factorize(concat_ids(senders, receivers))
    weight = None if columns.weight is None else _weights(table, columns.weight)
    edges = Edges(codes[source], codes[len(senders) :][target], weight)
    edges = replace(edges, directed=_is_directed(table, edges) if directed is None else directed)
    return EdgeList(table, columns, names, edges)


def _is_directed(table: Table, edges: Edges) -> bool:
    if (column := direction_column(table)) is not None:
        if is_declared := bool(matches(table[column], "(?i)^directed").any()):
            log.info(f"{table.name} declares directed edges. --no-directed overrides that.")
        return is_declared
    if edges.weight is not None and (share := _share_of_uneven_pairs(edges)) >= UNEVEN:
        ask(
            f"{table.name}: {share:.0%} of the pairs of nodes have another weight each way.",
            "Pass --directed to keep both, or --no-directed to take the larger.",
        )
    return False


def _share_of_uneven_pairs(edges: Edges) -> float:
    every = len(edges.source) // SAMPLE + 1
    some = edges.select((edges.source ^ edges.target) % every == 0)  # Both directions, or neither.
    assert some.weight is not None
    _, pair = np.unique(some.keys(ordered=False), return_inverse=True)
    up, down = (
        np.bincount(pair, some.weight * way)
        for way in (some.source < some.target, some.source > some.target)
    )
    return float(np.mean((up > 0) & (down > 0) & ~np.isclose(up, down, atol=0))) if len(up) else 0


def _factorize(keys: pa.ChunkedArray) -> tuple[pa.ChunkedArray, np.ndarray]:
    """The distinct keys, and each key's position among those."""
    chunks = keys.dictionary_encode().chunks
    distinct = pa.chunked_array([chunk.dictionary for chunk in chunks[-1:]], keys.type)
    return distinct, np.asarray(pa.chunked_array([chunk.indices for chunk in chunks], pa.int32()))


def _are_floats(keys: pa.ChunkedArray) -> bool:
    return bool(len(keys) and matches(as_text(keys[:1000]), r"^-?\d+\.0$").all())


def _whole(keys: pa.ChunkedArray) -> pa.ChunkedArray:
    text = as_text(keys)
    if (powers := matches(text, r"^-?\d(\.\d+)?e\+[01]\d$")).any():  # From R or numpy.savetxt.
        numbers = pc.if_else(powers, text, None).cast(pa.float64())
        text = pc.coalesce(as_text(as_keys(numbers)), text)
    return pc.replace_substring_regex(text, r"^(-?\d+)\.0$", r"\1")


def _weights(table: Table, column: str) -> np.ndarray:
    remedy = "Give every edge a weight of 0 or more, or remove the row."
    weight = read_numbers(table, column, remedy, decimal_mark(table, column))
    # In graph files and databases, an edge may go without an attribute that others have.
    if is_export(table) and (absent := mask(table[column].is_null())).any():
        log.info(f"{table.name}: {absent.sum():,} edges have no {quote(column)}, and weigh 1.")
        weight = np.where(absent, 1, weight)
    if (bad := ~(weight >= 0)).any():
        value = weight[bad][0]
        cause = "blank or NaN" if np.isnan(value) else f"negative ({value:g})"
        raise table.error(bad, f"the weight in {quote(column)} is {cause}", remedy)
    some = weight[:: len(weight) // SAMPLE + 1]
    usual = np.median(some[some > 0]) if some.any() else np.inf
    if (bad := weight / HEAVIEST > usual).any():
        cause = f"the weight in {quote(column)} is {weight[bad][0]:g}, where {usual:g} is usual"
        raise table.error(bad, cause, "Correct it, or use the logarithms of the weights.")
    return weight
