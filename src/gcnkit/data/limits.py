"""The limits on input."""

from pathlib import Path

from gcnkit.errors import InputError
from gcnkit.kernels.csr import MAX_SIDE

NODES = EDGES = MAX_SIDE
COLUMNS, FEATURES = 100_000, 2**26
CLASSES = 10_000
TABLES = 1000
JOINTS, PEOPLE = 1000, 100
ROW_BYTES = 2**24
NESTING = 64
UNPACKED_BYTES = 2**34
# Past `FREELY_UNPACKED` bytes, a compressed file may grow by this factor and no more.
UNPACKING_RATIO, FREELY_UNPACKED = 500, 2**28


def check_count(place: str, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{place} has {count:,} {what}; the limit is {limit:,}.\nUse fewer.")


def too_deep(place: str) -> InputError:
    return InputError(f"{place}: values are nested more than {NESTING} deep.\nFlatten them.")


def check_unpacked(path: Path, size: int) -> None:
    limit = min(max(UNPACKING_RATIO * path.stat().st_size, FREELY_UNPACKED), UNPACKED_BYTES)
    if size > max(limit, path.stat().st_size):
        raise InputError(
            f"{path} unpacks to more than {limit >> 20:,} MiB, the limit for a file of its size.\n"
            "If it is sound, unpack it first, or save it without compression."
        )
