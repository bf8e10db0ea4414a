"""A workbook's sheets. Cells are read as a CSV export would spell them, without rounding."""

import csv
import io
import logging
import re
import zipfile
from datetime import timedelta
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from gcnkit.data.io.files import check_archive, reading
from gcnkit.data.questions import ask
from gcnkit.data.schema.names import plain
from gcnkit.errors import quote, quote_all, warn
from gcnkit.runtime import resources

log = logging.getLogger(__name__)

SUFFIXES = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
CELL_BYTES = 100
_DECLARED_CORNER = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,3})(\d{1,9})"[^>]*(?<!/)><(?!/)')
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
        others = [name for name in shown if not any(_is_for(name, r) for r in _SHEET_WORDS)]
        sheets = [book.get_sheet_by_name(name) for name in exact or named or others or shown]
        sheets = [sheet for sheet in sheets if sheet.height]
        # A cover sheet may come before the table.
        largest = max((sheet.height * sheet.width for sheet in sheets), default=0)
        sheets.sort(key=lambda sheet: _is_cover(sheet, largest))
        rows = sheets[0].to_python(skip_empty_area=False) if sheets else []
        if len(sheets) > 1:
            _account_for_sheets(path, role, sheets, largest)
    text = io.StringIO()
    csv.writer(text).writerows(map(_spell_cell, row) for row in rows)
    return text.getvalue()


def _is_cover(sheet: CalamineSheet, largest: int) -> bool:
    return 20 * sheet.height * sheet.width < largest or sheet.width < 2


def _account_for_sheets(path: Path, role: str, sheets: list[CalamineSheet], largest: int) -> None:
    """Only the first is read. Another that is named or headed like it may hold more of its rows."""
    chosen, *others = sheets
    names = _find_header(chosen)
    baselines = [
        sheet.name
        for sheet in others
        if _is_for(sheet.name, role) or 2 * len(names & _find_header(sheet)) > len(names)
    ]
    if baselines:
        ask(
            f"{path}: the sheets {quote_all([chosen.name, *baselines])} could each hold the "
            f"{role}s.",
            f'Call the right one "{role}s", or put all the rows in one sheet.',
        )
        return
    say = log.info if all(_is_cover(sheet, largest) for sheet in others) else warn
    say(
        f"{path}: the {role}s are read from the sheet {quote(chosen.name)}, and not from "
        f'{quote_all([sheet.name for sheet in others])}. To use another, call it "{role}s".'
    )


def _find_header(sheet: CalamineSheet) -> set[str]:
    """The cells of the first of its fullest rows, near the top."""
    top = ({plain(str(cell)) for cell in row} - {""} for row in sheet.to_python(nrows=10))
    return max(top, key=len)


def _is_for(sheet: str, role: str) -> bool:
    return not _SHEET_WORDS[role].isdisjoint(re.findall("[a-z]+", sheet.lower()))


def _spell_cell(cell: object) -> object:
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
                declared = _DECLARED_CORNER.search(sheet.read(4096))
            size = CELL_BYTES * _column_number(declared[1]) * int(declared[2]) if declared else None
            if size is not None and size < resources.free_memory():
                continue
            # The declared corner counts cells that are only formatted, which are never read.
            letters = set()
            height = 0
            for cell in _FILLED_CELL.finditer(archive.read(name)):
                letters.add(cell[1])
                height = int(cell[2])  # Rows are stored in order.
            last = max(letters, key=_column_number, default=b"A")
            resources.check_memory(
                f"Reading {path}, whose cells reach column {last.decode()} and row {height:,},",
                CELL_BYTES * _column_number(last) * height,
                "Use a copy with only the table",
            )


def _column_number(letters: bytes) -> int:
    return sum(26**k * (letter - ord("A") + 1) for k, letter in enumerate(letters[::-1]))
