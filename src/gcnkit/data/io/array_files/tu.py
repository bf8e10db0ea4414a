"""A data set of the TU collection (Morris et al. 2020), as a folder or as its zip file."""

import logging
import zipfile
from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gcnkit.data.cells.table import Table
from gcnkit.data.io.files import check_archive, read_text, reading
from gcnkit.data.io.tables.delimited import read_delimited
from gcnkit.data.io.tables.sources import tidy
from gcnkit.errors import InputError, quote_all

log = logging.getLogger(__name__)

MARK = "_graph_indicator.txt"
ATTRIBUTE = "graph attribute"
_USED = "A", "graph_indicator", "graph_labels", "graph_attributes", "node_labels", "node_attributes"


def tu_files(path: Path) -> dict[str, str]:
    """By its kind, each file's place in the folder or archive. Empty, if this is no TU data set."""
    if path.is_dir():
        depths = (sorted(path.glob(f"{within}*.txt")) for within in ("", "raw/"))
        names = [file.relative_to(path).as_posix() for files in depths for file in files]
    elif path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with reading(path), zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if "__MACOSX" not in name]
    else:
        return {}
    stems = [name.removesuffix(MARK) for name in names if name.endswith(MARK)]
    if len(stems) > 1:
        raise InputError(
            f"{path} holds the data sets {quote_all(stems)}.\nPut one in a folder alone."
        )
    return {
        name.removeprefix(f"{stem}_").removesuffix(".txt"): name
        for stem in stems
        for name in names
        if name.startswith(f"{stem}_")
    }


def read_tu(path: Path) -> tuple[Table, Table | None, Table]:
    """The tables of the nodes, of the graphs' targets, and of the edges."""
    files = tu_files(path)
    if "A" not in files:
        raise InputError(f"{path} has no file of edges, whose name ends in _A.txt.\nAdd it.")
    if unused := [PurePosixPath(name).name for kind, name in files.items() if kind not in _USED]:
        log.info(f"Not used: {quote_all(unused)}.")
    found = {kind: _table(path, name) for kind, name in files.items() if kind in _USED}
    nodes = _name_columns(found["graph_indicator"], ["graph"])
    nodes = nodes.with_column("id", pa.array(np.arange(1, len(nodes) + 1)))
    for kind, stem in ("node_labels", "node label"), ("node_attributes", "attribute"):
        if table := found.get(kind):
            if len(table) != len(nodes):
                raise InputError(
                    f"{table.name} has {len(table):,} rows, but there are {len(nodes):,} nodes.\n"
                    "Give it a row for each."
                )
            for name in table.columns:
                cells = table[name]
                if kind == "node_labels":  # These numbers name kinds, and measure nothing.
                    cells = pc.binary_join_element_wise("type", cells, "-")
                nodes = nodes.with_column(_column_name(stem, name, table), cells)
    return nodes, _targets(found), _name_columns(found["A"], ["source", "target"])


def _targets(found: dict[str, Table]) -> Table | None:
    """The format calls a graph's classes its labels, and its regression targets its attributes."""
    tables = [found[kind] for kind in ("graph_labels", "graph_attributes") if kind in found]
    if not tables:
        return None
    count = len(tables[0])
    cells = {"graph": pa.array(np.arange(1, count + 1))}
    for table, stem in zip(tables, ("label", ATTRIBUTE), strict=False):
        if len(table) != count:
            raise InputError(
                f"{table.name} has {len(table):,} rows, but there are {count:,} graphs.\n"
                "Give it a row for each."
            )
        for name in table.columns:
            cells[_column_name(stem, name, table)] = table[name]
    return Table(pa.table(cells), tables[0].parts)


def _table(path: Path, name: str) -> Table:
    if path.is_dir():
        text = read_text(path / name)
    else:
        with reading(path, RuntimeError, ValueError), zipfile.ZipFile(path) as archive:
            check_archive(path, room=5)
            text = archive.read(name).decode("utf-8-sig")
    return tidy(*read_delimited(path / name, text, header=False, separator=","))


def _column_name(stem: str, number: str, table: Table) -> str:
    return f"{stem} {number}" if len(table.columns) > 1 else stem


def _name_columns(table: Table, names: list[str]) -> Table:
    if len(table.columns) != len(names):
        raise InputError(
            f"{table.name} has {len(table.columns)} values in a row.\nGive it {len(names)}."
        )
    return Table(table.data.rename_columns(names), table.parts)
