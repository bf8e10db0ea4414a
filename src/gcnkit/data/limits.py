"""The limits on input, and the machine's memory."""

from contextlib import suppress
from pathlib import Path

import psutil

from gcnkit.errors import InputError
from gcnkit.kernels.csr import MAX_SIDE

NODES = EDGES = MAX_SIDE
COLUMNS, FEATURES = 100_000, 2**26
CLASSES = 10_000
JOINTS, PEOPLE = 1000, 100
ROW_BYTES = 2**24
NESTING = 64
UNPACKED_BYTES = 2**34
# Past `FREELY_UNPACKED` bytes, a compressed file may grow by this factor and no more.
UNPACKING_RATIO, FREELY_UNPACKED = 500, 2**28

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def check_count(place: str, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{place} has {count:,} {what}; the limit is {limit:,}.\nUse fewer.")


def too_deep(place: str) -> InputError:
    return InputError(f"{place}: values are nested more than {NESTING} deep.\nFlatten them.")


def check_unpacked(path: Path, size: int) -> None:
    limit = min(max(UNPACKING_RATIO * path.stat().st_size, FREELY_UNPACKED), UNPACKED_BYTES)
    if size > limit:
        raise InputError(
            f"{path} unpacks to more than {limit >> 20:,} MiB, the limit for a file of its size.\n"
            "If it is sound, unpack it first, or save it without compression."
        )


def check_memory(job: str, needed: float, remedy: str = "Use a part of the data") -> None:
    """Refuse a job that would have the process killed. Small ones aren't worth asking about."""
    if needed > 2**26 and needed > (free := free_memory()):
        raise InputError(
            f"{job} needs about {needed / 2**30:,.1f} GiB of memory, but {free / 2**30:,.1f} GiB "
            f"is free.\n{remedy}, or a machine with more memory."
        )


def free_memory() -> int:
    """Bytes that this process can still take, within its container's limit too."""
    free = psutil.virtual_memory().available
    for name in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # No container, or one whose limit is "max".
            free = min(free, int(Path(name).read_text()) - psutil.Process().memory_info().rss)
    return free
