"""The file that holds a run's progress: tensors, facts in JSON, and a checksum of both."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from gcnkit.atomic import new_file
from gcnkit.errors import InputError, quoted, unknown_field

VERSION = 2  # The first has no checksum, and no digest of the data.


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


@dataclass(frozen=True, eq=False)
class Snapshot:
    facts: dict[str, Any]
    tensors: dict[str, Tensor]

    @property
    def has_checksum(self) -> bool:
        return "sha256" in self.facts

    def check_data(self, identity: Identity) -> None:
        if self.facts.get("data", identity.data) != identity.data:
            raise DataChanged


def write_snapshot(path: Path, key: str, snapshot: Snapshot) -> None:
    tensors = {name: tensor.contiguous() for name, tensor in snapshot.tensors.items()}
    facts = {"version": VERSION, **snapshot.facts}
    facts["sha256"] = _compute_checksum(facts, tensors)
    with new_file(path) as staged:
        staged.write_bytes(safetensors.torch.save(tensors, {key: json.dumps(facts)}))


def read_facts(path: Path, key: str) -> dict[str, Any]:
    """Unchecked. It fails for a file that is no snapshot of this kind."""
    with safetensors.safe_open(path, "numpy") as file:
        return json.loads(file.metadata()[key])


def read_snapshot(path: Path, key: str) -> Snapshot:
    content, facts = path.read_bytes(), read_facts(path, key)
    if facts["version"] > VERSION:
        raise InputError(
            f"{path} was saved by a newer gcnkit, in format version {facts['version']}.\n"
            "Upgrade gcnkit, or remove it to start afresh."
        )
    tensors = {name: tensor.clone() for name, tensor in safetensors.torch.load(content).items()}
    snapshot = Snapshot(facts, tensors)
    needs_checksum = facts["version"] != 1 or snapshot.has_checksum
    if needs_checksum and facts.get("sha256") != _compute_checksum(facts, tensors):
        raise Damaged("its checksum doesn't match")
    return snapshot


@contextmanager
def explaining_refusal(path: Path, remedy: str) -> Iterator[None]:
    """Turn what goes wrong with a snapshot's content into an error that gives the cause."""
    try:
        yield
    except InputError:
        raise
    except DataChanged:
        raise InputError(f"The data has changed since {path} was saved.\n{remedy}") from None
    except (ValueError, LookupError, TypeError, safetensors.SafetensorError) as error:
        if field := unknown_field(error):
            raise InputError(
                f"{path} was saved by a newer gcnkit: this one doesn't know {quoted(field)}.\n"
                "Upgrade gcnkit, or remove it to start afresh."
            ) from None
        cause = error if isinstance(error, Damaged) else "it can't be read"
        raise InputError(f"{path} is damaged: {cause}.\n{remedy}") from None


def _compute_checksum(facts: dict[str, Any], tensors: dict[str, Tensor]) -> str:
    covered = {name: value for name, value in facts.items() if name != "sha256"}
    digest = hashlib.sha256(json.dumps(covered, sort_keys=True).encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.detach().reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()
