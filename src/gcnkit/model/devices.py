"""Choosing the device, and explaining when its memory runs out."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gcnkit.errors import GcnkitError, InputError, quoted


def choose_device(device: str | torch.device) -> torch.device:
    name = str(device).strip().lower()
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not (match := re.fullmatch(r"auto|cuda(?::(\d+))?", name)):
        raise InputError(f"--device is {quoted(device)}. Use auto, cpu, cuda or cuda:N.")
    if not torch.cuda.is_available():
        cause = "finds no GPU" if torch.backends.cuda.is_built() else "was built without CUDA"
        raise InputError(
            f"--device is {name}, but this PyTorch {cause}.\n"
            "Use --device cpu, or install a CUDA build of PyTorch and the GPU's driver."
        )
    index = torch.cuda.current_device() if match[1] is None else int(match[1])
    if index >= (count := torch.cuda.device_count()):
        raise InputError(f"--device is {name}, but the last GPU is cuda:{count - 1}.\nName one.")
    return torch.device("cuda", index)


@contextmanager
def running_on(device: torch.device, remedy: str = "") -> Iterator[None]:
    """Compute in float32, whatever the caller has set. ``remedy`` is for too little memory."""
    try:
        with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
            yield
    except RuntimeError as error:
        # CUDA and cuBLAS report their own allocations' failures, not as PyTorch's error.
        full = re.search(r"CUDA.* out of memory|ALLOC_FAILED", str(error))
        if not full and not isinstance(error, torch.OutOfMemoryError):
            raise
        raise GcnkitError(
            f"The GPU ({device}) ran out of memory.\n"
            f"Use --device cpu{remedy}, or stop the other programs on the GPU."
        ) from None
