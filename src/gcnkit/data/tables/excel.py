"""A workbook's sheets. Cells are read as a CSV export would spell them, without rounding."""

import csv
import io
import re
import zipfile
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from gcnkit.data import limits
from gcnkit.data.files import check_archive, reading
from gcnkit.errors import listed, quoted, warn

SUFFIXES = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
CELL_BYTES = 100
_SHEET_NAMES = {"node": "node|vert", "edge": "edge|link|relation"}


def sheet_for(path: Path, role: str) -> str | None:
    """The sheet whose name says that it holds the nodes, or the edges."""
    with reading(path, CalamineError), _open(path) as book:
        return next((n for n in book.sheet_names if re.search(_SHEET_NAMES[role], n, re.I)), None)


def has_both(path: Path) -> bool:
    """Whether a sheet of edges has another beside it, for the nodes."""
    with reading(path, CalamineError), _open(path) as book:
        return len(book.sheet_names) > 1 and sheet_for(path, "edge") is not None


def sheet_as_csv(path: Path, role: str) -> str:
    named = sheet_for(path, role)
    with reading(path, CalamineError), _open(path) as book:
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        other = _SHEET_NAMES["edge" if role == "node" else "node"]
        shown = [name for name in shown if not re.search(other, name, re.I)] or shown
        sheets = [book.get_sheet_by_name(name) for name in ([named] if named else shown)]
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


def _spelled(cell: object) -> object:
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
