"""The standard streams, made such that no trouble with them can stop a run."""

import io
import os
import sys
from contextlib import suppress
from typing import Any, TextIO


class Forgiving:
    """A stream that drops what it can't write, as to a closed pipe or a full disk."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with suppress(OSError):
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with suppress(OSError):
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def prepare_streams() -> None:
    sys.stdout = sys.stdout or _reopen(1)
    sys.stderr = Forgiving(sys.stderr or _reopen(2))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # As standard error has it.


def discard_output(descriptor: int) -> None:
    nowhere = os.open(os.devnull, os.O_WRONLY)
    if nowhere != descriptor:
        os.dup2(nowhere, descriptor)
        os.close(nowhere)


def _reopen(descriptor: int) -> TextIO:
    """A closed descriptor would go to the next file opened, and libraries' notes into that."""
    discard_output(descriptor)
    return open(descriptor, "w", encoding="utf-8", errors="backslashreplace", closefd=False)
