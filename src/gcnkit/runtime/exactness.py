"""Making cuDNN's convolutions give the CPU's results, and the same ones each time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


@contextmanager
def exact_convolutions() -> Iterator[None]:
    """cuDNN would round to TF32, and add in no fixed order.

    ``cudnn.flags`` raises an error once a program has set ``fp32_precision`` anywhere.
    """
    cudnn: Any = torch.backends.cudnn
    with (
        _setting(cudnn, "deterministic", True),
        _setting(cudnn, "benchmark", False),
        _without_tf32(cudnn),
    ):
        yield


@contextmanager
def _without_tf32(cudnn: Any) -> Iterator[None]:
    if not hasattr(cudnn, "conv"):  # Before PyTorch 2.9.
        with _setting(cudnn, "allow_tf32", False):
            yield
        return
    # A precision of "none" follows cuDNN's general one, and reads as that. The default is "tf32".
    follows = cudnn.conv.fp32_precision == cudnn.fp32_precision != "tf32"
    before = "none" if follows else cudnn.conv.fp32_precision
    cudnn.conv.fp32_precision = "ieee"
    try:
        yield
    finally:
        cudnn.conv.fp32_precision = before


@contextmanager
def _setting(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)
