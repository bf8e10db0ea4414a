"""Drawing weights and dropout masks from a seed, without touching the caller's random numbers."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_seeding = threading.Lock()


@contextmanager
def seed_weights(seed: int) -> Iterator[None]:
    """For making weights on the CPU. PyTorch's own generator is left as it was."""
    with _seeding, torch.random.fork_rng(devices=[]), torch.device("cpu"):
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def seed_generators(seed: int, device: torch.device) -> Iterator[None]:
    """For code that draws from PyTorch's own generators. They are left as they were."""
    kind = "mps" if device.type == "mps" else "cuda"
    accelerators = [device] if device.type == kind else []
    with _seeding, torch.random.fork_rng(accelerators, device_type=kind):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        elif device.type == "mps":
            torch.mps.manual_seed(seed)
        yield
