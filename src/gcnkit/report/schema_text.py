"""A database's schema as a table for the terminal, from what `describe_database` gives."""

import unicodedata
from collections.abc import Mapping
from typing import Any

from gcnkit.errors import pluralise

Description = Mapping[str, Any]


def schema_text(description: Description) -> str:
    """A line for each table, and below it one for each of its references."""
    tables = description["tables"]
    rows = [("table", "rows", "key", "time")]
    for name, table in tables.items():
        key = make_printable(table["key"] or "-")
        rows.append((make_printable(name), f"{table['rows']:,}", key, _describe_time(table)))
    widths = [max(count_cells(row[k]) for row in rows) for k in range(3)]
    heading, *lines = (_align(row, widths) for row in rows)
    text = [heading]
    for line, table in zip(lines, tables.values(), strict=True):
        text.append(line)
        for column, parent in table["references"].items():
            arrow = f"  {make_printable(column)} -> {make_printable(parent)}"
            text.append(arrow + _describe_gaps(table, column))
    return "\n".join(text)


def _align(row: tuple[str, ...], widths: list[int]) -> str:
    name, rows, key, time = row
    gaps = [" " * (width - count_cells(text)) for text, width in zip(row, widths, strict=False)]
    return f"{name}{gaps[0]}  {gaps[1]}{rows}  {key}{gaps[2]}  {time}"


def _describe_time(table: Description) -> str:
    text = make_printable(table["time"] or "-")
    if table.get("first_time") is not None:
        first, last = (str(table[end]).partition(" ")[0] for end in ("first_time", "last_time"))
        text += f", {first} to {last}"
    if blanks := table.get("blank_times"):
        text += f" ({blanks:,} blank)"
    return text


def _describe_gaps(table: Description, column: str) -> str:
    gaps = []
    if blank := table.get("blank", {}).get(column):
        gaps.append(f"{blank:,} blank")
    if dangling := table.get("dangling", {}).get(column):
        gaps.append(f"{pluralise(dangling, 'row')} with no match")
    return f" ({', '.join(gaps)})" if gaps else ""


def make_printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def count_cells(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)
