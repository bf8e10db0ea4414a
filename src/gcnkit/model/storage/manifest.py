"""``manifest.json``: marks a folder as a model, gives its format, and vouches for its files."""

import hashlib
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from gcnkit.errors import InputError

NAME = "manifest.json"
FORMAT = "gcnkit-model"
FORMAT_VERSION = 2


def write_json(path: Path, content: dict[str, Any]) -> None:
    text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False)
    # A file's name need not be Unicode. Python's escapes for its odd bytes are JSON's too.
    path.write_text(f"{text}\n", encoding="utf-8", errors="backslashreplace", newline="\n")


def write_manifest(folder: Path, content: dict[str, Any], files: Iterable[str]) -> None:
    content = {"format": FORMAT, "format_version": FORMAT_VERSION, **content}
    checksums = {name: _hash_file(folder / name) for name in files}
    content["sha256"] = {NAME: _hash_json(content), **checksums}
    write_json(folder / NAME, content)


def is_model(folder: Path) -> bool:
    try:
        return _read_json(folder / NAME).get("format") == FORMAT
    except (OSError, ValueError):
        return False


def is_finished_model(folder: Path) -> bool:
    """Whether it holds a model, and not one whose training is known to have been interrupted."""
    if not is_model(folder):
        return False
    training = _read_json(folder / NAME).get("training")
    return not (isinstance(training, dict) and training.get("interrupted"))


def read_manifest(
    folder: Path, files: Iterable[str], optional: re.Pattern[str] | None = None
) -> dict[str, Any]:
    """Its content, once it, ``files`` and the ``optional`` ones that it has are found unchanged."""
    if not (folder / NAME).is_file():
        cause = (
            f"has no {NAME}, so it is not a gcnkit model" if folder.exists() else "does not exist"
        )
        raise InputError(f"{folder} {cause}.\nName a folder that gcnkit train wrote.")
    try:
        content = _read_json(folder / NAME)
    except ValueError:
        raise _explain_damage(folder, f"{NAME} can't be read") from None
    if content.get("format") != FORMAT:
        raise InputError(f"{folder} is not a gcnkit model.\nName a folder that gcnkit train wrote.")
    version = content.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(
            f"{folder} was saved by a newer gcnkit, in format version {version}; this one reads "
            f"up to version {FORMAT_VERSION}.\nUpgrade gcnkit."
        )
    checksums = content.pop("sha256", None)
    if not isinstance(checksums, dict) or checksums.get(NAME) != _hash_json(content):
        raise _explain_damage(folder, f"{NAME} has been changed")
    for name in (*files, *(filter(optional.fullmatch, checksums) if optional else ())):
        try:
            found = _hash_file(folder / name)
        except (FileNotFoundError, IsADirectoryError, ValueError):
            raise _explain_damage(folder, f"{name} is missing or can't be read") from None
        if found != checksums.get(name):
            raise _explain_damage(folder, f"{name} has been changed or cut short")
    return content


def split_header(content: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    """The format's version, and what the manifest says of the model."""
    facts = dict(content)
    del facts["format"]
    return facts.pop("format_version"), facts


def _explain_damage(folder: Path, cause: str) -> InputError:
    return InputError(
        f"The model in {folder} is damaged: {cause}.\n"
        "Restore a copy, or train again with another --out."
    )


def _read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except RecursionError:
        content = None
    if not isinstance(content, dict):
        raise ValueError(f"{path} holds no JSON object")
    return content


def _hash_file(path: Path) -> str:
    if path.suffix == ".json":
        return _hash_json(_read_json(path))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _hash_json(content: dict[str, Any]) -> str:
    """Of the values and not the bytes, so that it survives other line ends and indentation."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
