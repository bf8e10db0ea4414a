"""Adjacency matrices: SciPy, NumPy and square tables. A row is an edge's source."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from gcnkit.data import limits
from gcnkit.data.cells.ids import as_keys, number_ids, positions
from gcnkit.data.cells.marks import shared_mark
from gcnkit.data.cells.numbers import non_numbers, read_numbers
from gcnkit.data.cells.table import Part, Table, as_text
from gcnkit.data.io.graph_files.graph_tables import GraphTables
from gcnkit.data.questions import ask
from gcnkit.data.schema.names import FROM, KEY, TO
from gcnkit.errors import InputError, quote
from gcnkit.runtime import resources

log = logging.getLogger(__name__)

NODE_BYTES, ENTRY_BYTES = 150, 100


def from_array(name: str, array: Any) -> GraphTables | Table:
    """A square matrix, or else pairs of ids: two rows, or two columns."""
    if sp.issparse(array) or array.ndim != 2 or 2 not in array.shape:
        return from_matrix(name, array)
    source, target = array if len(array) == 2 else array.T
    cells = pa.table({"source": source.tolist(), "target": target.tolist()})
    return Table(cells, (Part(name, np.arange(len(source)) + 1, "edge"),))


def from_matrix(name: str, matrix: Any, first: int = 0) -> GraphTables:
    """The nodes are numbered from ``first``."""
    check_size(name, matrix.shape, matrix.nnz if sp.issparse(matrix) else 0)
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {matrix.dtype} values.\nUse real numbers as weights.")
    rows = Part(name, np.arange(matrix.shape[0]) + first)
    entries = sp.coo_array(matrix if sp.issparse(matrix) else matrix.astype(np.float64))
    return replace(_tables(rows, number_ids(first, first + len(rows.rows)), entries), numbered=True)


def from_square(table: Table) -> GraphTables | None:
    """None unless the table is an adjacency matrix, with or without its nodes' names."""
    count = len(table)
    width = len(table.columns)
    part, *_ = table.parts
    headless = table.columns == [str(k + 1) for k in range(width)]
    if width < 3 or abs(count - width) > 1:
        return None
    rest = table
    across = pa.chunked_array([table.columns])
    down = None
    if headless and count == width + 1:  # Names that are numbers look like a row of data.
        across = pa.chunked_array([[as_text(table[c])[0].as_py() for c in table.columns]], "string")
        rest = table.filter(np.arange(count) > 0)
    elif count == width - 1:
        across = across[1:]
        down = as_keys(table[table.columns[0]])
        rest = table.without(table.columns[:1])
    elif count != width:
        return None
    elif table.index is not None and (positions(across, table.index) >= 0).all():
        down = (
            table.index
            if (positions(table.index, number_ids(0, count)) != range(count)).any()
            else None
        )
    made_up = across.to_pylist() in ([f"{mark}{k + 1}" for k in range(count)] for mark in "VX")
    across = down if made_up and down is not None else across  # R's names for unnamed columns.
    ids = across if down is None else down
    order = positions(across, ids)
    if (order < 0).any():
        order = positions(*(pc.utf8_lower(as_text(names)) for names in (across, ids)))
    if across.null_count or not np.array_equal(np.sort(order), np.arange(len(ids))):
        if down is not None and (order >= 0).mean() > 0.5 and not headless:
            odd = quote(across[int(order.argmin())])
            raise InputError(
                f"{table.name} looks like an adjacency matrix, but the column {odd} has no row."
                "\nGive the rows and the columns the same names."
            )
        return None
    if down is None and any(non_numbers(rest[column])[0].any() for column in rest.columns):
        return None

    remedy = "Write a weight, or 0 or nothing where there is no edge."
    mark = shared_mark(rest)
    columns = (np.nan_to_num(read_numbers(rest, c, remedy, mark))[:, None] for c in rest.columns)
    matrix = sp.hstack([sp.csc_array(column) for column in columns], format="csc")
    entries = matrix[:, np.argsort(order)].tocoo()
    # A few edges with as many columns make a square too.
    if down is None and width < 5 and (entries != entries.T).nnz and (entries.data != 1).any():
        return None
    if down is None and not headless and table.find("source", "src", "from", FROM):
        return None
    log.info(f"{part.name} is read as an adjacency matrix, with a row for each source.")
    if (
        down is None
        and rest is table
        and (headless or made_up or table.columns == list(map(str, range(width))))
    ):
        return replace(_tables(part, number_ids(0, count), entries), numbered=True)
    return _tables(rest.parts[0], ids, entries)


def numbered_like(graph: GraphTables, ids: pa.ChunkedArray, nodes_name: str) -> Table:
    """A matrix's edges with the ids of a node table: as its row numbers, or else in row order."""
    count = len(graph.nodes)
    first = graph.nodes[KEY][0].as_py()
    for start in first, 1 - first:
        found = positions(ids, number_ids(start, start + count))
        if (found >= 0).all() and (start == first or len(ids) == count):
            keys = number_ids(start, start + count)
            is_spelled_out = start == first == 1  # Matrix Market writes each row's number.
            if len(ids) == count and (found != np.arange(count)).any() and not is_spelled_out:
                ask(
                    f"The ids in {nodes_name} could be the row numbers of {graph.edges.name}, but "
                    "they are out of order, and the rows could also follow the table's.",
                    "If they are the row numbers, sort the table by them. If the rows follow the "
                    "table's, number its rows in order, or name another column with --id.",
                )
            break
    else:
        if len(ids) != count:
            raise InputError(
                f"{graph.edges.name} has {count:,} rows, but {nodes_name} has {len(ids):,}.\n"
                "Give the table a row for each row of the matrix, in the same order."
            )
        log.info(f"The rows of {graph.edges.name} follow those of {nodes_name}.")
        keys = ids
    edges = graph.edges
    for end in FROM, TO:
        edges = edges.with_column(end, keys.take(np.asarray(edges[end]) - first))
    return edges


def _tables(rows: Part, ids: pa.ChunkedArray, entries: sp.coo_array) -> GraphTables:
    filled = entries.data != 0
    source = entries.row[filled]
    target = entries.col[filled]
    weight = entries.data[filled]
    cells = {FROM: ids.take(source), TO: ids.take(target)}
    cells |= {"weight": weight.astype(np.float64)} if (weight != 1).any() else {}
    edges = Table(pa.table(cells), (Part(rows.name, rows.rows[source], "matrix row"),))
    return GraphTables(Table(pa.table({KEY: ids}), (Part(rows.name, rows.rows),)), edges)


def check_size(name: str, shape: tuple[int, ...], entries: int) -> None:
    if len(shape) != 2 or shape[0] != shape[1] or not shape[0]:
        raise InputError(
            f"{name} has the shape {shape}, but an adjacency matrix is square.\n"
            "Give it a row and a column for each node."
        )
    limits.check_count(name, shape[0], limits.NODES, "nodes")
    limits.check_count(name, entries, limits.EDGES, "edges")
    resources.check_memory(f"Reading {name}", NODE_BYTES * shape[0] + ENTRY_BYTES * entries)
