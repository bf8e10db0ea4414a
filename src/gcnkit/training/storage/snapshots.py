"""The file that holds a run's progress: tensors, facts in JSON, and a checksum of both."""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from gcnkit.atomic import new_file
from gcnkit.errors import InputError
from gcnkit.training.storage.schema import Json, Record, Unknown

VERSION = 2  # The first has no checksum, and no digest of the data.
_OR_REMOVE = ", or remove it to start afresh"
_UNREADABLE = ValueError, LookupError, TypeError, safetensors.SafetensorError

Facts = TypeVar("Facts")


class Damaged(ValueError):
    """A snapshot contradicts itself. The message completes "it is damaged:"."""


class DataChanged(Exception):
    """A snapshot is sound, but was made from other data."""


@dataclass(frozen=True)
class Store:
    """Where a run keeps its progress."""

    path: Path
    is_fresh: bool  # Whether to start afresh, whatever is there.
    remedy: str  # How to ask for that, in the words of the command or of the call.


@dataclass(frozen=True)
class Identity:
    run: str  # Of the settings, and of what training sees.
    data: str  # Of all the data, with its ids, its names and its test labels.

    def check_data(self, stored_digest: str | None) -> None:
        """Format 1 stored none."""
        if stored_digest not in (None, self.data):
            raise DataChanged


@dataclass(frozen=True, eq=False)
class Snapshot(Generic[Facts]):
    facts: Facts
    tensors: dict[str, Tensor]
    has_checksum: bool


@dataclass(frozen=True)
class SnapshotFormat(Generic[Facts]):
    """One kind of snapshot: a checkpoint, or a study."""

    key: str  # Of its facts, in the file's metadata.
    schema: Record[Facts]
    upgrade_from_1: Callable[[Json], Json]

    def write(self, path: Path, facts: Facts, tensors: dict[str, Tensor]) -> None:
        tensors = {name: tensor.contiguous() for name, tensor in tensors.items()}
        stored = {"version": VERSION, **self.schema.write(facts)}
        stored["sha256"] = _compute_checksum(stored, tensors)
        with new_file(path) as staged:
            staged.write_bytes(safetensors.torch.save(tensors, {self.key: json.dumps(stored)}))

    def read(self, path: Path) -> Snapshot[Facts]:
        content = path.read_bytes()
        stored = self._read_json(path)
        version = stored["version"]
        if version > VERSION:
            raise InputError(
                f"{path} was saved by a newer gcnkit, in format version {version}.\n"
                f"Upgrade gcnkit{_OR_REMOVE}."
            )
        tensors = {name: tensor.clone() for name, tensor in safetensors.torch.load(content).items()}
        has_checksum = version != 1 or "sha256" in stored
        checksum = stored.pop("sha256", None)
        if has_checksum and checksum != _compute_checksum(stored, tensors):
            raise Damaged("its checksum doesn't match")
        del stored["version"]
        if version == 1:
            stored = self.upgrade_from_1(stored)
        return Snapshot(self.schema.read(stored), tensors, has_checksum)

    def recognises(self, path: Path) -> bool:
        """Whether the file was meant as a snapshot of this kind, be it sound or not."""
        try:
            self._read_json(path)
        except _UNREADABLE:
            return False
        return True

    def _read_json(self, path: Path) -> Json:
        with safetensors.safe_open(path, "numpy") as file:
            return json.loads(file.metadata()[self.key])


@contextmanager
def explaining_refusal(path: Path, remedy: str) -> Iterator[None]:
    """Turn what goes wrong with a snapshot's content into an error that gives the cause."""
    try:
        yield
    except InputError:
        raise
    except Unknown as unknown:
        raise unknown.explain(path, _OR_REMOVE) from None
    except DataChanged:
        raise InputError(f"The data has changed since {path} was saved.\n{remedy}") from None
    except _UNREADABLE as error:
        cause = error if isinstance(error, Damaged) else "it can't be read"
        raise InputError(f"{path} is damaged: {cause}.\n{remedy}") from None


def _compute_checksum(facts: Json, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.detach().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
