"""Wildcards in the names of input files, which the shells of Windows leave to the program."""

import glob
import os
import sys
from collections.abc import Sequence
from pathlib import Path


def expand_to_files(patterns: Sequence[str | Path] | None) -> list[str | Path]:
    return [file for pattern in patterns or () for file in _match_files(pattern)]


def expand_to_file(pattern: Path | None) -> str | Path | None:
    """The one file that matches, or else the pattern."""
    files = [] if pattern is None else _match_files(pattern)
    return files[0] if len(files) == 1 else pattern


def _match_files(pattern: str | Path) -> list[str | Path]:
    if sys.platform != "win32":
        return [pattern]
    path = os.path.expanduser(pattern)  # noqa: PTH111
    if Path(path).exists():  # Its name may hold brackets.
        return [pattern]
    return [*sorted(glob.glob(path, recursive=True))] or [pattern]  # noqa: PTH207
