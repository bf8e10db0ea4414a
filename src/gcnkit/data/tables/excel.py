"""A workbook's sheets. Cells are read as a CSV export would spell them, without rounding."""

import csv
import io
import re
import zipfile
from datetime import timedelta
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from gcnkit.data import limits
from gcnkit.data.files import check_archive, reading
from gcnkit.errors import listed, quoted, warn

SUFFIXES = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
CELL_BYTES = 100
_SHEET_WORDS = {
    "node": {"node", "nodes", "nodelist", "vertex", "vertices"},
    "edge": {"edge", "edges", "edgelist", "link", "links", "relations", "relationships"},
}


def has_both(path: Path) -> bool:
    """Whether a sheet of edges has another beside it, for the nodes."""
    with reading(path, CalamineError), _open(path) as book:
        return len(book.sheet_names) > 1 and any(_is_for(n, "edge") for n in book.sheet_names)


def sheet_as_csv(path: Path, role: str) -> str:
    with reading(path, CalamineError), _open(path) as book:
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        named = [name for name in shown if _is_for(name, role)]
        exact = [name for name in named if name.strip().lower() == f"{role}s"]
        plain = [name for name in shown if not any(_is_for(name, r) for r in _SHEET_WORDS)]
        sheets = [book.get_sheet_by_name(name) for name in exact or named or plain or shown]
        sheets = [sheet for sheet in sheets if sheet.height]
        # A cover sheet may come before the table.
        largest = max((sheet.height * sheet.width for sheet in sheets), default=0)
        sheets.sort(key=lambda sheet: 20 * sheet.height * sheet.width < largest or sheet.width < 2)
        rows = sheets[0].to_python(skip_empty_area=False) if sheets else []
    if len(sheets) > 1:
        warn(
            f"{path}: the {role}s are read from the sheet {quoted(sheets[0].name)}, and not from "
            f'{listed([sheet.name for sheet in sheets[1:]])}. To use another, call it "{role}s".'
        )
    text = io.StringIO()
    csv.writer(text).writerows(map(_spelled, row) for row in rows)
    return text.getvalue()


def _is_for(sheet: str, role: str) -> bool:
    return not _SHEET_WORDS[role].isdisjoint(re.findall("[a-z]+", sheet.lower()))


def _spelled(cell: object) -> object:
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _open(path: Path) -> CalamineWorkbook:
    if zipfile.is_zipfile(path):
        check_archive(path, room=4)
        _check_extent(path)
    return CalamineWorkbook.from_path(path)


def _check_extent(path: Path) -> None:
    """A sheet is read as one rectangle, which a stray cell far from the table makes huge."""
    with zipfile.ZipFile(path) as archive:
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            with archive.open(name) as sheet:
                corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', sheet.read(4096))
            if corner:
                width = sum(26**k * (c - ord("A") + 1) for k, c in enumerate(corner[1][::-1]))
                limits.check_memory(
                    f"Reading {path}, which has a cell at {(corner[1] + corner[2]).decode()},",
                    CELL_BYTES * width * int(corner[2]),
                    "Use a copy with only the table",
                )
