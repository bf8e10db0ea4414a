"""Which kernels serve which tensors."""

import os
import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import ParamSpec, TypeVar

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad

from gcnkit.errors import GcnkitError
from gcnkit.kernels import reference
from gcnkit.kernels.backend import FusedKernels, Kernels
from gcnkit.kernels.cpu.codegen import jit
from gcnkit.kernels.cpu.conv import calls as cpu

TRITON_SWITCH = "GCNKIT_TRITON"
_PLAIN_TYPES: tuple[type, ...] = Tensor, nn.Parameter

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def fused_kernels(
    first: Tensor, *others: Tensor | None, narrow: bool = False
) -> FusedKernels | None:
    """The compiled kernels that can take all of these, if any can.

    With ``narrow``, the first may be bfloat16 on the CPU.
    """
    device = first.device
    is_narrow = narrow and first.is_cpu and first.dtype == torch.bfloat16
    for tensor in (first, *others):
        if tensor is not None and not (
            type(tensor) in _PLAIN_TYPES
            and (tensor.dtype == torch.float32 or (is_narrow and tensor is first))
            and tensor.layout == torch.strided
            and tensor.device == device
        ):
            return None
    if first.is_cpu:
        return cpu if jit.IS_ENABLED else None
    return _triton_kernels() if uses_triton(device) else None


def is_cpu_fusable(tensor: Tensor) -> bool:
    return tensor.is_cpu and fused_kernels(tensor) is not None


def is_eager(*tensors: Tensor) -> bool:
    """Whether these are ordinary tensors, and no tracer or transform follows what is done."""
    return not (is_traced() or torch._C._len_torch_dispatch_stack()) and all(
        type(tensor) in _PLAIN_TYPES for tensor in tensors
    )


def is_traced() -> bool:
    """By ``torch.compile``, an exporter, ``torch.func`` or forward-mode differentiation."""
    return (
        torch.compiler.is_compiling()
        or torch.jit.is_tracing()
        or torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
    )


def may_call_operators() -> bool:
    """Whether ``torch.compile`` is tracing for this process, where gcnkit's operators exist."""
    return (
        torch.compiler.is_compiling()
        and not torch.compiler.is_exporting()
        and not torch._C._are_functorch_transforms_active()
    )


def kernels_for(first: Tensor, *others: Tensor | None) -> Kernels:
    return fused_kernels(first, *others, narrow=True) or reference


def uses_triton(device: torch.device) -> bool:
    """The Triton kernels have not run on a real GPU, so they serve only those who ask."""
    return is_gpu(device) and os.environ.get(TRITON_SWITCH) == "1"


def is_gpu(device: torch.device) -> bool:
    return device.type == "cuda"


@cache
def _triton_kernels() -> FusedKernels:
    try:
        from gcnkit.kernels.cuda import calls
    except ImportError as error:
        raise GcnkitError(
            f"{TRITON_SWITCH} is set, but Triton can't be imported ({error}).\n"
            f"Install triton, or unset {TRITON_SWITCH}."
        ) from None
    return calls


def untraced(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Have ``torch.compile`` call the function as it is: it can't trace NumPy and Numba code.

    ``torch.compiler.disable`` would import the compiler, which takes seconds, for every user.
    """
    disabled = torch._disable_dynamo(function)

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return (disabled if "torch._dynamo" in sys.modules else function)(*args, **kwargs)

    return call
