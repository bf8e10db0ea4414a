"""Wildcards in the names of input files, which the shells of Windows leave to the program."""

import glob
import sys
from pathlib import Path
from typing import Any

_SEVERAL_FILES, _ONE_FILE = ("data", "nodes", "edges"), ("features", "pairs")


def expand_wildcards(given: dict[str, Any]) -> dict[str, Any]:
    """The flags' values, with the files that match. No other kind of value is touched."""
    if sys.platform != "win32":
        return given
    expanded = dict(given)
    for flag, value in given.items():
        if value and flag in _SEVERAL_FILES:
            expanded[flag] = [file for pattern in value for file in _match_files(pattern)]
        elif value and flag in _ONE_FILE and len(files := _match_files(value)) == 1:
            expanded[flag] = files[0]
    return expanded


def _match_files(pattern: str | Path) -> list[str | Path]:
    from gcnkit.atomic import expand_home

    path = expand_home(pattern)
    if path.exists():  # Its name may hold brackets.
        return [pattern]
    return [*sorted(glob.glob(str(path), recursive=True))] or [pattern]  # noqa: PTH207
