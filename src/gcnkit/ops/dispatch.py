"""Which kernels serve which tensors."""

import torch
from torch import Tensor, nn


def compiled_for(*tensors: Tensor | None) -> bool:
    """Whether the compiled CPU kernels can take all of these. Plain PyTorch takes the rest."""
    return not torch.is_autocast_enabled("cpu") and all(
        type(tensor) in (Tensor, nn.Parameter)
        and tensor.is_cpu
        and tensor.dtype == torch.float32
        and tensor.layout == torch.strided
        for tensor in tensors
        if tensor is not None
    )
