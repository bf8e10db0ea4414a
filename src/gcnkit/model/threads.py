"""Choosing the number of threads for a while."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from gcnkit.errors import check_number


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Set PyTorch's thread count, which the kernels follow. None leaves it alone."""
    if threads is None:
        yield
        return
    check_number("threads", threads, 1, 1024)
    before = torch.get_num_threads()
    torch.set_num_threads(int(threads))
    try:
        yield
    finally:
        torch.set_num_threads(before)
