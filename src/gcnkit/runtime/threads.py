"""Choosing the number of threads for a while."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import psutil
import torch

from gcnkit.errors import check_number
from gcnkit.runtime import resources

_VARIABLES = "OMP_NUM_THREADS", "MKL_NUM_THREADS"

_is_limited: ContextVar[bool] = ContextVar("is_limited", default=False)


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Set PyTorch's thread count, which the kernels follow.

    None keeps a count that the user has chosen, and lowers PyTorch's own to the CPU quota.
    """
    if threads is None:
        threads = _find_binding_quota()
    if threads is None:
        yield
        return
    check_number("threads", threads, 1, 1024)
    before = torch.get_num_threads()
    token = _is_limited.set(True)
    torch.set_num_threads(int(threads))
    try:
        yield
    finally:
        torch.set_num_threads(before)
        _is_limited.reset(token)


def share_cores(processes: int) -> int:
    """The threads for each of the processes that a launcher has started on this machine."""
    if os.environ.get("OMP_NUM_THREADS", "1") != "1":  # torchrun sets 1 unless the user has chosen.
        return torch.get_num_threads()
    cores = min(_count_cores()[0], _count_allowed_processors())
    return max(min(cores, resources.cpu_quota() or cores) // processes, 1)


def _find_binding_quota() -> int | None:
    if _is_limited.get() or any(os.environ.get(name) for name in _VARIABLES):
        return None
    quota = resources.cpu_quota()
    threads = torch.get_num_threads()
    if quota is None or quota >= threads or not _could_be_default(threads):
        return None
    return quota


def _could_be_default(threads: int) -> bool:
    """PyTorch doesn't say whether its count was set. Its own is of the cores or the processors."""
    cores, processors = _count_cores()
    allowed = _count_allowed_processors()
    return threads in (cores, processors) or allowed * cores // processors <= threads <= allowed


@cache
def _count_cores() -> tuple[int, int]:
    """Physical and logical."""
    processors = psutil.cpu_count() or 1
    return psutil.cpu_count(logical=False) or processors, processors


def _count_allowed_processors() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else _count_cores()[1]
