"""Writes that happen whole or not at all: build beside the destination, flush, and rename."""

import ctypes
import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gcnkit.errors import GcnkitError, InputError

_HERE, _EXCHANGE = -100, 2  # AT_FDCWD and RENAME_EXCHANGE.


def check_writable(path: Path) -> None:
    """Fail before the work is done, if ``path`` is sure to be unwritable afterwards."""
    parent = next(folder for folder in path.resolve().parents if folder.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise InputError(
            f"{path} can't be written: {parent} is not a writable folder.\nChoose another."
        )


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yields a path to write to. That file then takes the place of ``path``."""
    with _staging(path) as (staged, final):
        yield staged
        _flush(staged)
        staged.replace(final)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yields a folder to fill, which then takes the place of ``path``.

    Whatever else an existing folder holds, under other names than the new files, is kept.
    """
    with _staging(path) as (staged, final):
        staged.mkdir()
        yield staged
        for file in staged.iterdir():
            _flush(file)
        if not final.exists():
            staged.rename(final)
            return
        shutil.copymode(final, staged)
        old = staged.with_suffix(".old")
        if _exchanged(staged, final):
            staged.rename(old)
        else:
            try:
                final.rename(old)
                staged.rename(final)
            finally:
                if not final.exists():
                    old.rename(final)
        for entry in list(old.iterdir()):
            if not (final / entry.name).exists():
                entry.rename(final / entry.name)
        shutil.rmtree(old)


@contextmanager
def _staging(path: Path) -> Iterator[tuple[Path, Path]]:
    check_writable(path)
    final = path.resolve()
    staged = final.with_name(f".{final.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        yield staged, final
    except OSError as error:
        raise GcnkitError(
            f"{path} could not be written: {error.strerror or error}.\n"
            "Free some space, or choose another place."
        ) from None
    finally:
        if staged.is_dir():
            shutil.rmtree(staged, ignore_errors=True)
        else:
            staged.unlink(missing_ok=True)


def _exchanged(a: Path, b: Path) -> bool:
    """Linux can swap two folders in one step, so that a kill never finds the place empty."""
    swap = sys.platform == "linux" and getattr(ctypes.CDLL(None), "renameat2", None)
    return bool(swap and swap(_HERE, bytes(a), _HERE, bytes(b), _EXCHANGE) == 0)


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())
