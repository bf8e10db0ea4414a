"""A file's format, bytes and text, whether or not it is compressed."""

import bz2
import gzip
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from gcnkit.atomic import expand_home
from gcnkit.data import limits
from gcnkit.errors import InputError, quote, warn
from gcnkit.keywords import keep_verbatim
from gcnkit.runtime import resources

PARSING_ROOM = 5  # Bytes of memory for each byte of text, at the least.
_DAMAGE = OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def as_path(source: Any) -> Path | None:
    return expand_home(source) if isinstance(source, str | os.PathLike) else None


def format_of(source: Any) -> str:
    """The suffix in lower case, before any that names a compression. An object has none."""
    path = Path((as_path(source) or Path()).name.lower())
    return Path(path.stem).suffix if path.suffix in _OPENERS else path.suffix


@contextmanager
def reading(path: Path, *errors: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about the file into a message."""
    keep_verbatim(str(path))  # It may have been found in a folder.
    if path.is_dir() or not path.exists():
        cause = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {cause}.\nGive the path of a file.")
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, *errors) as error:
        raise InputError(
            f"{path} can't be read: {keep_verbatim(str(error).strip().rstrip('.'))}.\n"
            "Check the file, or export it again."
        ) from None


def read_bytes(path: Path, room: int = PARSING_ROOM) -> bytes:
    with reading(path):
        opener = _OPENERS.get(path.suffix.lower())
        job = f"Reading {path}"
        resources.check_memory(job, room * path.stat().st_size)
        if opener is None:
            return path.read_bytes()
        blocks = []
        size = 0
        with opener(path) as file:
            while block := file.read(2**24):
                blocks.append(block)
                limits.check_unpacked(path, size := size + len(block))
                resources.check_memory(job, (room - 1) * size)
        return b"".join(blocks)


def read_start(path: Path, size: int) -> bytes:
    """The first bytes, after any decompression."""
    opener = _OPENERS.get(path.suffix.lower(), lambda plain: plain.open("rb"))
    with reading(path), opener(path) as file:
        return file.read(size)


def read_text(path: Path, room: int = PARSING_ROOM) -> str:
    content = read_bytes(path, room) or b"\n"
    from bs4.dammit import UnicodeDammit  # Imported late, as it brings all of an HTML parser.

    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if "\0" in text or decoded.contains_replacement_characters:
        raise InputError(
            f"{path} is not a text file: it has NUL or other bytes that are no characters.\n"
            'Save it as "CSV UTF-8", or as Parquet.'
        )
    if not encoding.startswith("utf") and (odd := re.search(r"[^\0-\x7f]", text)):
        sample = text[max(odd.start() - 10, 0) : odd.end() + 10]
        warn(
            f"{path} is not Unicode, and is read as {encoding}. If {quote(sample)} looks wrong, "
            "save the file as UTF-8."
        )
    return text


def check_archive(path: Path, room: int) -> None:
    """Apply the limits to a zip archive, such as an ``.npz`` file or a workbook."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
    limits.check_unpacked(path, size)
    resources.check_memory(f"Reading {path}", room * size)


def _open_only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        members = [m for m in archive.infolist() if not m.is_dir() and "__MACOSX" not in m.filename]
        if len(members) != 1 or members[0].flag_bits & 1:
            raise InputError(f"{path} has several files, or a password.\nUnpack it first.")
        return archive.open(members[0])


_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(pa.OSFile(os.fsencode(path)), compression="zstd"),
    ".zip": _open_only_member,
}
