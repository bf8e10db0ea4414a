"""Forming a `ProcessGroup` of the processes that a launcher has started."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Thread
from typing import Any

import torch
import torch.distributed as dist

from gcnkit.errors import GcnkitError
from gcnkit.runtime import interfaces
from gcnkit.runtime.environment import defaulting_variable
from gcnkit.runtime.process_group import (
    BETWEEN_TRIALS,
    IN_STEP,
    ProcessGroup,
    explaining_lost_contact,
)

LEAVING_SECONDS = 5
_REMEDY = (
    "Check --master-addr and the firewall, or set "
    f"{interfaces.VARIABLE} to the interface that the machines share."
)


def is_launched() -> bool:
    """Whether ``torchrun``, or a launcher like it, has started this process as one of several."""
    named = all(name in os.environ for name in ("RANK", "WORLD_SIZE", "MASTER_ADDR"))
    return named and os.environ["WORLD_SIZE"] != "1"


@contextmanager
def joining(device: torch.device) -> Iterator[ProcessGroup]:
    if not dist.is_available():
        raise GcnkitError(
            "This PyTorch was built without torch.distributed.\nRun this command without torchrun."
        )
    if device.type == "cuda":
        torch.cuda.set_device(device)
    with explaining_lost_contact(_REMEDY):
        processes = _form_team(device)
    try:
        yield processes
    except GcnkitError:
        # Leaving might wait for a lost process. But a group that outlives Python aborts it.
        leaving = Thread(target=dist.destroy_process_group, daemon=True)
        leaving.start()
        leaving.join(LEAVING_SECONDS)
        raise
    dist.destroy_process_group()


def _form_team(device: torch.device) -> ProcessGroup:
    store, rank, size = next(dist.rendezvous("env://", timeout=IN_STEP))
    own = {"leader": interfaces.resolve(os.environ["MASTER_ADDR"]), "gpu": _name_gpu(device)}
    everyone = _introduce(store, rank, size, own)

    # NCCL needs a GPU for each process, and no two may have the same one.
    gpus = {process["gpu"] for process in everyone}
    uses_nccl = None not in gpus and len(gpus) == size
    interface = None
    if interfaces.VARIABLE not in os.environ:
        interface = interfaces.choose_interface([each["leader"] for each in (own, *everyone)])
    with defaulting_variable(interfaces.VARIABLE, interface):
        backend = "cpu:gloo,cuda:nccl" if uses_nccl else "gloo"
        group_store = dist.PrefixStore("gcnkit/group", store)
        dist.init_process_group(
            backend, timeout=IN_STEP, world_size=size, rank=rank, store=group_store
        )
        patient = dist.new_group(backend="gloo", timeout=BETWEEN_TRIALS)
    return ProcessGroup(rank, size, patient, uses_nccl)


def _introduce(store: Any, rank: int, size: int, own: dict[str, Any]) -> list[dict[str, Any]]:
    """Publish what this process is, and return what each has published."""
    store.set(f"gcnkit/process/{rank}", json.dumps(own))
    return [json.loads(store.get(f"gcnkit/process/{other}")) for other in range(size)]


def _name_gpu(device: torch.device) -> str | None:
    """A name that no other GPU has, or None if NCCL can't serve this process, as on Windows."""
    if device.type != "cuda" or not dist.is_nccl_available():
        return None
    return f"{socket.gethostname()}/{os.environ.get('CUDA_VISIBLE_DEVICES')}/{device.index}"
