"""The memory and the cores that this process may use."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from gcnkit.errors import InputError

_GROUPS = Path("/sys/fs/cgroup")
_OWN_GROUPS = Path("/proc/self/cgroup")
# In each version of control groups: the limit's file, and what the system can't take back.
_GROUP_FILES = {
    "": ("memory.max", ("anon", "shmem")),
    "memory": ("memory.limit_in_bytes", ("total_rss", "total_shmem")),
}
# And the files that hold the allowed time, and then the period that it is for.
_QUOTA_FILES = {"": ("cpu.max",), "cpu": ("cpu.cfs_quota_us", "cpu.cfs_period_us")}


def check_memory(work: str, needed: float, remedy: str = "Use a part of the data") -> None:
    """Refuse work that would have the process killed. A little isn't worth asking about."""
    if needed > 2**26 and needed > (free := free_memory()):
        raise InputError(
            f"{work} needs about {needed / 2**30:,.1f} GiB of memory, but {free / 2**30:,.1f} GiB "
            f"is free.\n{remedy}, or a machine with more memory."
        )


def free_memory() -> int:
    """Bytes that this process can still take, within its container's limit and its own too."""
    return max(min([psutil.virtual_memory().available, *_container_room(), *_process_room()]), 0)


def cpu_quota() -> int | None:
    """How many cores' time the container allows, rounded up; None if it sets no limit."""
    quotas = []
    for controller, folder in _list_groups("cpu"):
        with suppress(OSError, ValueError):  # Not mounted here, or the limit is "max".
            text = " ".join((folder / name).read_text() for name in _QUOTA_FILES[controller])
            allowed, period = map(int, text.split())
            if allowed > 0:
                quotas.append(math.ceil(allowed / period))
    return min(quotas, default=None)


def _container_room() -> Iterator[int]:
    for controller, folder in _list_groups("memory"):
        name, held = _GROUP_FILES[controller]
        with suppress(OSError, ValueError):  # Not mounted here, or the limit is "max".
            used = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
            yield int((folder / name).read_text()) - sum(int(used.get(k, 0)) for k in held)


def _list_groups(controller: str) -> Iterator[tuple[str, Path]]:
    """This process's control groups and those around them: the controller, and the folder.

    In version 2 one tree serves all controllers, and its name for them is empty.
    """
    with suppress(OSError):
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, place = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            name = controller if controllers else ""
            own = Path(place.lstrip("/"))
            for tree in {name, controllers}:  # Joined controllers are mounted under either name.
                for within in own, *own.parents:
                    yield name, _GROUPS / tree / within


def _process_room() -> Iterator[int]:
    """Under ``ulimit``."""
    process = psutil.Process()
    if hasattr(process, "rlimit"):
        used = process.memory_info()
        for kind, taken in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - taken
