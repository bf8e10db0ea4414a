"""Drawing weights from a seed, without touching the caller's random numbers."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

_seeding = threading.Lock()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For making weights on the CPU. PyTorch's own generator is left as it was."""
    with _seeding, torch.random.fork_rng(devices=[]), torch.device("cpu"):
        torch.default_generator.manual_seed(seed)
        yield
