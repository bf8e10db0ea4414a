"""Which kernels serve which tensors."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

import torch
from torch import Tensor, nn

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def compiled_for(*tensors: Tensor | None) -> bool:
    """Whether the compiled CPU kernels can take all of these. Plain PyTorch takes the rest."""
    return all(
        type(tensor) in (Tensor, nn.Parameter)
        and tensor.is_cpu
        and tensor.dtype == torch.float32
        and tensor.layout == torch.strided
        for tensor in tensors
        if tensor is not None
    )


def untraced(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Have ``torch.compile`` call the function as it is: it can't trace NumPy and Numba code.

    ``torch.compiler.disable`` would import the compiler, which takes seconds, for every user.
    """
    disabled = torch._disable_dynamo(function)

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return (disabled if "torch._dynamo" in sys.modules else function)(*args, **kwargs)

    return call
