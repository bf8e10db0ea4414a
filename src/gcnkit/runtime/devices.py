"""Choosing the device, computing on it, and explaining when its memory runs out."""

import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import torch

from gcnkit.errors import GcnkitError, InputError, quote
from gcnkit.runtime.gpus import count_gpus, find_obstacle
from gcnkit.runtime.threads import thread_limit

log = logging.getLogger(__name__)

# Only PyTorch's own allocator for GPUs has an error class. The rest are known by their words.
_HOST_IS_FULL = re.compile(r"DefaultCPUAllocator|bad_alloc|bad allocation")
_GPU_IS_FULL = re.compile(r"CUDA.* out of memory|ALLOC_FAILED")


def choose_device(device: str | torch.device, turn: int | None = None) -> torch.device:
    """Unless a GPU is named, the processes of one machine take the GPUs in ``turn``."""
    name = str(device).strip().lower()
    if name == "cpu":
        return torch.device("cpu")
    if not (match := re.fullmatch(r"auto|cuda(?::(\d+))?", name)):
        raise InputError(f"--device is {quote(device)}. Use auto, cpu, cuda or cuda:N.")
    count = count_gpus()
    if not count and name == "auto":
        return torch.device("cpu")
    if not count:
        cause = "finds no GPU" if torch.backends.cuda.is_built() else "was built without CUDA"
        raise InputError(
            f"--device is {name}, but this PyTorch {cause}.\n"
            "Use --device cpu, or install a CUDA build of PyTorch and the GPU's driver."
        )
    index = _choose_index(count, turn) if match[1] is None else int(match[1])
    if index >= count:
        raise InputError(f"--device is {name}, but the last GPU is cuda:{count - 1}.\nName one.")
    obstacle = find_obstacle(index)
    if obstacle is None:
        return torch.device("cuda", index)
    if name != "auto":
        raise InputError(
            f"--device is {name}, but {obstacle}.\n"
            "Use --device cpu, or install a build of PyTorch that suits the GPU and its driver."
        )
    _note_once(f"Using the CPU, as {obstacle}.")
    return torch.device("cpu")


@contextmanager
def running_on(device: torch.device, remedy: str = "") -> Iterator[None]:
    """Compute in float32, whatever the caller has set, and within the container's CPU quota.

    ``remedy`` lists more ways to need less memory, each after a comma.
    """
    try:
        with thread_limit(None), _undoing_callers_modes():
            yield
    except (RuntimeError, MemoryError) as error:
        if isinstance(error, MemoryError) or _HOST_IS_FULL.search(str(error)):
            raise GcnkitError(
                f"There is not enough memory.\nUse a machine with more{remedy}."
            ) from None
        if isinstance(error, torch.OutOfMemoryError) or _GPU_IS_FULL.search(str(error)):
            raise GcnkitError(
                f"The GPU ({device}) ran out of memory.\n"
                f"Use --device cpu{remedy}, or stop the other programs on the GPU."
            ) from None
        raise


def _choose_index(count: int, turn: int | None) -> int:
    if turn is not None:
        return turn % count
    return torch.cuda.current_device() if torch.cuda.is_initialized() else 0


@cache
def _note_once(note: str) -> None:
    log.warning(note)


@contextmanager
def _undoing_callers_modes() -> Iterator[None]:
    """Only those that are on: a disabled autocast may start CUDA, and a device mode is slow."""
    with ExitStack() as undone:
        for kind in "cpu", "cuda":
            if torch.is_autocast_enabled(kind):
                undone.enter_context(torch.autocast(kind, enabled=False))
        if not torch.empty(0).is_cpu:
            undone.enter_context(torch.device("cpu"))
        yield
