"""Opening the sources, and sorting what they hold into a node table and edge tables."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.conventions import Conventions
from gcnkit.data.cells.table import Table, concatenate
from gcnkit.data.io.array_files.matrix import from_square, numbered_like
from gcnkit.data.io.files import as_path, format_of
from gcnkit.data.io.graph_files.graph_tables import GraphTables
from gcnkit.data.io.opening import open_graph
from gcnkit.data.io.tables import excel, graph_exports, multipart
from gcnkit.data.io.tables.side_by_side import join_on_ids
from gcnkit.data.io.tables.sources import combine, read_table, read_under_header
from gcnkit.data.records.columns import Columns
from gcnkit.data.schema.edge_columns import usual_pair, with_all_rows
from gcnkit.data.schema.names import KEY
from gcnkit.errors import quote_all, warn

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Gathered:
    tables: list[Table]  # Of nodes.
    links: list[Table | GraphTables]
    id_column: str | None = None  # As --id names it.

    @property
    def graphs(self) -> list[GraphTables]:
        return [link for link in self.links if isinstance(link, GraphTables)]

    @property
    def id_spaces(self) -> set[str]:
        return graph_exports.id_spaces(
            [t for t in (*self.tables, *self.links) if isinstance(t, Table)]
        )

    def node_table(self, qualify: bool) -> Table | None:
        """The node tables as one; or else the nodes of the graph files."""
        if not self.tables:
            return concatenate([g.nodes for g in self.graphs], varied=True) if self.graphs else None
        nodes = join_on_ids(self.tables, self.id_column) or combine(self.tables, qualify)
        for graph in self.graphs:
            if unused := graph.nodes.without([KEY]).columns:
                warn(
                    f"The nodes come from {nodes.name}, so their attributes in {graph.nodes.name} "
                    f"are not used: {quote_all(unused)}."
                )
        return nodes

    def edge_table(self, ids: pa.ChunkedArray | None, given: Columns, qualify: bool) -> Table:
        """``ids`` are those of the nodes, where they are known by now."""
        tables = []
        for link in self.links:
            if isinstance(link, Table):
                tables.append(with_all_rows(link, ids, given))
            elif link.numbered and self.tables and ids is not None:
                tables.append(numbered_like(link, ids, self.tables[0].name))
            else:
                tables.append(link.edges)
        return combine(tables, qualify)


def gather(
    data: Sequence[Any],
    edges: Sequence[Any],
    given: Columns,
    conventions: Conventions | None = None,
) -> Gathered:
    """Without ``edges``, those of ``data`` that list edges are taken for the edge tables."""
    found = Gathered([], [], given.id)
    conventions = conventions or Conventions()
    for source, header_file in multipart.pair_with_headers(data):
        if (graph := open_graph(source)) is not None:
            found.links.append(graph)
            continue
        table = _read(source, header_file, "node").with_conventions(conventions)
        halves = graph_exports.split_apoc(table)
        if edges:
            found.tables.append(halves[0] if halves else table)
        elif halves:
            found.tables.append(halves[0])
            found.links.append(halves[1])
        elif _has_both_sheets(source):
            found.tables.append(table)
            found.links.append(read_table(source, "edge"))
        elif (square := from_square(table)) is not None:
            found.links.append(square)
        elif _lists_edges(table, given):
            log.info(f"{table.name} is read as a list of edges.")
            found.links.append(table)
        else:
            found.tables.append(table)
    for source, header_file in multipart.pair_with_headers(edges):
        if (link := open_graph(source)) is None:
            link = _read(source, header_file, "edge").with_conventions(conventions)
            link = halves[1] if (halves := graph_exports.split_apoc(link)) else link
            link = link if given.source or given.target else from_square(link) or link
        found.links.append(link)
    return found


def _read(source: Any, header_file: Path | None, role: str) -> Table:
    return read_under_header(source, header_file) if header_file else read_table(source, role)


def _has_both_sheets(source: Any) -> bool:
    path = as_path(source)
    return path is not None and format_of(path) in excel.SUFFIXES and excel.has_both(path)


def _lists_edges(table: Table, given: Columns) -> bool:
    table = graph_exports.with_plain_names(table, qualify=False)
    if given.source or given.target:
        return table.find(given.source or "", given.target or "") is not None
    if (pair := usual_pair(table)) is not None:
        # A node table may have a column for each node's source, and one for its target class.
        return all(table.find(label) not in pair for label in given.label)
    if table.columns[1:2] == [f"{table.columns[0]}.1"] and len(table.columns) == 2:
        return True  # Both ends have one name.
    # No node table has an id twice.
    headless = table.columns[:2] == ["1", "2"] and not given.label
    return headless and pc.count_distinct(table["1"]).as_py() < len(table)
